"""Drives kafka-python; programs_test.go describes the arguments and the lines."""

import itertools
import sys

from kafka import KafkaConsumer, KafkaProducer


def produce(broker: str, topic: str, codec: str) -> None:
    producer = KafkaProducer(bootstrap_servers=broker, compression_type=None if codec in ("default", "none") else codec)
    writes = []
    for line in sys.stdin.buffer:
        key, value = line.removesuffix(b"\n").split(b"\t")
        writes.append(producer.send(topic, key=key, value=value))
    for write in writes:
        write.get()
    producer.close()


def consume(broker: str, topic: str, group: str, count: str) -> None:
    consumer = KafkaConsumer(topic, bootstrap_servers=broker, group_id=group, auto_offset_reset="earliest")
    for record in itertools.islice(consumer, int(count)):
        print(record.partition, record.offset, record.key.decode(), record.value.decode(), sep="\t")
    consumer.commit()
    consumer.close()


if __name__ == "__main__":
    {"produce": produce, "consume": consume}[sys.argv[1]](*sys.argv[2:])
