"""KTRACE_SAMPLE against kernels that know where their time goes."""

import time
from collections import Counter
from pathlib import Path

import pytest
import support
from gpu_support import MS, PROGRAMS, SCRIPTS, SECOND, Run, only, preload, program, script

SOURCE = Path(__file__).parent / "sampling" / "sampled.cu"

# A GPU can be sampled for one process at a time.
pytestmark = pytest.mark.serial


def sampled(*arguments):
    return program("sampling/sampled", *arguments)


def sampling(cupti=None, **variables):
    return preload(cupti) | {"KTRACE_SAMPLE": "1"} | variables


def places(run, kernel=None):
    return [row for row in support.view("lines", run.trace) if kernel in (None, row["kernel"])]


def kernels(run):
    return {row["kernel"] for row in places(run)}


def line_of(comment, source=SOURCE):
    lines = source.read_text().splitlines()
    return only([number for number, line in enumerate(lines, 1) if line.endswith(comment)])


def shares(rows, key):
    sums = Counter()
    for row in rows:
        sums[row[key]] += row["share"]
    return sums


def share_of_stall(rows, stall):
    counts = [dict(pair.split("=") for pair in row["stalls"].split()) for row in rows]
    return sum(int(each.get(stall, 0)) for each in counts) / rows[0]["kernel_samples"]


def assert_as_clocked(run, kernel, measured):
    """Returns the points by which the shares are off."""
    cycles = only(run.numbers(kernel))
    clocked = [each / sum(cycles) for each in cycles]
    assert clocked == pytest.approx([0.75, 0.25], abs=0.02)
    assert measured == pytest.approx(clocked, abs=0.05)
    return [round(100 * (a - b), 2) for a, b in zip(measured, clocked, strict=True)]


def assert_loops(run):
    by_line = shares(places(run, "loops"), "line")
    measured = [by_line[line_of(f"/* {each} loop */")] for each in ("long", "short")]
    return assert_as_clocked(run, "loops", measured)


def assert_functions(run):
    by_function = shares(places(run, "functions"), "function")
    measured = [by_function[f"{each}(float, int)"] for each in ("called", "inlined")]
    return assert_as_clocked(run, "functions", measured)


@pytest.fixture(scope="module")
def run(tmp_path_factory, cupti):
    run = Run(tmp_path_factory.mktemp("shares"), sampled("shares"), sampling(cupti)).expect()
    if "sampling needs" in run.stderr:
        pytest.skip(run.stderr)
    run.assert_whole()
    return run


def test_two_loops(run, record_property):
    record_property("points off the kernel's clock", assert_loops(run))


def test_a_called_and_an_inlined_function(run, record_property):
    record_property("points off the kernel's clock", assert_functions(run))


def test_a_pointer_chase_waits_for_memory(run, record_property):
    rows = places(run, "chase")
    record_property("share", round(share_of_stall(rows, "long_scoreboard"), 3))
    assert rows[0]["line"] == line_of("/* chase */")
    assert share_of_stall(rows, "long_scoreboard") > 0.9


def test_an_unbalanced_block_waits_at_its_barrier(run, record_property):
    rows = places(run, "unbalanced")
    record_property("share", round(share_of_stall(rows, "barrier"), 3))
    assert share_of_stall(rows, "barrier") > 0.6


def test_a_graph(tmp_path):
    run = Run(tmp_path, sampled("graph"), sampling()).expect()
    run.assert_whole()
    assert_loops(run)


def test_modules_that_come_and_go_with_and_without_lines(tmp_path):
    folder = PROGRAMS / "sampling"
    modules = [folder / "with-lines.fatbin", "loops", folder / "without-lines.fatbin", "functions"]
    run = Run(tmp_path, sampled("modules", *modules), sampling()).expect()
    run.assert_whole()
    assert places(run, "loops")[0]["line"] == line_of("/* long loop */")
    plain = places(run, "functions")
    assert all(row["line"] is None and row["offset"] is not None for row in plain)
    assert shares(plain, "function")["called(float, int)"] == pytest.approx(0.75, abs=0.05)
    assert "-lineinfo" in support.output_of(support.REPORT, "--view", "lines", run.trace)


def test_a_device_reset(tmp_path):
    run = Run(tmp_path, sampled("reset"), sampling()).expect()
    run.assert_whole()
    assert_loops(run)
    assert_functions(run)


