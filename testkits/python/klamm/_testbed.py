"""The `klamm testbed` process, and requests to its HTTP port."""

import contextlib
import http.client
import json
import os
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

STOP_TIMEOUT_SECONDS = 60


class KlammError(Exception):
    """Klamm could not do as asked."""


class KlammTimeoutError(KlammError, TimeoutError):
    """A wait ran out of time. The message says what was missing."""


def binary() -> str:
    name = "klamm.exe" if sys.platform == "win32" else "klamm"
    return os.environ.get("KLAMM_BINARY") or str(Path(__file__).parent / "bin" / name)


class Testbed:
    """The process stops when its input ends, so it goes with this one however that ends."""

    def __init__(self, flags: Sequence[str]) -> None:
        self._process = subprocess.Popen(
            [binary(), "testbed", *flags],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            bufsize=0,
        )
        assert self._process.stdout
        line = self._process.stdout.readline()
        try:
            self.ready: dict[str, Any] = json.loads(line)
            self._address: str = self.ready["http"]
        except (ValueError, KeyError):
            raise KlammError("Klamm did not start:\n" + (line + self._end()).decode(errors="replace")) from None

    def call(self, method: str, path: str, body: Mapping[str, object] | None = None) -> Any:
        headers = {"Content-Type": "application/json"}
        if token := self.ready.get("http_token"):
            headers["Authorization"] = f"Bearer {token}"
        # Unlike urllib, this heeds no proxy variable. The broker bounds the time of each request.
        with contextlib.closing(http.client.HTTPConnection(self._address, timeout=None)) as connection:
            try:
                connection.request(method, f"/api/v1/{path}", json.dumps(body or {}), headers)
                response = connection.getresponse()
                reply = json.load(response)
            except OSError as error:
                raise KlammError(f"cannot reach Klamm: {error}") from error
        if response.status == http.client.GATEWAY_TIMEOUT:
            raise KlammTimeoutError(reply["error"])
        if response.status != http.client.OK:
            raise KlammError(reply["error"])
        return reply

    def close(self) -> None:
        if self._process.returncode is None:
            output = self._end()
            if status := self._process.returncode:
                raise KlammError(f"Klamm ended with status {status}:\n{output.decode(errors='replace')}")

    def _end(self) -> bytes:
        try:
            # It sends a byte, because a forked child may be holding the pipe open.
            return self._process.communicate(b"\n", STOP_TIMEOUT_SECONDS)[0]
        except subprocess.TimeoutExpired:
            self._process.kill()
            return self._process.communicate()[0]
