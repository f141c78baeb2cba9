"""The command line, input and output that all drivers share."""

import asyncio
import os
import sys
import threading
from types import SimpleNamespace

_pairs = dict(argument.split("=", 1) for argument in sys.argv[2:])

options = SimpleNamespace(**_pairs)
settings = {name.removeprefix("set."): value for name, value in _pairs.items() if name.startswith("set.")}


def run(modes):
    """Calls the function that the first argument names."""
    result = modes[sys.argv[1]]()
    if asyncio.iscoroutine(result):
        asyncio.run(result)


def input_lines():
    return (line.rstrip(b"\n").split(b"\t") for line in sys.stdin.buffer)


def input_closed(then=lambda: None):
    """Returns an event that is set at the end of standard input."""
    closed = threading.Event()

    def wait():
        # Reading the descriptor takes no lock that would hold up the interpreter's exit.
        while os.read(sys.stdin.fileno(), 1):
            pass
        closed.set()
        then()

    threading.Thread(target=wait, daemon=True).start()
    return closed


def headers():
    return [("origin", options.origin.encode())]


def codec_or_none():
    return None if options.codec == "none" else options.codec


def print_fields(partition, offset, timestamp, record_headers, key, value):
    origin = dict(record_headers)["origin"]
    print(partition, offset, timestamp, origin.decode(), key.decode(), value.decode(), sep="\t", flush=True)


def print_record(record):
    print_fields(record.partition, record.offset, record.timestamp, record.headers, record.key, record.value)
