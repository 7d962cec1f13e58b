#!/usr/bin/env python3
"""Planted problems with their mended twins, and what must hold of their traces.

As a script, it records them into tests/traces/pairs, on a GPU that is otherwise idle.
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

TESTS = Path(__file__).resolve().parents[1]
sys.path += [str(TESTS), str(TESTS / "gpu" / "causes")]

from record import Run, take_turns  # noqa: E402
from support import BUILD, RECORDED, summary  # noqa: E402

FOLDER = RECORDED / "pairs"
HOST_CAUSES = {"host", "call", "dispatch"}

# The arguments of gains.cu, and the causes that may name the problem.
PROBLEMS = {
    "sync": ("120 1200 700", {"sync"}),
    "free": ("80 1500 600 32", {"free"}),
    "pageable": ("80 1200 800 1024", {"pageable-copy"}),
    "launches": ("30 150 15 64", HOST_CAUSES),
    "default-stream": ("60 800 1400", {"default-stream"}),
}
VARIANTS = {"broken": "broken", "again": "broken", "fixed": "fixed"}


def record(folder):
    index = []
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "gains").symlink_to(BUILD / "tests" / "gpu" / "gains")
        for problem, (arguments, _) in PROBLEMS.items():
            runs = [
                Run(f"{problem}-{name}", f"./gains {problem} {variant} {arguments}")
                for name, variant in VARIANTS.items()
            ]
            for run in runs:
                run.start(scratch)
            take_turns(runs)
            for run in runs:
                assert run.process.wait() == 0, run.command
                shutil.copyfile(Path(scratch, f"{run.name}.bin"), folder / f"{run.name}.bin")
                [said] = run.said
                index.append({"name": run.name, "command": run.command, "loop_ns": said["value"]})
    (folder / "index.jsonl").write_text("".join(json.dumps(entry) + "\n" for entry in index))


def diff(before, after, *options):
    return summary("--diff", before, after, *options)


def check_estimate(folder, problem):
    """Returns the estimate over the gain, which the program measured by its own clock."""
    entries = map(json.loads, (folder / "index.jsonl").read_text().splitlines())
    loop_ns = {entry["name"]: entry["loop_ns"] for entry in entries}
    findings = summary(folder / f"{problem}-broken.bin")["findings"]
    [finding] = [each for each in findings if each["cause"] in PROBLEMS[problem][1]]
    gain_ns = loop_ns[f"{problem}-broken"] - loop_ns[f"{problem}-fixed"]
    ratio = finding["estimated_gain_ns"] / gain_ns
    assert 0.8 <= ratio <= 1.2, finding
    return ratio


def check_fix_is_named(folder, problem):
    result = diff(folder / f"{problem}-broken.bin", folder / f"{problem}-fixed.bin")
    largest = next(change for change in result["changes"] if change["kind"] != "total")
    assert largest["name"] in PROBLEMS[problem][1], result["conclusion"]
    # A graph leaves some host time.
    assert largest["status"] in (("gone", "less") if problem == "launches" else ("gone",))
    assert result["regressions"] == 0


def check_no_change(folder, problem):
    result = diff(folder / f"{problem}-broken.bin", folder / f"{problem}-again.bin")
    assert (result["changed"], result["changes"]) == (False, []), result["conclusion"]


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    record(FOLDER)
