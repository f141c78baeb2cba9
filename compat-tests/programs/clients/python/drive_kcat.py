"""Drives the kcat on the PATH. It has no command that creates a topic."""

import os
import re
import subprocess
import sys

import contract
from contract import options

RECORD_FORMAT = r"%p\t%o\t%T\t%h\t%k\t%s\n"


def command(*arguments):
    settings = [f"-X{name}={value}" for name, value in contract.settings.items()]
    return ["kcat", "-b", options.bootstrap, *settings, *arguments]


def print_records(kcat):
    for line in kcat.stdout:
        print(line.replace("\torigin=", "\t", 1), end="", flush=True)
    sys.exit(kcat.wait())


def version():
    text = subprocess.check_output(["kcat", "-V"], text=True)
    print("{} (librdkafka {})".format(*re.search(r"Version (\S+) .*librdkafka (\S+)", text).groups()))


def produce():
    os.execvp("kcat", command("-P", "-t", options.topic, "-K", r"\t", "-H", f"origin={options.origin}", "-z", options.codec))


def consume():
    arguments = command("-u", "-f", RECORD_FORMAT, "-Xauto.offset.reset=earliest", f"-Xisolation.level={options.isolation}")
    kcat = subprocess.Popen([*arguments, "-G", options.group, options.topic], stdout=subprocess.PIPE, text=True)
    contract.input_closed(then=kcat.terminate)
    print_records(kcat)


def seek():
    arguments = command("-C", "-t", options.topic, "-p", "0", "-o", f"s@{options.time}", "-c", "1", "-f", RECORD_FORMAT)
    print_records(subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True))


contract.run(globals())
