"""Samples that a GPU gave; tests/traces/README.md says how."""

from collections import Counter

import pytest
from support import RECORDED, summary, view

FOLDER = RECORDED / "sampled"


def shares(trace, kernel, key):
    sums = Counter()
    for row in view("lines", "--kernel", kernel, FOLDER / trace):
        sums[row[key]] += row["samples"] / row["kernel_samples"]
    return sums


def test_shares_are_those_of_the_kernels_own_clocks():
    by_line = shares("shares.bin", "loops", "line")
    assert by_line[31] == pytest.approx(142628856669 / (142628856669 + 47528339814), abs=0.002)
    assert by_line[31] + by_line[33] > 0.999
    by_function = shares("shares.bin", "functions", "function")
    called, inlined = by_function["called(float, int)"], by_function["inlined(float, int)"]
    assert called == pytest.approx(142578261904 / (142578261904 + 48850049793), abs=0.002)
    assert called + inlined > 0.999


def test_kernels_have_samples_as_they_have_time():
    path = FOLDER / "shares.bin"
    samples = {row["kernel"]: row["kernel_samples"] for row in view("lines", path)}
    times = Counter()
    for row in view("launches", path):
        times[row["name"]] += row["gpu_end_ns"] - row["gpu_start_ns"]
    assert sum(samples.values()) == 537_498 and samples.keys() == times.keys()
    for kernel, count in samples.items():
        assert count / 537_498 == pytest.approx(times[kernel] / times.total(), abs=0.01)


@pytest.mark.parametrize(
    ("kernel", "line", "stall"), [("chase", 61, "long_scoreboard"), ("unbalanced", 68, "barrier")]
)
def test_stalls(kernel, line, stall):
    hottest = view("lines", "--kernel", kernel, FOLDER / "shares.bin")[0]
    assert (hottest["line"], hottest["stall"]) == (line, stall) and hottest["share"] > 0.85


def test_a_module_without_lines_has_functions_and_offsets():
    assert set(shares("modules.bin", "functions", "line")) == {None}
    by_function = shares("modules.bin", "functions", "function")
    assert by_function["called(float, int)"] == pytest.approx(0.75, abs=0.01)
    assert shares("modules.bin", "loops", "line")[31] == pytest.approx(0.75, abs=0.01)


def test_nvrtc_triton_and_cublas():
    assert shares("python.bin", "by_nvrtc", "line")[4] > 0.99
    assert shares("python.bin", "by_triton", "line").most_common(1)[0][0] == 21
    assert len(shares("python.bin", "nvjet", "offset")) == 546
    assert summary(FOLDER / "python.bin")["complete"]