def test_a_second_context_is_only_traced(tmp_path):
    run = Run(tmp_path, sampled("contexts"), sampling()).expect()
    assert run.kernel_counts() == {"loops": 50, "functions": 50, "unbalanced": 100}
    assert kernels(run) == {"loops", "unbalanced"}
    assert only(run.summary()["losses"])["kind"] == "not-sampled"


def test_a_second_process_is_only_traced_and_a_kill_keeps_samples(tmp_path):
    with Run(tmp_path / "first", sampled("busy", 10_000, 10_000), sampling()) as first:
        first.await_told("launched_ns")
        second = Run(tmp_path / "second", sampled("streams"), sampling()).expect()
        time.sleep(0.3)
    assert second.kernel_counts() == {"spin": 2}
    assert "only one context at a time" in second.stderr
    assert kernels(first) == {"spin"}


def test_windows(tmp_path):
    run = Run(tmp_path, sampled("windows"), sampling(KTRACE_CAPTURE="cuda-profiler")).expect()
    assert run.summary()["losses"] == []
    assert kernels(run) == {"loops", "functions"}
    assert places(run, "loops")[0]["line"] == line_of("/* long loop */")


def test_windows_open_while_threads_launch(tmp_path, cupti, record_property):
    windows = sampling(cupti, KTRACE_CAPTURE="cuda-profiler")
    run = Run(tmp_path, sampled("busy-windows", 3), windows).expect(patience_s=20)
    record_property("ms to open", [ns // MS for [ns] in run.numbers("opening_ns")])
    assert "warning" not in run.stderr
    assert len(run.events("kernel", name="loops")) == 3 * 50
    assert kernels(run) == {"loops", "spin"}


def test_torch_profiler_takes_over(tmp_path):
    run = Run(tmp_path, script("torch_steps.py", "profiled_later", 40), sampling()).expect()
    assert run.number("profiled") >= 40 == run.kernels_by_pid("erf_kernel").total()
    assert only(run.summary()["losses"])["kind"] == "stepped-aside"


def test_a_duration_ends_in_a_busy_program(tmp_path):
    window = sampling(KTRACE_DURATION="1.3s")
    run = Run(tmp_path, sampled("steady", 4500, 10_000), window).expect()
    assert run.summary()["losses"] == []
    assert places(run, "loops")[0]["line"] == line_of("/* long loop */")


def test_an_exit_does_not_wait_for_a_kernel(tmp_path):
    run = Run(tmp_path, sampled("busy", 10_000, 300), sampling()).expect()
    assert time.monotonic_ns() - run.number("exit_ns") < 2 * SECOND
    assert kernels(run) == {"spin"}


def test_kernels_of_two_streams_still_overlap(tmp_path):
    run = Run(tmp_path, sampled("streams"), sampling()).expect()
    first, second = run.events("kernel")
    assert first["end_ns"] - second["start_ns"] > 90 * MS
    assert kernels(run) == {"spin"}


def test_a_gpu_bound_job_slows_by_under_5_percent(tmp_path, record_property):
    job = sampled("steady", 1200, 10_000)
    plain = Run(tmp_path / "plain", job).expect()
    run = Run(tmp_path / "sampled", job, sampling()).expect()
    run.assert_whole()
    slowdown = run.number("elapsed_ns") / plain.number("elapsed_ns") - 1
    record_property("percent", round(100 * slowdown, 2))
    assert kernels(run) == {"loops"}
    assert slowdown < 0.05


def test_nvrtc_triton_and_pytorch(tmp_path):
    run = Run(tmp_path, script("sampled.py", needs="cupy"), sampling()).expect()
    run.assert_whole()
    assert places(run, "by_nvrtc")[0]["line"] == 4
    hottest = places(run, "by_triton")[0]
    assert hottest["line"] == line_of("# in triton", SCRIPTS / "sampled.py")
    assert hottest["source"].endswith("# in triton")
    assert any("SoftMax" in kernel for kernel in kernels(run))


@pytest.mark.long
def test_a_minute_of_training_takes_under_20_mb(tmp_path, record_property):
    run = Run(tmp_path, script("sampled_training.py", 60), sampling()).expect()
    record_property("MB", round(run.trace.stat().st_size / 1e6, 2))
    record_property("places", len(places(run)))
    run.assert_whole()
    assert run.trace.stat().st_size < 20e6
