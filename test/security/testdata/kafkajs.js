// BROKER CA USER PASSWORD TOPIC: writes a record with KafkaJS, by SCRAM over TLS.
const { readFileSync } = require("node:fs");
const { Kafka } = require("kafkajs");

const [broker, authority, username, password, topic] = process.argv.slice(2);
const producer = new Kafka({
  brokers: [broker],
  ssl: { ca: readFileSync(authority) },
  sasl: { mechanism: "scram-sha-512", username, password },
  connectionTimeout: 60000,
}).producer();

producer
  .connect()
  .then(() => producer.send({ topic, messages: [{ value: "hello" }] }))
  .then(() => producer.disconnect());
