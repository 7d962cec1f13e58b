"""What tracing costs a program."""

import os
import subprocess
import sys
import time
from collections import defaultdict
from importlib.util import find_spec
from pathlib import Path
from statistics import median

from .common import (
    BUILD,
    MB,
    NSYS,
    RECORDINGS,
    ROOT,
    Command,
    beyond,
    count_kernels,
    print_table,
    recording,
    spread,
)
from .turns import VARIABLES, Runner, Samples, Workload, run_rounds

LOAD = BUILD / "tests" / "gpu" / "load"
JOB: Command = [sys.executable, ROOT / "tests" / "gpu" / "workloads" / "turns.py"]
LAUNCHES_A_SECOND = 250_000


def list_workloads() -> list[Workload]:
    plain = ["untraced", "floor", "ktrace"] + ["nsys"] * bool(NSYS)
    launches = [*plain, "floor, subscribed"]
    graphs = [*launches, *(f"{tracer}, whole graphs" for tracer in plain[2:])]
    torch = [*plain, "torch.profiler"] + ["Proton"] * bool(find_spec("triton"))
    workloads = [
        Workload("loop", "Empty kernels, ns a launch", [LOAD, "loop"], launches),
        Workload("threads", "Empty kernels on 8 threads, ns a launch", [LOAD, "threads"], plain),
        Workload("graph", "A graph of empty kernels, ns a node", [LOAD, "graph"], graphs),
        Workload("busy", "Kernels of 100 us, ns each", [LOAD, "busy"], plain),
    ]
    for needs, workload in [
        ("torch", Workload("decode", "GPT-2 decoding, ns a token", [*JOB, "decode"], torch)),
        ("torch", Workload("train", "Training a small model, ns a step", [*JOB, "train"], torch)),
        ("jax", Workload("jax", "A JAX loop, ns for 10 steps", [*JOB, "jax"], plain)),
    ]:
        if find_spec(needs):
            workloads.append(workload)
        else:
            print(f"{needs} is missing, so '{workload.name}' is left out.", file=sys.stderr)
    return workloads


def time_processes(workload: Workload, rounds: int, folder: Path) -> dict[str, list[float]]:
    """From start to exit, each alone on the machine."""
    seconds = defaultdict(list)
    for number in range(rounds):
        for tracer in workload.tracers:
            start = time.monotonic()
            with Runner(workload, tracer, folder / f"whole-{number}") as runner:
                runner.input.close()
                runner.check_end()
            seconds[tracer].append(time.monotonic() - start)
    return seconds


def time_plain_processes() -> dict[str, list[float]]:
    """Of a program that never uses CUDA."""
    seconds = defaultdict(list)
    for _ in range(200):
        for tracer in ("untraced", "ktrace"):
            environment = os.environ | VARIABLES.get(tracer, {})
            start = time.monotonic()
            subprocess.run(["true"], env=environment, check=True)
            seconds[tracer].append(time.monotonic() - start)
    return seconds


def measure_own_thread(workload: Workload, folder: Path) -> float:
    """The CPU time of the tracer's thread for each launch, in nanoseconds."""
    with Runner(workload, "ktrace", folder / "own-thread") as runner:
        runner.warm_up()
        tasks = Path(f"/proc/{runner.process.pid}/task").iterdir()
        [task] = [task for task in tasks if (task / "comm").read_text() == "ktrace\n"]
        before_ns = int((task / "schedstat").read_text().split()[0])
        for _ in range(50):
            runner.take_turn()
        spent_ns = int((task / "schedstat").read_text().split()[0]) - before_ns
        return spent_ns / runner.units


def print_processes(title: str, seconds: dict[str, list[float]]) -> None:
    ms = {tracer: [1000 * each for each in own] for tracer, own in seconds.items()}
    rows = [
        [tracer, f"{median(own):,.2f}", spread(beyond(own, ms["untraced"]), "+,.2f")]
        for tracer, own in ms.items()
    ]
    print_table(f"{title}, ms from start to exit", ["tracer", "time", "added"], rows)


def print_costs(workload: Workload, samples: dict[tuple[str, str], Samples], folder: Path) -> None:
    untraced, floor = samples[workload.name, "untraced"], samples[workload.name, "floor"]
    rounds = range(len(untraced.fast_ns))
    kernels, *_ = [count_kernels(recording(folder, workload.name, "ktrace", n)) for n in rounds]
    rows = []
    for tracer in workload.tracers:
        own = samples[workload.name, tracer]
        path = recording(folder, workload.name, tracer) if tracer in RECORDINGS else None
        rows.append(
            [
                tracer,
                f"{median(own.fast_ns):,.0f}",
                spread(beyond(own.fast_ns, untraced.fast_ns), "+,.0f"),
                spread(beyond(own.fast_ns, floor.fast_ns), "+,.0f"),
                f"{median(beyond(own.mean_ns, untraced.mean_ns)):+,.0f}",
                f"{median(beyond(own.peak_bytes, untraced.peak_bytes)) / MB:+.0f}",
                f"{path.stat().st_size / kernels:,.1f}" if path else "",
            ]
        )
    heads = ["tracer", "time", "added", "beyond the floor", "added, mean", "added MB"]
    print_table(f"{workload.title} ({kernels:,} kernels)", [*heads, "bytes a kernel"], rows)


def bench_tracer(rounds: int, folder: Path) -> None:
    workloads = list_workloads()
    samples = run_rounds(workloads, rounds, folder)
    for workload in workloads:
        print_costs(workload, samples, folder)

    print_processes("A short process", time_processes(workloads[0], rounds, folder))
    print_processes("A process that never uses CUDA", time_plain_processes())
    ns = measure_own_thread(workloads[0], folder)
    share = ns * LAUNCHES_A_SECOND / 1e9
    print(f"\nThe tracer's thread: {ns:.0f} ns a launch, {share:.1%} of a core at 250,000 a second")


def bench_launch(rounds: int, folder: Path) -> None:
    """The first workload alone, whose small differences need many rounds."""
    loop = list_workloads()[0]
    print_costs(loop, run_rounds([loop], rounds, folder / "launch"), folder / "launch")


def bench_dormant(rounds: int, folder: Path) -> None:
    """The second untraced run shows how far two equal processes differ."""
    states = ["untraced", "untraced again", "standby", "detached"]
    workloads = [
        Workload(name, f"{title} while not recording, ns a launch", [LOAD, name], states)
        for name, title in [
            ("loop", "Empty kernels"),
            ("beside", "The same beside a second thread"),
        ]
    ]
    samples = run_rounds(workloads, rounds, folder / "dormant")
    for workload in workloads:
        untraced = samples[workload.name, "untraced"].fast_ns
        rows = []
        for state in states:
            own = samples[workload.name, state].fast_ns
            shares = [value / base - 1 for value, base in zip(own, untraced, strict=True)]
            rows.append([state, f"{median(own):,.0f}", spread(shares, "+.1%")])
        print_table(workload.title, ["state", "time", "added"], rows)
