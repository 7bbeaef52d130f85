"""BROKER CA USER PASSWORD TOPIC: writes a record with kafka-python, by SCRAM over TLS."""

import sys

from kafka import KafkaProducer

broker, authority, user, password, topic = sys.argv[1:]
producer = KafkaProducer(
    bootstrap_servers=broker,
    security_protocol="SASL_SSL",
    ssl_cafile=authority,
    sasl_mechanism="SCRAM-SHA-256",
    sasl_plain_username=user,
    sasl_plain_password=password,
)
producer.send(topic, b"hello").get()
producer.close()
