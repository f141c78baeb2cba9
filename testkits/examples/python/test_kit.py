"""The rest of the kit, call by call."""

import http.client
import json
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from klamm import Klamm, KlammError, KlammTimeoutError

pytest_plugins = ["pytester"]
pytestmark = pytest.mark.klamm(topics=["orders:1"])


def brokers_that_are(klamm: Klamm, state: str) -> list[int]:
    return [broker["id"] for broker in klamm.status()["brokers"] if broker[state]]


@pytest.mark.klamm(brokers=3, settings={"auto.create.topics.enable": False})
def test_brokers_and_leaders(klamm: Klamm) -> None:
    assert klamm.move_leader("orders", 0, to=2) == klamm.leader("orders", 0) == 2
    assert klamm.move_leader("orders", 0) != 2
    klamm.isolate(3)
    assert brokers_that_are(klamm, "isolated") == [3]
    klamm.heal()
    klamm.stop_brokers(2)
    assert brokers_that_are(klamm, "running") == [1, 3]
    klamm.reset()
    assert brokers_that_are(klamm, "running") == [1, 2, 3]


def test_rules(klamm: Klamm) -> None:
    klamm.fail("NOT_ENOUGH_REPLICAS", api="Produce", topic="orders", partition=0)
    klamm.delay(0.2, client_id="billing", probability=0.5)
    klamm.disconnect(broker=1).remove()
    klamm.pretend("2.8")
    status = klamm.status()
    assert [(rule["action"], rule.get("delay_ms")) for rule in status["rules"]] == [("error", None), ("delay", 200)]
    assert status["kafka_version"] == "2.8"
    klamm.remove_rules()
    klamm.pretend(None)
    assert not klamm.status()["rules"]
    assert "kafka_version" not in klamm.status()
    with pytest.raises(KlammError, match="no group"):
        klamm.rebalance("nobody")


def test_without_the_fixture(tmp_path: Path) -> None:
    seed = tmp_path / "seed.yaml"
    seed.write_text("topics:\n  - name: orders\n    records: [a, b]\n")
    with Klamm(seed=seed, flags=["--user=alice:secret"]) as klamm:
        klamm.await_records("orders", 2)
        klamm.clear()
        with pytest.raises(KlammTimeoutError, match="has 0 of 1 records"):
            klamm.await_records("orders", 1, timeout=0.05)
    with pytest.raises(KlammError, match="not a partition count"):
        Klamm(topics=["orders:many"])


def test_the_log_is_shown_only_for_a_failure(pytester: pytest.Pytester) -> None:
    pytester.makepyfile("""
        def test_passes(klamm): klamm.stop_brokers()
        def test_fails(klamm): klamm.crash(); assert False
    """)
    output = pytester.runpytest_subprocess("-rA").stdout.str()
    assert "crashing on request" in output
    assert "stopping on request" not in output


def test_clear_keeps_schemas_and_reset_does_not(klamm: Klamm) -> None:
    registry = http.client.HTTPConnection(urlsplit(klamm.registry_url).netloc)

    def ask(method: str, path: str, body: str | None = None) -> object:
        registry.request(method, path, body, {"Content-Type": "application/json"})
        return json.load(registry.getresponse())

    ask("POST", "/subjects/orders-value/versions", json.dumps({"schema": '"string"'}))
    klamm.clear()
    klamm.await_records("_schemas", 1)
    assert ask("GET", "/subjects") == ["orders-value"]
    klamm.reset()
    assert ask("GET", "/subjects") == []
    registry.close()


def test_a_backup_by_the_installed_command_is_restored(klamm: Klamm, tmp_path: Path) -> None:
    command, backup = Path(sys.executable).with_name("klamm"), tmp_path / "orders.klamm"
    subprocess.run([command, "produce", "orders", "-b", klamm.bootstrap_servers], input=b"a\nb\n", check=True)
    subprocess.run([command, "backup", backup, "-b", klamm.bootstrap_servers], check=True)
    with Klamm(restore=backup) as restored:
        restored.await_records("orders", 2)
