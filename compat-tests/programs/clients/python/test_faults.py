"""Stages failures over HTTP, as a Python project's own tests would.

KAFKA_BOOTSTRAP and KLAMM_HTTP name three brokers with the topic orders:2:3.
"""

import json
import os
import time
import unittest
import urllib.error
import urllib.request

import kafka
from confluent_kafka import Consumer, KafkaError, KafkaException, Producer, TopicPartition

BOOTSTRAP = os.environ["KAFKA_BOOTSTRAP"]
PATIENCE_SECONDS = 120
# The broker is on this machine, whatever proxy the environment names.
urllib.request.install_opener(urllib.request.build_opener(urllib.request.ProxyHandler({})))


def klamm(path, body=None):
    data = None if body is None else json.dumps(body).encode()
    url = f"http://{os.environ['KLAMM_HTTP']}/api/v1/{path}"
    with urllib.request.urlopen(urllib.request.Request(url, data, {"Content-Type": "application/json"})) as reply:
        return json.load(reply)


class LostReply(unittest.TestCase):
    def setUp(self):
        klamm("reset", {})

    def test_an_idempotent_retry_is_stored_once(self):
        rule = klamm("faults", {"api": "Produce", "topic": "orders", "action": "lose_reply", "times": 1})
        producer = Producer({"bootstrap.servers": BOOTSTRAP, "enable.idempotence": True})
        producer.produce("orders", b"once", partition=0)
        self.assertEqual(producer.flush(PATIENCE_SECONDS), 0)

        self.assertEqual(klamm(f"faults/{rule['id']}")["fired"], 1)
        self.assertEqual(stored("orders", 0), [b"once"])

    def test_any_other_retry_is_stored_twice(self):
        klamm("faults", {"api": "Produce", "action": "lose_reply", "times": 1})
        self.assertIsNone(produce(b"twice", **{"enable.idempotence": False}))
        self.assertEqual(stored("orders", 0), [b"twice", b"twice"])

    def test_kafka_python(self):
        rule = klamm("faults", {"api": "Produce", "action": "lose_reply", "times": 1})
        producer = kafka.KafkaProducer(bootstrap_servers=BOOTSTRAP.split(","), enable_idempotence=True)
        self.addCleanup(producer.close)
        self.assertEqual(producer.send("orders", b"once", partition=0).get(PATIENCE_SECONDS).offset, 0)
        self.assertEqual(klamm(f"faults/{rule['id']}")["fired"], 1)
        self.assertEqual(stored("orders", 0), [b"once"])


class OtherFailures(unittest.TestCase):
    def setUp(self):
        klamm("reset", {})

    def test_an_error_hits_one_partition(self):
        klamm("faults", {"api": "Produce", "topic": "orders", "partition": 1, "action": "error", "error": "MESSAGE_TOO_LARGE"})
        self.assertEqual(produce(b"refused", partition=1).code(), KafkaError.MSG_SIZE_TOO_LARGE)
        self.assertIsNone(produce(b"accepted"))
        self.assertEqual((stored("orders", 0), stored("orders", 1)), ([b"accepted"], []))

    def test_an_error_hits_a_commit(self):
        klamm("faults", {"api": "OffsetCommit", "group": "billing", "action": "error", "error": 30})
        consumer = Consumer({"bootstrap.servers": BOOTSTRAP, "group.id": "billing"})
        self.addCleanup(consumer.close)
        with self.assertRaises(KafkaException) as raised:
            consumer.commit(offsets=[TopicPartition("orders", 0, 1)], asynchronous=False)
        self.assertEqual(raised.exception.args[0].code(), KafkaError.GROUP_AUTHORIZATION_FAILED)

    def test_a_crashed_leader_of_an_older_kafka_loses_nothing(self):
        klamm("pretend", {"kafka_version": "2.1"})
        self.assertIsNone(produce(b"before"))
        leader = klamm("move-leader", {"topic": "orders", "partition": 0})["broker"]
        klamm("brokers/crash", {"ids": [leader]})
        self.assertIsNone(produce(b"after"))
        self.assertEqual(stored("orders", 0), [b"before", b"after"])

    def test_a_rebalance_revokes_and_assigns(self):
        for protocol, settings in {"classic": {"heartbeat.interval.ms": 100}, "consumer": {}}.items():
            events = []
            consumer = Consumer({"bootstrap.servers": BOOTSTRAP, "group.id": protocol, "group.protocol": protocol, **settings})
            self.addCleanup(consumer.close)
            consumer.subscribe(
                ["orders"],
                on_assign=lambda _, partitions, events=events: events.extend("+" * len(partitions)),
                on_revoke=lambda _, partitions, events=events: events.extend("-" * len(partitions)),
            )
            poll_until(consumer, lambda: len(events) == 2)
            klamm("rebalance", {"group": protocol})
            poll_until(consumer, lambda: len(events) == 6)
            self.assertEqual("".join(events), "++--++")

    def test_a_bad_rule_is_told_why(self):
        with self.assertRaises(urllib.error.HTTPError) as raised:
            klamm("faults", {"api": "Produc", "action": "disconnect"})
        with raised.exception as reply:
            self.assertEqual(reply.code, 400)
            self.assertIn("did you mean Produce?", json.load(reply)["error"])


def produce(value, partition=0, **settings):
    """Returns the error of the delivery, or None."""
    outcomes = []
    producer = Producer({"bootstrap.servers": BOOTSTRAP, "enable.idempotence": True, **settings})
    producer.produce("orders", value, partition=partition, on_delivery=lambda error, _: outcomes.append(error))
    producer.flush(PATIENCE_SECONDS)
    return outcomes[0]


def poll_until(consumer, condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        consumer.poll(0.05)


def stored(topic, partition):
    """Returns every value in a partition."""
    consumer = Consumer({"bootstrap.servers": BOOTSTRAP, "group.id": "unused", "enable.partition.eof": True, "enable.auto.commit": False})
    consumer.assign([TopicPartition(topic, partition, 0)])
    values = []
    while not (message := consumer.poll(PATIENCE_SECONDS)).error():
        values.append(message.value())
    assert message.error().code() == KafkaError._PARTITION_EOF, message.error()
    consumer.close()
    return values


if __name__ == "__main__":
    unittest.main()
