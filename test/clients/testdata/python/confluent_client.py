"""Drives confluent-kafka; programs_test.go describes the arguments and the lines."""

import sys

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, Producer


def raise_on_error(error: KafkaError | None, _message: Message) -> None:
    if error is not None:
        raise KafkaException(error)


def produce(broker: str, topic: str, codec: str) -> None:
    settings = {} if codec == "default" else {"compression.type": codec}
    producer = Producer({"bootstrap.servers": broker, **settings})
    for line in sys.stdin:
        key, value = line.removesuffix("\n").split("\t")
        producer.produce(topic, key=key, value=value, on_delivery=raise_on_error)
    producer.flush()


def consume(broker: str, topic: str, group: str, count: str) -> None:
    consumer = Consumer({"bootstrap.servers": broker, "group.id": group, "auto.offset.reset": "earliest"})
    consumer.subscribe([topic])
    for _ in range(int(count)):
        message = consumer.poll()
        raise_on_error(message.error(), message)
        print(message.partition(), message.offset(), message.key().decode(), message.value().decode(), sep="\t")
    consumer.close()  # commits what poll has returned


if __name__ == "__main__":
    {"produce": produce, "consume": consume}[sys.argv[1]](*sys.argv[2:])
