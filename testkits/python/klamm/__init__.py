"""A Kafka-compatible broker for tests, which starts in milliseconds and fails on demand.

with Klamm(brokers=3, topics=["orders:6"]) as klamm:
    producer = Producer({"bootstrap.servers": klamm.bootstrap_servers})
    klamm.crash(klamm.leader("orders", 0))
"""

from ._cluster import Klamm, Match, Rule
from ._testbed import KlammError, KlammTimeoutError

__all__ = ["Klamm", "KlammError", "KlammTimeoutError", "Match", "Rule"]
