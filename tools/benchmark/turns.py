"""Runs workloads under tracers in short, shuffled turns."""

import contextlib
import os
import random
import signal
import subprocess
import sys
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from statistics import mean, quantiles
from typing import IO, cast

from recorders import Facts, parse_facts, under_nsys

from .common import BUILD, KTRACE, LIBRARY, NSYS, RECORDINGS, BenchError, Command, count_kernels

TURNS = 20
BATCHES_PER_TURN = 8

PRELOAD = {"LD_PRELOAD": str(LIBRARY)}
FLOOR = {"CUDA_INJECTION64_PATH": str(BUILD / "tests" / "gpu" / "libfloor.so")}
VARIABLES = {
    "floor": FLOOR,
    "floor, subscribed": FLOOR | {"FLOOR_SUBSCRIBES": "1"},
    "ktrace": PRELOAD,
    "ktrace, whole graphs": PRELOAD | {"KTRACE_GRAPHS": "whole"},
    "standby": PRELOAD | {"KTRACE_STANDBY": "1"},
}


@dataclass(frozen=True)
class Workload:
    name: str
    title: str
    command: Command
    tracers: list[str]


@dataclass
class Samples:
    """One workload under one tracer: a value from each round."""

    fast_ns: list[float] = field(default_factory=list)
    mean_ns: list[float] = field(default_factory=list)
    peak_bytes: list[float] = field(default_factory=list)


class Runner:
    """A workload that times a turn of batches for each line of input, and ends with its input."""

    def __init__(self, workload: Workload, tracer: str, folder: Path):
        self.key = (workload.name, tracer)
        self.folder = folder / workload.name / tracer
        self.folder.mkdir(parents=True)
        self.times: list[float] = []
        self.peak_bytes = self.units = 0
        command = [*workload.command, str(BATCHES_PER_TURN)]
        if tracer.startswith("nsys") and NSYS:
            graphs = "node" if tracer == "nsys" else "graph"
            command = [*under_nsys(NSYS, self.folder / "nsys", graphs), *command]
        elif tracer in ("torch.profiler", "Proton"):
            command += ["--under", tracer, RECORDINGS[tracer]]
        with (self.folder / "stderr").open("w") as stderr:
            self.process = subprocess.Popen(
                command,
                cwd=self.folder,
                env=os.environ | VARIABLES.get(tracer, {}),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=stderr,
                text=True,
                start_new_session=True,
            )
        self.input = cast(IO[str], self.process.stdin)
        self.output = cast(IO[str], self.process.stdout)

    def __enter__(self) -> "Runner":
        return self

    def __exit__(self, *_: object) -> None:
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()

    def failure(self, what: str) -> BenchError:
        stderr = (self.folder / "stderr").read_text()
        return BenchError(f"{self.key[0]} under {self.key[1]} {what}\n{stderr}")

    def read_until(self, name: str) -> Facts:
        lines = []
        for line in self.output:
            lines.append(line)
            if line.startswith(f"{name} "):
                return parse_facts(lines)
        raise self.failure(f"never printed '{name}'")

    def warm_up(self) -> None:
        """Pins the launching thread alone: a tracer's own threads keep the other CPUs."""
        [[pid]] = self.read_until("peak_bytes")["pid"]
        if self.key[1] == "detached":
            self.attach_and_detach(pid)
        os.sched_setaffinity(int(pid), {max(os.sched_getaffinity(0))})

    def attach_and_detach(self, pid: str) -> None:
        trace = self.folder / "attached.bin"
        command: Command = [KTRACE, "attach", "--duration", "300ms", "-o", trace, pid]
        with (
            (self.folder / "stderr").open("a") as log,
            subprocess.Popen(command, stdout=log, stderr=log) as attach,
        ):
            while attach.poll() is None:
                self.take_turn()
        if attach.returncode != 0 or count_kernels(trace) == 0:
            raise self.failure("was never traced")
        self.times.clear()

    def take_turn(self) -> None:
        """The first batch only takes the CPU and the GPU over from the last runner."""
        print(file=self.input, flush=True)
        facts = self.read_until("peak_bytes")
        self.times += [int(elapsed) / int(units) for elapsed, units in facts["batch"][1:]]
        self.units += sum(int(units) for _, units in facts["batch"])
        self.peak_bytes = int(facts["peak_bytes"][0][0])

    def add_to(self, samples: Samples) -> None:
        samples.fast_ns.append(quantiles(self.times, n=20, method="inclusive")[0])
        samples.mean_ns.append(mean(self.times))
        samples.peak_bytes.append(self.peak_bytes)

    def check_end(self) -> None:
        """A tracer that recorded nothing would look fast."""
        tracer = self.key[1]
        if tracer.startswith("floor") and self.read_until("floor_bytes")["floor_bytes"] == [["0"]]:
            raise self.failure("got no records")
        self.output.read()
        if self.process.wait() != 0:
            raise self.failure(f"ended with status {self.process.returncode}")
        if tracer in RECORDINGS and not (self.folder / RECORDINGS[tracer]).exists():
            raise self.failure("left no recording")


def run_rounds(
    workloads: list[Workload], rounds: int, folder: Path
) -> dict[tuple[str, str], Samples]:
    """A round's processes start together, while the last round's end, and then take short turns.

    A shared machine changes speed several times a second, and so all meet the same changes.
    """
    samples: dict[tuple[str, str], Samples] = defaultdict(Samples)
    ending: list[Runner] = []
    with contextlib.ExitStack() as stack:
        for number in range(rounds):
            print(f"Round {number + 1} of {rounds}", file=sys.stderr)
            runners = [
                stack.enter_context(Runner(workload, tracer, folder / f"round-{number}"))
                for workload in workloads
                for tracer in workload.tracers
            ]
            for runner in ending:
                runner.check_end()
            for runner in runners:
                runner.warm_up()
            dice = random.Random(number)
            for _ in range(TURNS):
                for runner in dice.sample(runners, len(runners)):
                    runner.take_turn()
            for runner in runners:
                runner.add_to(samples[runner.key])
                runner.input.close()
            ending = runners
        for runner in ending:
            runner.check_end()
    return samples
