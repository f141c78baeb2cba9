"""Drives kafka-python."""

from concurrent.futures import ThreadPoolExecutor

import kafka
from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, TopicPartition
from kafka.admin import NewTopic

import contract
from contract import options


def version():
    print(kafka.__version__)


def create():
    admin = KafkaAdminClient(bootstrap_servers=options.bootstrap)
    admin.create_topics([NewTopic(options.topic, int(options.partitions), 1)])
    admin.close()


def produce():
    producer = KafkaProducer(bootstrap_servers=options.bootstrap, compression_type=contract.codec_or_none())
    sent = [producer.send(options.topic, key=key, value=value, headers=contract.headers()) for key, value in contract.input_lines()]
    for result in sent:
        result.get()
    producer.close()


def consume():
    closed = contract.input_closed()
    consumer = KafkaConsumer(options.topic, bootstrap_servers=options.bootstrap, group_id=options.group, auto_offset_reset="earliest")
    while not closed.is_set():
        for records in consumer.poll(timeout_ms=1000).values():
            for record in records:
                contract.print_record(record)
    consumer.close()


def seek():
    partition = TopicPartition(options.topic, 0)
    consumer = KafkaConsumer(bootstrap_servers=options.bootstrap)
    consumer.assign([partition])
    consumer.seek(partition, consumer.offsets_for_times({partition: int(options.time)})[partition].offset)
    contract.print_record(next(consumer))
    consumer.close()


def token_provider(token: str) -> object:
    from kafka.net.sasl.oauth import AbstractTokenProvider  # the old release has it elsewhere

    class Fixed(AbstractTokenProvider):
        def token(self) -> str:
            return token

    return Fixed()


def try_login(line):
    mechanism, password = (field.decode() for field in line)
    try:
        producer = KafkaProducer(
            bootstrap_servers=options.bootstrap, security_protocol="SASL_SSL", ssl_cafile=options.authority, max_block_ms=20000,
            sasl_mechanism=mechanism, sasl_plain_username=mechanism, sasl_plain_password=password,
            sasl_oauth_token_provider=token_provider(password) if mechanism == "OAUTHBEARER" else None,
        )
        producer.send(options.topic, value=b"").get()
        producer.close()
        return "accepted"
    except kafka.errors.KafkaError:
        return "refused"


def login():
    # A refused client tries again until it times out, so all wait together.
    with ThreadPoolExecutor(max_workers=8) as pool:
        print(*pool.map(try_login, contract.input_lines()), sep="\n")


contract.run(globals())
