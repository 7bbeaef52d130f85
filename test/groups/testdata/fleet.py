"""Consumers of one group, started and stopped by lines on standard input. Arguments: BROKERS NAME."""

import os
import sys
import threading

from confluent_kafka import Consumer

brokers, topic = sys.argv[1:]
running = set()


def report(event, name, partition, offset):
    os.write(1, f"{event} {name} {partition} {offset}\n".encode())


def consume(name, protocol):
    def reporter(event):
        return lambda _, moved: [report(event, name, p.partition, 0) for p in moved]

    config = {
        "bootstrap.servers": brokers, "group.id": topic, "group.protocol": protocol,
        "enable.auto.commit": False, "auto.offset.reset": "earliest", "fetch.wait.max.ms": 50,
    }
    if protocol == "classic":
        config["heartbeat.interval.ms"] = 50
    consumer = Consumer(config)
    consumer.subscribe([topic], on_assign=reporter("assigned"), on_revoke=reporter("revoked"))
    while name in running:
        message = consumer.poll(0.05)
        if message is not None and message.error():
            print(name, "was told:", message.error(), flush=True)
        elif message is not None:
            consumer.commit(message, asynchronous=False)
            report("read", name, message.partition(), message.offset())
    consumer.close()


for line in sys.stdin:
    verb, name, *protocol = line.split()
    if verb == "start":
        running.add(name)
        threading.Thread(target=consume, args=(name, *protocol)).start()
    else:
        running.remove(name)
