"""Blocks per SM against the driver's own count, and waves against the kernels' own clocks."""

from collections import Counter

import pytest
import support
from gpu_support import Run, only, preload, program


def test_blocks_per_sm_equal_the_drivers(tmp_path, cupti, record_property):
    run = Run(tmp_path, program("waves", "shapes", 660), preload(cupti)).expect()
    rows = support.view("waves", run.trace)
    limits = Counter(row["limit"] for row in rows)
    record_property("limits", dict(limits))
    assert {row["blocks"]: row["blocks_per_sm"] for row in rows} == dict(run.numbers("shape"))
    assert all(row["confirmed_by_driver"] for row in rows)
    assert set(limits) == {"threads", "registers", "shared-memory", "blocks", "barriers"}
    short_of_barriers = {row["name"] for row in rows if row["limit"] == "barriers"}
    assert {name.split(", ")[2].split(">")[0] for name in short_of_barriers} == {"5", "9", "16"}


@pytest.mark.serial
def test_waves_explain_why_a_reduction_takes_longer_than_its_threads(tmp_path, record_property):
    run = Run(tmp_path, program("waves", "reduction", 100_000_000), preload()).expect()
    row, thread_ns = only(support.view("waves", run.trace)), run.number("thread_ns")
    record_property(
        "ns", f"thread {thread_ns}, {row['waves']} waves of {row['wave_ns']}, {row['run_mean_ns']}"
    )
    assert row["run_mean_ns"] > 100 * thread_ns
    assert row["wave_ns"] == pytest.approx(thread_ns, rel=0.25)


@pytest.mark.serial
def test_findings_on_vacant_sms_foretell_the_gain(tmp_path, record_property):
    def measure(percent):
        run = Run(tmp_path / str(percent), program("waves", "fill", percent), preload()).expect()
        summary = run.summary()
        costs = {each["cause"]: each["cost_ns"] for each in summary["findings"]}
        return summary["totals"]["kernel_ns"], costs

    full_ns, costs = measure(100)
    assert not {"small-grid", "last-wave"} & set(costs)
    tail_ns, costs = measure(110)
    record_property("last wave: cost, gain", (costs["last-wave"], tail_ns - full_ns))
    assert costs["last-wave"] == pytest.approx(tail_ns - full_ns, rel=0.1)
    small_ns, costs = measure(10)
    assert 0.7 * small_ns < costs["small-grid"] < small_ns - full_ns
