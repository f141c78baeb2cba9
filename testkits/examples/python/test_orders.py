"""Run with: pip install dist/klamm-*.whl confluent-kafka pytest && pytest"""

import time

import pytest
from confluent_kafka import Consumer, Producer

from klamm import Klamm

PATIENCE_SECONDS = 60


def send(producer: Producer, value: bytes) -> None:
    producer.produce("orders", value)
    assert producer.flush(PATIENCE_SECONDS) == 0


@pytest.mark.klamm(brokers=3, topics=["orders:1:3"])
def test_no_order_is_lost_or_doubled(klamm: Klamm) -> None:
    producer = Producer({"bootstrap.servers": klamm.bootstrap_servers, "enable.idempotence": True})
    send(producer, b"first")

    with klamm.lose_reply(api="Produce", topic="orders", times=1) as rule:
        send(producer, b"retried")
        assert rule.fired == 1

    old_leader = klamm.leader("orders", 0)
    klamm.crash(old_leader)
    send(producer, b"after the crash")
    assert klamm.leader("orders", 0) != old_leader
    klamm.restart(old_leader)
    klamm.await_records("orders", 3)

    consumer = Consumer(
        {"bootstrap.servers": klamm.bootstrap_servers, "group.id": "billing", "auto.offset.reset": "earliest"}
    )
    consumer.subscribe(["orders"])
    values: list[bytes | None] = []
    deadline = time.monotonic() + PATIENCE_SECONDS
    while len(values) < 3 and time.monotonic() < deadline:
        values += [message.value() for message in consumer.consume(timeout=0.1) if not message.error()]
    assert values == [b"first", b"retried", b"after the crash"]

    klamm.await_stable("billing", members=1)
    consumer.commit(asynchronous=False)
    klamm.await_caught_up("billing")
    consumer.close()
