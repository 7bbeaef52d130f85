// Drives KafkaJS; programs_test.go describes the arguments and the lines.
'use strict'

const { readFileSync } = require('node:fs')
const { CompressionTypes, Kafka } = require('kafkajs')

// KafkaJS logs through these, and standard output is for the records.
console.log = console.info = console.error

/**
 * @param {Kafka} kafka
 * @param {string} topic
 * @param {string} codec
 * @returns {Promise<void>}
 */
async function produce(kafka, topic, codec) {
  const messages = readFileSync(0, 'utf8').trimEnd().split('\n').map((line) => {
    const [key, value] = line.split('\t')
    return { key, value }
  })
  const producer = kafka.producer()
  await producer.connect()
  await producer.send({ topic, messages, compression: codec === 'gzip' ? CompressionTypes.GZIP : undefined })
  await producer.disconnect()
}

/**
 * @param {Kafka} kafka
 * @param {string} topic
 * @param {string} groupId
 * @param {string} count
 * @returns {Promise<void>}
 */
async function consume(kafka, topic, groupId, count) {
  const consumer = kafka.consumer({ groupId })
  await consumer.connect()
  await consumer.subscribe({ topic, fromBeginning: true })
  /** @type {Map<number, string>} */
  const next = new Map()
  let left = Number(count)
  await new Promise((resolve, reject) => {
    consumer.on(consumer.events.CRASH, (event) => reject(event.payload.error))
    consumer.run({
      autoCommit: false,
      eachMessage: async ({ partition, message }) => {
        if (left === 0) return
        process.stdout.write(`${partition}\t${message.offset}\t${message.key}\t${message.value}\n`)
        next.set(partition, String(Number(message.offset) + 1))
        if (--left === 0) resolve(undefined)
      },
    }).catch(reject)
  })
  await consumer.commitOffsets([...next].map(([partition, offset]) => ({ topic, partition, offset })))
  await consumer.disconnect()
}

const [verb, broker, ...rest] = process.argv.slice(2)
;({ produce, consume })[verb](new Kafka({ brokers: [broker] }), ...rest)
