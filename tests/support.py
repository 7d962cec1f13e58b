"""Paths and commands that all Python tests share."""

import contextlib
import csv
import io
import json
import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("BUILD_DIR", ROOT / "build")).resolve()
REPORT = BUILD / "tools" / "ktrace-report"
LIBRARY = BUILD / "inject" / "libktrace.so"
RECORDED = ROOT / "tests" / "traces"
PUBLIC = ROOT.parent / "shared" / "traces"


def run(*command, **options):
    options.setdefault("timeout", 120)
    return subprocess.run(
        [str(word) for word in command], capture_output=True, text=True, check=False, **options
    )


def output_of(*command, **options):
    result = run(*command, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


def read_and_close(descriptor):
    shown = b""
    with contextlib.suppress(OSError):  # A terminal ends with an error.
        while more := os.read(descriptor, 1 << 16):
            shown += more
    os.close(descriptor)
    return shown


def report(*arguments, **options):
    return output_of(REPORT, *arguments, **options)


def summary(*arguments):
    return json.loads(report("--format", "json", *arguments))


def view(name, *arguments):
    """A view's rows, as dicts of numbers, texts and None."""
    return json.loads(report("--view", name, "--format", "json", *arguments))


def csv_view(name, *arguments):
    text = report("--view", name, "--format", "csv", *arguments)
    return list(csv.DictReader(io.StringIO(text)))


def dump(*paths):
    """All that the reading API gives: processes, gpus, losses and events. Unknowns are left out."""
    return json.loads(output_of(BUILD / "tests" / "dump", *paths))
