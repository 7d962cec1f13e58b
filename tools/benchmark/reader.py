"""How fast traces are read."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from .common import BUILD, MB, NSYS, REPORT, Command, count_kernels, print_table, recording, spread

SIMULATOR = BUILD / "tests" / "sim" / "simulate"
SIMULATIONS = {"decode": "simulated decoding", "deep": "simulated, 1,000 deep on 64 streams"}


def time_command(command: Command) -> tuple[float, float]:
    """Seconds, and peak bytes."""
    start = time.monotonic()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode != 0:
        raise subprocess.CalledProcessError(process.returncode, command)
    return time.monotonic() - start, usage.ru_maxrss * 1024


def list_readings(kernels: int, folder: Path) -> Iterator[tuple[str, str, int, Command]]:
    """Each has its input's title, its reader's title, a count of kernels, and a command."""
    for name, title in SIMULATIONS.items():
        trace = folder / f"{name}.bin"
        trace.unlink(missing_ok=True)
        subprocess.run([SIMULATOR, name, str(kernels), trace], check=True)
        yield title, "ktrace-report", count_kernels(trace), [REPORT, trace]

    ours, theirs = recording(folder, "loop", "ktrace"), recording(folder, "loop", "nsys")
    if not (NSYS and theirs.exists()):
        print("The comparison with nsys needs nsys and a run of 'tracer'.", file=sys.stderr)
        return
    count, database = count_kernels(ours), folder / "nsys.sqlite"
    export: Command = [NSYS, "export", "-q", "true", "-f", "true", "-t", "sqlite", "-o", database]
    stats: Command = [NSYS, "stats", "-q", "-r", "cuda_kern_exec_sum"]
    yield "empty kernels", "ktrace-report", count, [REPORT, ours]
    yield "empty kernels", "nsys export", count, [*export, theirs]
    yield "empty kernels", "nsys stats, after export", count, [*stats, database]


def bench_reader(rounds: int, kernels: int, folder: Path) -> None:
    readings = list(list_readings(kernels, folder))
    results = [[time_command(command) for *_, command in readings] for _ in range(rounds)]
    rows = []
    for (title, reader, count, _), *runs in zip(readings, *results, strict=True):
        seconds = [elapsed for elapsed, _ in runs]
        each = f"{median(seconds) / count * 1e9:,.0f}"
        peak = f"{max(size for _, size in runs) / MB:.0f}"
        rows.append([title, reader, f"{count:,}", spread(seconds, ".2f"), each, peak])
    heads = ["trace", "reader", "kernels", "seconds", "ns a kernel", "peak MB"]
    print_table(f"A summary, on {len(os.sched_getaffinity(0))} CPUs", heads, rows)
