"""Runs the real libktrace.so in tests/standin/app, whose arguments are the steps that it takes."""

import contextlib
import functools
import os
import re
import signal
import subprocess
import time
from collections import Counter
from pathlib import Path

import pytest
import support

FOLDER = support.BUILD / "tests" / "standin"
APP = FOLDER / "app"
CUPTI = FOLDER / "libcupti.so.13"
PROFILER = FOLDER / "libprofiler.so"
PATIENCE_S = 60
FOREIGN_PREFIXES = ("KTRACE_", "CUDA_", "SLURM_", "PMI", "OMPI_", "RANK", "CONDA_", "VIRTUAL_ENV")

started = []


def find_sanitizers():
    """Their libraries must be preloaded ahead of one that was built with them."""
    if not support.LIBRARY.exists():
        return []
    return re.findall(r"=> (\S*lib[at]san\S*)", support.output_of("ldd", support.LIBRARY))


SANITIZERS = find_sanitizers()
PRELOAD = " ".join([*SANITIZERS, str(support.LIBRARY)])
unsanitized = pytest.mark.skipif(bool(SANITIZERS), reason="a sanitizer changes what this looks at")
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs to act as another user")


def environment(**variables):
    """A variable that is None is left unset."""
    chosen = {
        name: value for name, value in os.environ.items() if not name.startswith(FOREIGN_PREFIXES)
    }
    chosen["LD_PRELOAD"] = PRELOAD
    chosen["KTRACE_CUPTI"] = CUPTI
    chosen["ASAN_OPTIONS"] = "handle_segv=0:allocator_may_return_null=1"
    chosen["TSAN_OPTIONS"] = "handle_segv=0:atexit_sleep_ms=0:halt_on_error=1:die_after_fork=0"
    return {name: str(value) for name, value in (chosen | variables).items() if value is not None}


def spawn(command, variables, **options):
    """In a session of its own, so that its children can be ended with it."""
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    process = subprocess.Popen(
        [str(word) for word in command],
        env=environment(**variables),
        text=True,
        **streams | {"start_new_session": True} | options,
    )
    started.append(process)
    return process


def end_all():
    while started:
        with started.pop() as process, contextlib.suppress(ProcessLookupError):
            if process.returncode is None:
                os.killpg(process.pid, signal.SIGKILL)


def start(steps, **variables):
    return spawn([APP, *steps.split()], variables)


def start_and_hold(before, after="", **variables):
    """Returns after the first steps. The rest follow once the program's input is closed."""
    process = start(f"{before} say=held read {after}", **variables)
    assert process.stdout.readline() == "held\n", process.stderr.read()
    return process


def finish(process, status=0):
    stdout, stderr = process.communicate(timeout=PATIENCE_S)
    assert process.returncode == status, stderr
    assert "Sanitizer" not in (stderr or ""), stderr
    return subprocess.CompletedProcess(process.args, status, stdout, stderr)


def run(steps, status=0, **variables):
    return finish(start(steps, **variables), status)


def trace_of(steps, status=0, **variables):
    run(steps, status, **variables)
    return Trace()


def the_warning(result):
    [warning] = [line for line in result.stderr.splitlines() if "ktrace: warning: " in line]
    return warning


def files(folder="."):
    return sorted(path.name for path in Path(folder).iterdir())


def only(items):
    [item] = items
    return item


def eventually(condition):
    deadline = time.monotonic() + PATIENCE_S
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return value


def await_trace(condition, path="trace.bin"):
    def trace_if_ready():
        trace = Path(path).exists() and Path(path).stat().st_size > 200 and Trace(path)
        return trace if trace and condition(trace) else None

    return eventually(trace_if_ready)


class Trace:
    def __init__(self, path="trace.bin"):
        self.path = path

    @functools.cached_property
    def dump(self):
        return support.dump(self.path)

    @functools.cached_property
    def summary(self):
        return support.summary(self.path)

    @property
    def process(self):
        return only(self.dump["processes"])

    def events(self, kind, **fields):
        """Those that were seen to end."""
        wanted = ({"kind": kind} | fields).items()
        return [each for each in self.dump["events"] if "end_ns" in each and wanted <= each.items()]

    def call_of(self, operation):
        return only(self.events("call", correlation=operation["correlation"]))

    def kernels(self):
        return Counter(kernel["name"] for kernel in self.events("kernel"))

    def unfinished(self):
        return [kernel["name"] for kernel in self.summary["unfinished"]]

    def losses(self, kind):
        return [loss for loss in self.summary["losses"] if loss["kind"] == kind]

    def assert_whole(self, kernels):
        summary = self.summary
        assert (summary["complete"], summary["losses"], summary["unfinished"]) == (True, [], [])
        assert summary["totals"]["matched"] == summary["totals"]["kernels"] == kernels
