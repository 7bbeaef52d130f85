"""BROKER CA TOKEN TOPIC: writes records with librdkafka, by OAUTHBEARER over TLS, until it has logged in twice."""

import logging
import os
import sys
import time

from confluent_kafka import Producer

broker, authority, token, topic = sys.argv[1:]
lines: list[str] = []


class Collector(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        lines.append(record.getMessage())


def fail(error: object, _: object = None) -> None:
    if error is not None:
        print(error, file=sys.stderr, flush=True)
        os._exit(1)  # an exception would wait for flush(), which goes on trying


log = logging.Logger("librdkafka")
log.addHandler(Collector())
producer = Producer(
    {
        "bootstrap.servers": broker,
        "security.protocol": "SASL_SSL",
        "ssl.ca.location": authority,
        "sasl.mechanism": "OAUTHBEARER",
        "oauth_cb": lambda _: (token, time.time() + 3600),
        "error_cb": fail,
        "debug": "broker",
        "logger": log,
    }
)
while "AUTH_REQ -> UP" not in "".join(lines).partition("-> REAUTH")[2]:
    producer.produce(topic, b"hello", on_delivery=fail)
    producer.flush()
    time.sleep(0.1)
