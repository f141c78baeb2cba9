"""Drives confluent-kafka, which is built on librdkafka."""

import confluent_kafka
from confluent_kafka import Consumer, KafkaException, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic

import contract
from contract import options


def settings(own):
    return {"bootstrap.servers": options.bootstrap} | own | contract.settings


def send(producer, key, value):
    producer.produce(options.topic, key=key, value=value, headers=contract.headers(), on_delivery=raise_on_error)


def raise_on_error(error, _message):
    if error:
        raise KafkaException(error)


def print_message(message):
    raise_on_error(message.error(), message)
    contract.print_fields(message.partition(), message.offset(), message.timestamp()[1], message.headers(), message.key(), message.value())


def version():
    print(f"{confluent_kafka.__version__} (librdkafka {confluent_kafka.libversion()[0]})")


def create():
    admin = AdminClient(settings({}))
    admin.create_topics([NewTopic(options.topic, int(options.partitions))])[options.topic].result()


def produce():
    producer = Producer(settings({"compression.type": options.codec}))
    for key, value in contract.input_lines():
        send(producer, key, value)
    producer.flush()


def consume():
    closed = contract.input_closed()
    consumer = Consumer(settings({"group.id": options.group, "auto.offset.reset": "earliest", "isolation.level": options.isolation}))
    consumer.subscribe([options.topic])
    while not closed.is_set():
        if (message := consumer.poll(0.1)) is not None:
            print_message(message)
    consumer.close()


def seek():
    consumer = Consumer(settings({"group.id": options.topic, "enable.auto.commit": False}))
    consumer.assign(consumer.offsets_for_times([TopicPartition(options.topic, 0, int(options.time))]))
    print_message(consumer.poll())
    consumer.close()


def transact():
    consumer = Consumer(settings({"group.id": options.group}))
    producer = Producer(settings({"transactional.id": options.id}))
    producer.init_transactions()
    for line in contract.input_lines():
        match line:
            case [b"begin"]:
                producer.begin_transaction()
            case [b"offset", offset]:
                producer.flush()
                producer.send_offsets_to_transaction([TopicPartition(options.topic, 0, int(offset))], consumer.consumer_group_metadata())
            case [b"commit"]:
                producer.commit_transaction()
            case [b"abort"]:
                producer.abort_transaction()
            case [key, value]:
                send(producer, key, value)
    consumer.close()


def login_settings(mechanism: str, password: str) -> dict[str, str]:
    if mechanism != "OAUTHBEARER":
        return {"sasl.mechanism": mechanism, "sasl.username": mechanism, "sasl.password": password}
    return {
        "sasl.mechanism": mechanism, "sasl.oauthbearer.method": "oidc", "sasl.oauthbearer.token.endpoint.url": options.endpoint,
        "sasl.oauthbearer.client.id": mechanism, "sasl.oauthbearer.client.secret": password,
    }


def login():
    for mechanism, password in contract.input_lines():
        outcomes = []

        def on_error(error, outcomes=outcomes):
            if error.code() == confluent_kafka.KafkaError._AUTHENTICATION:
                outcomes.append("refused")

        producer = Producer(settings({
            "security.protocol": "SASL_SSL", "ssl.ca.location": options.authority, "error_cb": on_error,
            **login_settings(mechanism.decode(), password.decode()),
        }))
        producer.produce(options.topic, on_delivery=lambda error, _, outcomes=outcomes: outcomes.append(error or "accepted"))
        while not outcomes:
            producer.poll(0.1)
        print(outcomes[0])
        producer.purge()


contract.run(globals())
