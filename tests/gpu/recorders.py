"""What the GPU suite and tools/bench share: finding a device and nsys, and reading workloads."""

import ctypes
import shutil
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

Facts = dict[str, list[list[str]]]


def has_gpu() -> bool:
    """Leaves the driver open, which spares each later process the GPU's slow first start."""
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return False
    count = ctypes.c_int()
    return (
        not (driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count))) and count.value > 0
    )


def find_nsys() -> str | None:
    """Nsight Compute bundles one, but leaves it off the PATH."""
    bundled = sorted(Path("/opt/nvidia/nsight-compute").glob("*/host/target-linux-*/nsys"))
    return shutil.which("nsys") or (str(bundled[-1]) if bundled else None)


def under_nsys(nsys: str, output: Path, graphs: str = "node") -> list[str]:
    """The cheapest settings with which nsys sees every kernel."""
    options = ["-t", "cuda", "-s", "none", "--cpuctxsw=none", f"--cuda-graph-trace={graphs}"]
    return [nsys, "profile", *options, "-o", str(output)]


def parse_facts(lines: Iterable[str]) -> Facts:
    """Workloads print lines of "NAME VALUE...". Gives each name's rows of values, in order."""
    facts: Facts = defaultdict(list)
    for line in lines:
        if words := line.split():
            facts[words[0]].append(words[1:])
    return facts
