"""The fixture `klamm`, and the marker of that name."""

import contextlib
from collections.abc import Generator, Iterator
from typing import Any

import pytest

from . import Klamm, KlammError

_RUNNING = pytest.StashKey[Klamm]()


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "klamm(**options): start the klamm fixture with these arguments of Klamm()")


@pytest.fixture
def klamm(request: pytest.FixtureRequest) -> Iterator[Klamm]:
    """A cluster of this test's own. Of the markers that give an option, the closest wins."""
    options: dict[str, Any] = {}
    for marker in request.node.iter_markers("klamm"):
        if marker.args:
            raise TypeError('the klamm marker takes only keywords, as in klamm(topics=["orders"])')
        options = {**marker.kwargs, **options}
    with Klamm(**options) as cluster:
        request.node.stash[_RUNNING] = cluster
        yield cluster
        del request.node.stash[_RUNNING]


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, Any, None]:
    report = (yield).get_result()
    if report.failed and _RUNNING in item.stash:
        with contextlib.suppress(KlammError):  # closing a broker that has died reports its log
            report.sections.append(("Klamm's log", item.stash[_RUNNING].log()))
