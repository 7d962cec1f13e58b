"""Paths, counts and tables that all parts of the benchmark use."""

import json
import os
import subprocess
from collections.abc import Sequence
from pathlib import Path
from statistics import median

from recorders import find_nsys

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("BUILD_DIR", ROOT / "build")).resolve()
LIBRARY = BUILD / "inject" / "libktrace.so"
KTRACE = BUILD / "tools" / "ktrace"
REPORT = BUILD / "tools" / "ktrace-report"
NSYS = find_nsys()
MB = 1e6

Command = Sequence[str | Path]

RECORDINGS = {
    "ktrace": "trace.bin",
    "ktrace, whole graphs": "trace.bin",
    "nsys": "nsys.nsys-rep",
    "nsys, whole graphs": "nsys.nsys-rep",
    "torch.profiler": "kineto.json",
    "Proton": "proton.hatchet",
}


class BenchError(Exception):
    pass


def print_table(title: str, heads: list[str], rows: list[list[str]]) -> None:
    print(f"\n{title}\n")
    for row in [heads, ["---"] + ["--:"] * (len(heads) - 1), *rows]:
        print(f"| {' | '.join(row)} |", flush=True)


def spread(values: list[float], form: str) -> str:
    return f"{median(values):{form}} ({min(values):{form}} to {max(values):{form}})"


def beyond(values: list[float], base: list[float]) -> list[float]:
    """Round by round, so that drift between rounds cancels."""
    return [value - other for value, other in zip(values, base, strict=True)]


def count_kernels(trace: Path) -> int:
    summary = json.loads(subprocess.check_output([REPORT, "--format", "json", trace]))
    if not summary["complete"]:
        raise BenchError(f"{trace} is incomplete: {summary['losses']}")
    return int(summary["totals"]["kernels"])


def recording(folder: Path, workload: str, tracer: str, number: int = 0) -> Path:
    return folder / f"round-{number}" / workload / tracer / RECORDINGS[tracer]
