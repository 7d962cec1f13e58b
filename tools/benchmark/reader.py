"""How fast traces are read, and in how much memory."""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from typing import NamedTuple

from .common import (
    BUILD,
    MB,
    NSYS,
    RECORDINGS,
    REPORT,
    ROOT,
    BenchError,
    Command,
    count_kernels,
    print_table,
    recording,
    spread,
)

SIMULATOR = BUILD / "tests" / "sim" / "simulate"
SIMULATIONS = {
    "decoding": ["decode"],
    "deep queues": ["deep"],
    "50,000 names": ["names"],
    "512 streams": ["streams"],
    "256 processes": ["ranks"],
    "graphs": ["--habits", "graphs", "mixed"],
    "dense NVTX": ["--ranges", "decode"],
    "a random mix": ["mixed"],
}
TOTALS = [
    "kernels",
    "calls",
    "streams",
    "processes",
    "memory",
    "ranges",
    "sites",
    "waves",
    "blocked",
]
OPTIONS = [
    *(f"--view {view}" for view in TOTALS),
    "--view idle",
    *(f"--view launches --format {form}" for form in ["text", "csv", "json"]),
    "--kernel 1",
    "--diff",
    *(f"--format {form}" for form in ["html", "perfetto", "sqlite"]),
]
SMALL_KERNELS = 1000


class Timing(NamedTuple):
    seconds: list[float]
    peak_bytes: int

    def rate(self, count: float) -> float:
        """In millions a second."""
        return count / median(self.seconds) / 1e6

    def cells(self, kernels: int) -> list[str]:
        seconds = spread(self.seconds, ".3f" if median(self.seconds) < 1 else ".2f")
        return [f"{kernels:,}", seconds, f"{self.rate(kernels):.2f}", f"{self.peak_bytes / MB:.0f}"]


HEADS = ["kernels", "seconds", "million a second", "peak MB"]


class Bench(NamedTuple):
    rounds: int
    folder: Path

    def time(self, command: Command, removing: Path | None = None) -> Timing:
        """Through GNU time, since a child's peak memory starts from that of its parent."""
        peak = self.folder / "peak"
        seconds, peaks = [], []
        for _ in range(self.rounds):
            if removing:
                removing.unlink(missing_ok=True)
            start = time.monotonic()
            timed: Command = ["time", "-f", "%M", "-o", peak, *command]
            done = subprocess.run(timed, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
            seconds.append(time.monotonic() - start)
            if done.returncode != 0:
                raise BenchError(f"{' '.join(map(str, command))}: {done.stderr.decode()}")
            peaks.append(int(peak.read_text()) * 1024)
        return Timing(seconds, max(peaks))

    def simulate(self, title: str, kernels: int) -> Path:
        trace = self.folder / "simulated.bin"
        subprocess.run([SIMULATOR, *SIMULATIONS[title], str(kernels), trace], check=True)
        return trace

    def time_options(self, options: str, trace: Path) -> Timing:
        """An export goes to a file, and a list nowhere."""
        export = self.folder / "export"
        output: Command = ["-o", export] if options.startswith("--format") else []
        traces = [trace] * (2 if options == "--diff" else 1)
        timing = self.time([REPORT, *options.split(), *output, *traces], removing=export)
        export.unlink(missing_ok=True)
        return timing


def bench_summary(bench: Bench, kernels: int) -> None:
    sizes = [("decoding", SMALL_KERNELS), ("decoding", 10 * kernels)]
    rows = []
    for title, count in sizes + [(title, kernels) for title in SIMULATIONS]:
        rows.append([title, *bench.time([REPORT, bench.simulate(title, count)]).cells(count)])
    trace = bench.simulate("decoding", kernels)
    seconds = kernels * 20e-6  # About that long, in decoding.
    for title, start in {"first": 0, "middle": seconds / 2}.items():
        window = f"--from {start:f}s --to {start + seconds / 100:f}s"
        rows.append(
            [f"decoding, the {title} 1%", *bench.time_options(window, trace).cells(kernels)]
        )
    print_table(f"A summary, on {len(os.sched_getaffinity(0))} CPUs", ["trace", *HEADS], rows)


def bench_views(bench: Bench, kernels: int) -> None:
    timings: dict[str, dict[str, Timing]] = {options: {} for options in OPTIONS}
    for title in SIMULATIONS:
        trace = bench.simulate(title, kernels)
        for options in OPTIONS:
            timings[options][title] = bench.time_options(options, trace)
    rows = []
    for options, by_title in timings.items():
        count = kernels * (2 if options == "--diff" else 1)
        cells = [f"{t.rate(count):.1f} / {t.peak_bytes / MB:.0f}" for t in by_title.values()]
        rows.append([f"`{options}`", *cells])
    title = f"The rest, on {kernels:,} kernels: million a second / peak MB"
    print_table(title, ["options", *SIMULATIONS], rows)


def bench_imports(bench: Bench, kernels: int) -> None:
    rows = []
    for title, name, count in [
        ("PyTorch JSON", "large.json", kernels // 4),
        ("nsys SQLite", "large.sqlite", kernels),
    ]:
        file = bench.folder / name
        large = ROOT / "tests" / "import" / "large.py"
        subprocess.run([sys.executable, large, str(count), file], check=True)
        timing = bench.time([REPORT, file])
        rows.append([title, *timing.cells(count), f"{timing.rate(file.stat().st_size):.0f}"])
        file.unlink()
    print_table("A summary of an import", ["file", *HEADS, "MB a second"], rows)


def bench_beside_nsys(bench: Bench) -> None:
    pattern = recording(Path(), "*", "nsys")
    reports = sorted(bench.folder.glob(str(pattern)))
    if not (NSYS and reports):
        print("The comparison with nsys needs nsys and a run of 'tracer'.", file=sys.stderr)
        return
    database = bench.folder / "nsys.sqlite"
    export: Command = [NSYS, "export", "-q", "true", "-t", "sqlite", "-o", database]
    stats: Command = [NSYS, "stats", "-q", "-r", "cuda_kern_exec_sum", database]
    rows = []
    for report in reports:
        workload = report.parents[1]
        trace = workload / "ktrace" / RECORDINGS["ktrace"]
        commands: list[Command] = [[REPORT, trace], [*export, report], stats, [REPORT, database]]
        ours, exporting, counting, importing = (
            median(bench.time(command, database if report in command else None).seconds)
            for command in commands
        )
        times = [f"{seconds:.3f}" for seconds in (ours, exporting, counting)]
        ratio = f"{(exporting + counting) / ours:.0f}"
        rows.append([workload.name, f"{count_kernels(trace):,}", *times, ratio, f"{importing:.3f}"])
    database.unlink()
    heads = ["ktrace-report", "nsys export", "nsys stats", "times faster", "ours, of that export"]
    print_table("Seconds to a summary of a recording", ["workload", "kernels", *heads], rows)


def bench_reader(rounds: int, kernels: int, folder: Path) -> None:
    if not shutil.which("time"):
        raise BenchError("measuring memory needs GNU time, from the package 'time'")
    bench = Bench(rounds, folder)
    bench_beside_nsys(bench)
    bench_summary(bench, kernels)
    bench_imports(bench, max(4, kernels // 5))
    bench_views(bench, max(1, kernels // 5))
    (folder / "simulated.bin").unlink()
