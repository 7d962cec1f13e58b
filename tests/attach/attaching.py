"""Starts tests/attach/target, and `ktrace attach` on it."""

import contextlib
import functools
import os
import re
import signal
import sys
from pathlib import Path

import pytest
import standin
import support

KTRACE = support.BUILD / "tools" / "ktrace"
TARGET = support.BUILD / "tests" / "attach" / "target"
TRAPS = TARGET.with_name("libtraps.so")
NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
STANDBY = {"LD_PRELOAD": standin.PRELOAD, "KTRACE_STANDBY": 1}
SEIZE = """
import ctypes, sys
print(ctypes.CDLL(None).ptrace(0x4206, int(sys.argv[1]), None, None), flush=True)
sys.stdin.read()
"""


def spawn(*command, **variables):
    defaults = {"LD_PRELOAD": None, "KTRACE_CUPTI": None, "LD_LIBRARY_PATH": standin.FOLDER}
    return standin.spawn(command, defaults | {"TRAPS": TRAPS} | variables)


def debug(pid):
    """A debugger that only holds on, or None if it was not let in."""
    debugger = spawn(sys.executable, "-c", SEIZE, pid)
    return debugger if debugger.stdout.readline() == "0\n" else None


@functools.cache
def may_use_ptrace():
    return bool(debug(Target("naps").pid))


@functools.cache
def works(*command):
    with contextlib.suppress(FileNotFoundError):
        return support.run(*command, "true").returncode == 0
    return False


def require_ptrace():
    if not may_use_ptrace():
        pytest.skip("ptrace is not permitted here")


def require(*wrapper):
    if not works(*wrapper):
        pytest.skip(f"`{' '.join(wrapper)}` is not permitted here")
    return wrapper


def children_of(pid):
    found = []
    for status in Path("/proc").glob("[0-9]*/status"):
        with contextlib.suppress(OSError):
            if f"\nPPid:\t{pid}\n" in status.read_text():
                found.append(int(status.parent.name))
    return found


class Target:
    def __init__(self, *modes, command=(TARGET,), **variables):
        self.process = spawn(*command, *modes, **variables)
        self.pid = self.process.pid
        self.said = self.read_until("ready")

    def read_until(self, last):
        lines = []
        while (line := self.process.stdout.readline()) != f"{last}\n":
            assert line, self.process.stderr.read()
            lines.append(line.strip())
        return lines

    def read(self, name):
        return Path(f"/proc/{self.pid}/{name}").read_text()

    def status(self, field):
        return re.search(rf"^{field}:\s+(\S+)", self.read("status"), re.MULTILINE)[1]

    def descriptors(self):
        return sorted(os.listdir(f"/proc/{self.pid}/fd"))

    def await_wait(self):
        """So that a signal does not come before the call that it should interrupt."""
        standin.eventually(lambda: self.status("State") == "S")

    def poke(self, is_waiting=False):
        if is_waiting:
            self.await_wait()
        os.kill(self.pid, signal.SIGUSR1)
        return self.read_until("done")

    def next_mode(self):
        self.poke()
        return self.read_until("ready")

    def finish(self, is_waiting=False):
        """It has passed its own checks, and was told nothing."""
        said = self.poke(is_waiting)
        assert standin.finish(self.process).stderr == ""
        return said


def start_attach(pid, *options, command=(KTRACE,), **variables):
    return spawn(*command, "attach", *options, pid, **variables)


def attach(pid, *options, **keywords):
    """Returns once it is recording."""
    process = start_attach(pid, *options, **keywords)
    process.announcement = process.stderr.readline()
    assert ": recording " in process.announcement, process.announcement + process.stderr.read()
    return process


def detach(process):
    process.send_signal(signal.SIGINT)
    return standin.finish(process)


def refusal(pid, *options, **keywords):
    """The one line that it says, having written no file."""
    before = standin.files()
    result = standin.finish(start_attach(pid, *options, **keywords), 2)
    assert (result.stdout, standin.files()) == ("", before)
    return standin.only(result.stderr.splitlines())


def record_to_the_end(target, is_waiting=False, **keywords):
    """The trace has the kernels that come after the attach, and no others."""
    command = attach(target.pid, **keywords)
    said = target.finish(is_waiting)
    assert "10 kernels" in standin.finish(command).stdout
    trace = standin.Trace()
    assert trace.kernels() == {"after": 10}
    trace.assert_whole(10)
    return said
