from __future__ import annotations

import math
import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypedDict
from urllib.parse import quote

from ._testbed import KlammError, Testbed

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack


class Match(TypedDict, total=False):
    """Which requests a rule hits, and how often. A request must match every field that is given."""

    api: str | int
    topic: str
    partition: int
    group: str
    client_id: str
    broker: int
    times: int
    probability: float


class Rule:
    """A fault in force. As a context manager, it is removed at the end of the block."""

    def __init__(self, testbed: Testbed, rule: Mapping[str, object]) -> None:
        self._testbed = testbed
        self._path = f"faults/{testbed.call('POST', 'faults', rule)['id']}"

    @property
    def fired(self) -> int:
        """How many requests the rule has hit."""
        return int(self._testbed.call("GET", self._path)["fired"])

    def remove(self) -> None:
        """End the rule, and let the requests that it is delaying go on."""
        self._testbed.call("DELETE", self._path)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.remove()


class Klamm:
    """A running cluster on free ports. Close it, or use it as a context manager.

    Brokers are numbered from 1. A method that takes ids acts on all brokers if given none.
    """

    def __init__(
        self,
        *,
        brokers: int = 1,
        topics: Sequence[str] = (),
        settings: Mapping[str, str | int | float | bool] | None = None,
        seed: str | os.PathLike[str] | None = None,
        restore: str | os.PathLike[str] | None = None,
        flags: Sequence[str] = (),
    ) -> None:
        """Start the cluster, and return once it serves clients.

        Args:
            topics: Each as NAME[:PARTITIONS[:REPLICAS]].
            settings: Broker settings, by Kafka's names.
            seed: A seed file.
            restore: A file of `klamm backup` to start from.
            flags: Further flags of `klamm serve`.
        """
        if isinstance(topics, str) or isinstance(flags, str):
            raise TypeError("topics and flags take a list of strings")
        given = [f"--brokers={brokers}", *(f"--topic={topic}" for topic in topics)]
        for name, value in (settings or {}).items():
            given.append(f"--override={name}={str(value).lower() if isinstance(value, bool) else value}")
        if seed is not None:
            given.append(f"--seed={os.fspath(seed)}")
        if restore is not None:
            given.append(f"--restore={os.fspath(restore)}")
        self._testbed = Testbed([*given, *flags])

    def close(self) -> None:
        """Stop the cluster and delete its data. Raises KlammError if a broker had failed."""
        self._testbed.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def bootstrap_servers(self) -> str:
        """The brokers' addresses, with commas between them."""
        return ",".join(self._testbed.ready["addresses"])

    @property
    def registry_url(self) -> str:
        """The URL of the schema registry."""
        if "registry" not in self._testbed.ready:
            raise KlammError("the schema registry is off")
        return str(self._testbed.ready["registry"])

    def log(self) -> str:
        """The end of the brokers' log since the last reset or clear."""
        return str(self._testbed.call("GET", "log")["text"])

    def status(self) -> dict[str, Any]:
        """The active `rules`, how the `brokers` stand, and any pretended `kafka_version`."""
        return dict(self._testbed.call("GET", "faults"))

    def fail(self, error: str | int, **match: Unpack[Match]) -> Rule:
        """Answer matching requests with an error such as "NOT_ENOUGH_REPLICAS"."""
        return Rule(self._testbed, {**match, "action": "error", "error": error})

    def delay(self, seconds: float, **match: Unpack[Match]) -> Rule:
        """Hold matching requests back."""
        return Rule(self._testbed, {**match, "action": "delay", "delay_ms": _millis(seconds)})

    def disconnect(self, **match: Unpack[Match]) -> Rule:
        """Close the connection of a matching request without applying it."""
        return Rule(self._testbed, {**match, "action": "disconnect"})

    def lose_reply(self, **match: Unpack[Match]) -> Rule:
        """Apply a matching request, and close its connection instead of answering."""
        return Rule(self._testbed, {**match, "action": "lose_reply"})

    def remove_rules(self) -> None:
        """End every rule."""
        self._testbed.call("DELETE", "faults")

    def stop_brokers(self, *ids: int) -> None:
        """Shut brokers down cleanly."""
        self._on_brokers("stop", ids)

    def crash(self, *ids: int) -> None:
        """Stop brokers as kill -9 would."""
        self._on_brokers("crash", ids)

    def restart(self, *ids: int) -> None:
        """Start stopped brokers on their ports with their data."""
        self._on_brokers("restart", ids)

    def isolate(self, *ids: int) -> None:
        """Cut brokers off from the others, but not from clients."""
        self._on_brokers("isolate", ids)

    def heal(self, *ids: int) -> None:
        """Undo isolate."""
        self._on_brokers("heal", ids)

    def leader(self, topic: str, partition: int) -> int:
        """The broker that leads a partition. If that one is down, wait for the next."""
        return int(self._testbed.call("GET", f"leaders/{quote(topic, safe='')}/{partition}")["broker"])

    def move_leader(self, topic: str, partition: int, to: int | None = None) -> int:
        """Make a broker the leader, by default any other, and return which."""
        return int(self._post("move-leader", topic=topic, partition=partition, broker=to)["broker"])

    def rebalance(self, group: str) -> None:
        """Begin a rebalance, which members learn of at their next heartbeat."""
        self._post("rebalance", group=group)

    def pretend(self, kafka_version: str | None) -> None:
        """Offer clients only what a release such as "2.8" does. None ends that."""
        self._post("pretend", kafka_version=kafka_version)

    def reset(self) -> None:
        """End every fault, and go back to the topics of the start. Close all clients first."""
        self._post("reset")

    def clear(self) -> None:
        """End every fault, and delete all records and committed offsets. Clients may stay open."""
        self._post("clear")

    def await_records(self, topic: str, count: int, *, timeout: float = 30) -> None:
        """Wait until a read_committed consumer would get at least count records."""
        self._post("await/records", topic=topic, count=count, timeout_ms=_millis(timeout))

    def await_stable(self, group: str, members: int | None = None, *, timeout: float = 30) -> None:
        """Wait until a group has finished rebalancing, with exactly that many members if given."""
        self._post("await/stable", group=group, members=members, timeout_ms=_millis(timeout))

    def await_caught_up(self, group: str, *, timeout: float = 30) -> None:
        """Wait until a group has committed its way past every record of its topics."""
        self._post("await/caught-up", group=group, timeout_ms=_millis(timeout))

    def _on_brokers(self, verb: str, ids: Sequence[int]) -> None:
        self._post(f"brokers/{verb}", ids=ids, all=not ids)

    def _post(self, path: str, **body: object) -> Any:
        return self._testbed.call("POST", path, body)


def _millis(seconds: float) -> int:
    return math.ceil(seconds * 1000) or 1  # zero would mean the default
