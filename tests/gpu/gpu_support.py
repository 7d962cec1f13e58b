"""Runs a workload in a folder of its own, and gives tests what it said and what was traced."""

import contextlib
import functools
import os
import signal
import sqlite3
import subprocess
import sys
import time
from collections import Counter
from importlib.util import find_spec
from pathlib import Path

import pytest
import support
from recorders import find_nsys, parse_facts, under_nsys

PROGRAMS = support.BUILD / "tests" / "gpu"
SCRIPTS = Path(__file__).parent / "workloads"
PATIENCE_S = 150
US = 1000
MS = 1000 * US
SECOND = 1000 * MS


def program(name, *arguments):
    return [PROGRAMS / name, *arguments]


def script(name, *arguments, needs="torch"):
    if not find_spec(needs):
        pytest.skip(f"needs {needs}")
    return [sys.executable, SCRIPTS / name, *arguments]


def preload(cupti=None):
    return {"LD_PRELOAD": str(support.LIBRARY)} | ({"KTRACE_CUPTI": str(cupti)} if cupti else {})


def wait_until(condition, what, patience_s=PATIENCE_S, describe=str):
    deadline = time.monotonic() + patience_s
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}\n{describe()}"
        time.sleep(0.1)
    return value


def duration(event):
    return event["end_ns"] - event["start_ns"]


def only(items):
    [item] = items
    return item


class Run:
    """Starts a command. As a context manager, it leaves none of its processes behind."""

    def __init__(self, folder, command, environment=None, **options):
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        self.trace = folder / "trace.bin"
        with (folder / "stdout").open("w") as stdout, (folder / "stderr").open("w") as stderr:
            self.process = subprocess.Popen(
                [str(word) for word in command],
                cwd=folder,
                env=os.environ | (environment or {}),
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
                start_new_session=True,
                **options,
            )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.process.poll() is None:
            self.kill()

    def kill(self):
        os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def expect(self, status=0, patience_s=PATIENCE_S):
        with self:
            with contextlib.suppress(subprocess.TimeoutExpired):
                self.process.wait(patience_s)
            assert self.process.returncode is not None, f"hung: {self.threads()}\n{self.stderr}"
        assert self.process.returncode == status, self.stderr
        return self

    def threads(self):
        tasks = Path(f"/proc/{self.process.pid}/task").iterdir()
        return [[(task / part).read_text().strip() for part in ("comm", "wchan")] for task in tasks]

    @property
    def stderr(self):
        return (self.folder / "stderr").read_text()

    def told(self, name):
        return parse_facts((self.folder / "stdout").read_text().splitlines())[name]

    def numbers(self, name):
        return [[int(word) for word in row] for row in self.told(name)]

    def number(self, name):
        return only(only(self.numbers(name)))

    def await_told(self, name, count=1):
        def told_enough():
            ended = self.process.poll() is not None
            rows = self.numbers(name)
            assert len(rows) >= count or not ended, (
                f"status {self.process.returncode}: {self.stderr}"
            )
            return rows if len(rows) >= count else None

        return wait_until(told_enough, name)

    @functools.cached_property
    def dump(self):
        return support.dump(self.trace)

    def summary(self):
        return support.summary(self.trace)

    def events(self, kind, **fields):
        """Those that were seen to end, in order of their start."""
        wanted = ({"kind": kind} | fields).items()
        return [each for each in self.dump["events"] if "end_ns" in each and wanted <= each.items()]

    @functools.cached_property
    def _calls(self):
        return {(call["process"], call["correlation"]): call for call in self.events("call")}

    def call_of(self, operation):
        return self._calls[operation["process"], operation["correlation"]]

    def kernel_counts(self):
        return Counter(kernel["name"] for kernel in self.events("kernel"))

    def kernels_by_pid(self, name):
        """Counts the kernels whose name holds `name`."""
        pids = [process["pid"] for process in self.dump["processes"]]
        kernels = self.events("kernel")
        return Counter(pids[kernel["process"]] for kernel in kernels if name in kernel["name"])

    def assert_whole(self):
        """One file, with nothing missing, in which every kernel has its launch call."""
        summary = self.summary()
        assert (summary["complete"], summary["losses"], summary["unfinished"]) == (True, [], [])
        assert summary["totals"]["matched"] == summary["totals"]["kernels"] > 0
        assert list(self.folder.glob("trace*")) == [self.trace]


class NsysRun(Run):
    def __init__(self, folder, command, environment=None):
        nsys = find_nsys() or pytest.skip("needs nsys")
        profile = [*under_nsys(nsys, folder / "nsys"), "--export=sqlite"]
        super().__init__(folder, [*profile, *command], environment)

    def nsys_kernel_counts(self):
        """Asks the database itself, so that ktrace's importer has no part in the comparison."""
        query = """SELECT value, COUNT(*) FROM CUPTI_ACTIVITY_KIND_KERNEL
                   JOIN StringIds ON id = mangledName GROUP BY value"""
        with contextlib.closing(sqlite3.connect(self.folder / "nsys.sqlite")) as database:
            return Counter(dict(database.execute(query)))
