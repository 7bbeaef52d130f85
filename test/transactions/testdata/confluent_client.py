"""Commits and aborts by turns, through librdkafka."""

import sys

from confluent_kafka import Consumer, Producer, TopicPartition

broker, name = sys.argv[1:]
producer = Producer({"bootstrap.servers": broker, "transactional.id": name})
consumer = Consumer({"bootstrap.servers": broker, "group.id": name})
producer.init_transactions()
for i in range(4):
    producer.begin_transaction()
    producer.produce(name, str(i))
    producer.flush()
    producer.send_offsets_to_transaction([TopicPartition(name, 0, i)], consumer.consumer_group_metadata())
    if i % 2 == 0:
        producer.commit_transaction()
    else:
        producer.abort_transaction()
consumer.close()
