"""The waves view and its findings. tests/gpu/test_gpu_waves.py holds them to the hardware."""

import random

import pytest
from spec import Writer, launch
from support import report, summary, view

H100 = {
    **{"device": 0, "compute_major": 9, "sm_count": 132, "threads_per_sm": 2048},
    **{"blocks_per_sm": 32, "registers_per_sm": 65536, "shared_bytes_per_sm": 233472},
}
WAVE = 2 * 132  # Of blocks with 1,024 threads.
PREFERS_CACHE = 4


def shape(blocks, threads=1024, registers=16, **more):
    sizes = {f"{part}_{axis}": 1 for part in ("grid", "block") for axis in "yz"}
    return {**sizes, "grid_x": blocks, "block_x": threads, "registers": registers, **more}


def save(path, *kernels):
    """Each kernel is its start and end in microseconds, and its fields."""
    events = [
        event
        for index, (start, end, fields) in enumerate(kernels)
        for event in launch(index + 1, 5 * index, start + 1000, end + 1000, **fields)
    ]
    return Writer(gpus=[H100]).events(events).end().save(path / "trace.bin")


def costs(*arguments):
    findings = summary(*arguments)["findings"]
    return {each["cause"]: each["cost_ns"] for each in findings if not each["harmless"]}


@pytest.mark.parametrize(
    ("fields", "blocks_per_sm", "limit", "occupancy"),
    [
        (shape(1, 256), 8, "threads", 1),
        (shape(1, 32), 32, "blocks", 0.5),
        (shape(1, 256, 128), 2, "registers", 0.25),
        (shape(1, 128, dynamic_shared_bytes=48 << 10), 4, "shared-memory", 0.25),
        (shape(1, 64, blocks_per_sm=4), 4, "barriers", 0.125),
        (shape(1, 64, blocks_per_sm=8, flags=PREFERS_CACHE), 8, "shared-memory", 0.25),
        (shape(1, 256, blocks_per_sm=8), 8, "threads", 1),
    ],
)
def test_what_limits_the_blocks_on_an_sm(tmp_path, fields, blocks_per_sm, limit, occupancy):
    [row] = view("waves", save(tmp_path, (0, 10, fields)))
    assert (row["blocks_per_sm"], row["limit"]) == (blocks_per_sm, limit)
    assert row["occupancy"] == occupancy
    assert row["confirmed_by_driver"] == ("blocks_per_sm" in fields)


def test_a_row_for_each_shape_with_its_waves(tmp_path):
    large, small = shape(3 * WAVE + 66), shape(WAVE)
    trace = save(tmp_path, (0, 300, large), (300, 310, small), (310, 810, large), (810, 811, {}))
    keys = ["count", "run_mean_ns", "waves", "wave_ns", "last_wave_fill"]
    assert [[row[key] for key in keys] for row in view("waves", trace)] == [
        [2, 400_000, 4, 100_000, 0.25],
        [1, 10_000, 1, 10_000, 1],
        [1, 1_000, None, None, None],
    ]


def test_a_small_grid_costs_its_unused_sms(tmp_path):
    trace = save(tmp_path, (0, 4000, shape(33)), (4000, 8000, shape(33)))
    assert costs(trace) == {"small-grid": 6_000_000}
    assert "had 33 blocks for 132 SMs" in " ".join(report(trace).split())


def test_a_last_wave_costs_its_empty_part(tmp_path):
    trace = save(tmp_path, (0, 8000, shape(WAVE + 66)))
    assert costs(trace) == {"last-wave": 3_000_000}
    assert "2 waves, and the last is 25% full" in " ".join(report(trace).split())


@pytest.mark.parametrize(
    "kernels",
    [
        [(0, 8000, shape(WAVE))],
        [(0, 8000, shape(2 * WAVE - 100))],
        [(0, 8000, shape(50 * WAVE + 1))],
        [(0, 8000, shape(1, 1))],
        [(0, 8000, shape(8, name="ncclDevKernel_AllReduce")), (8000, 20000, shape(WAVE))],
        [(0, 8000, shape(8)), (8000, 200_000, shape(WAVE))],
        [(40 * i, 40 * i + 40, shape(8)) for i in range(100)],
        [(0, 8000, shape(8)), (10, 7990, shape(WAVE - 8, name="other", stream=8))],
        [(0, 7990, shape(WAVE - 8, name="other", stream=8)), (10, 8000, shape(8))],
    ],
    ids="full most-of-a-wave many-waves spin nccl rare brief company-joins joins-company".split(),  # noqa: SIM905
)
def test_no_alarm_where_no_real_time_is_lost(tmp_path, kernels):
    trace = save(tmp_path, *kernels)
    assert costs(trace) == costs("--stream", 7, trace) == {}


@pytest.mark.parametrize("seed", range(10))
def test_a_small_grid_is_charged_for_exactly_its_time_alone(tmp_path, seed):
    dice = random.Random(seed)
    spans = [(start := dice.randrange(400), start + dice.randrange(1, 20)) for _ in range(25)]
    kernels = [(1000 * a, 1000 * b, shape(33, stream=10 + i)) for i, (a, b) in enumerate(spans)]
    alone_ms = sum(sum(a <= ms < b for a, b in spans) == 1 for ms in range(420))
    assert costs(save(tmp_path, *kernels))["small-grid"] == alone_ms * 750_000
