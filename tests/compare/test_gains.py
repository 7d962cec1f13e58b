"""Estimated gains, against programs that are then run again without the cause."""

import json
import random

import pairs
import pytest
from programs import call, execute, loop, save, true_gain_ns
from spec import Writer, launch
from support import BUILD, RECORDED, output_of, report, summary

MS = 10**6
SIMULATOR = BUILD / "tests" / "sim" / "simulate"
TURNS = loop(50, ("launch", 2000), ("sync",), ("work", 1000))


def finding(trace, causes, *options):
    [found] = [each for each in summary(trace, *options)["findings"] if each["cause"] in causes]
    return found


def gain(trace, cause, *options):
    return finding(trace, {cause}, *options)["estimated_gain_ns"]


@pytest.mark.parametrize("problem", pairs.PROBLEMS)
def test_recorded_estimate_is_within_a_fifth_of_the_gain(problem):
    pairs.check_estimate(pairs.FOLDER, problem)


@pytest.mark.parametrize(
    ("broken", "fixed", "cause", "total"),
    [
        ("demo", "demo-fixed", "pageable-copy", "run"),
        ("launches-blocking", "launches-1000", "launch-blocking", "run"),
        ("thirty-first-use", "thirty-prepared", "module-load", "run"),
        ("torch-item", "torch-item-at-end", "sync", "idle"),  # With no rest, its kernels slow down.
    ],
)
def test_whole_programs_gain_what_was_estimated(broken, fixed, cause, total):
    broken, fixed = RECORDED / f"{broken}.bin", RECORDED / f"{fixed}.bin"
    [row] = [each for each in pairs.diff(broken, fixed)["changes"] if each["name"] == total]
    assert gain(broken, cause) == pytest.approx(-row["change_ns"], rel=0.2)


@pytest.mark.parametrize("cause", ["sync", "free", "alloc"])
@pytest.mark.parametrize("seed", range(8))
def test_random_programs_gain_what_was_estimated(tmp_path, seed, cause):
    """The waits that remain, of another cause, give some of the gain back."""
    draw = random.Random(seed)
    planted, other = ("alloc", 2500) if cause == "alloc" else (cause,), ("sync",)
    other = ("free",) if cause == "sync" else other
    steps = [("launch", 10)]
    for _ in range(150):
        steps += loop(draw.randint(1, 6), ("launch", draw.randint(20, 900)))
        steps += [other if draw.random() < 0.2 else planted, ("work", draw.randint(100, 2000))]
    steps.append(("launch", 10))
    trace = save(tmp_path / "t", steps)
    assert gain(trace, cause) == pytest.approx(true_gain_ns(steps, cause), rel=0.02)


def test_a_full_queue_limits_the_lead_that_a_fix_gives(tmp_path):
    """With an endless queue, the host would be far enough ahead to hide its long pause."""
    steps = loop(600, *loop(10, ("launch", 100)), ("sync",), ("work", 300))
    steps += [("work", 400_000), ("launch", 100)]
    trace = save(tmp_path / "t", steps)
    assert gain(trace, "sync") == pytest.approx(true_gain_ns(steps, "sync"), rel=0.15)


def test_gains_add_up_across_quiet_stretches(tmp_path):
    steps = loop(3, *TURNS[:60], *loop(2500, ("launch", 5), ("work", 20)))
    trace = save(tmp_path / "t", steps)
    assert gain(trace, "sync") == pytest.approx(true_gain_ns(steps, "sync"), rel=0.02)


def test_threads_that_take_turns_gain_together(tmp_path):
    """As PyTorch's forward and backward passes do."""
    step = [("launch", 1000), ("thread", 2), ("launch", 1000), ("thread", 1), ("sync",)]
    steps = loop(50, *step, ("work", 1000))
    trace = save(tmp_path / "t", steps)
    assert gain(trace, "sync") == pytest.approx(true_gain_ns(steps, "sync"), rel=0.02)


def test_a_thread_that_launches_nothing_gains_nothing(tmp_path):
    steps = loop(50, ("launch", 500), ("sync",), ("work", 3000))
    events, end = execute(steps)
    watcher = [
        call("cuEventSynchronize", at, at + 900, 10**6 + at, 9) for at in range(0, end, 1000)
    ]
    trace = Writer().events(events + watcher).end().save(tmp_path / "t")
    assert gain(trace, "sync") == pytest.approx(true_gain_ns(steps, "sync"), rel=0.05)


def two_processes(path, second_steps, second_start):
    path.mkdir()
    for pid, steps, start in [(1, TURNS, 0), (2, second_steps, second_start)]:
        gpus = [{"device": 0, "uuid": f"GPU-{pid}"}]
        writer = Writer(pid=pid, gpus=gpus, start_ns=start * 1000)
        writer.events(execute(steps, start + 1000)[0]).end().save(path / f"{pid}.bin")
    return path


def test_a_job_ends_with_its_last_process(tmp_path):
    alone_ns = true_gain_ns(TURNS, "sync")
    beside = two_processes(tmp_path / "beside", loop(140, ("launch", 1000)), 0)
    after = two_processes(tmp_path / "after", TURNS, 200_000)
    assert gain(beside, "sync") == pytest.approx(9.5 * MS, abs=MS)
    assert gain(beside, "sync", "--pid=1") == pytest.approx(alone_ns, rel=0.02)
    assert gain(after, "sync") == pytest.approx(2 * alone_ns, rel=0.02)


def test_start_up_is_no_gain(tmp_path):
    steady = loop(50, ("launch", 100), ("alloc", 900))
    trace = save(tmp_path / "t", [("launch", 100, "first"), ("alloc", 300_000), *steady])
    assert gain(trace, "alloc") == pytest.approx(true_gain_ns(steady, "alloc"), rel=0.05)


def test_summary_calls_it_an_estimate(tmp_path):
    trace = save(tmp_path / "t", TURNS)
    found = finding(trace, {"sync"})
    duration_ns = summary(trace)["duration_ns"]
    assert found["estimated_duration_ns"] == duration_ns - found["estimated_gain_ns"]
    assert found["estimate"] == "with no such syncs, the run would take 101 ms (49.4 ms less)."
    assert f"Estimate: {found['estimate']}" in report(trace)


def test_filters_narrow_the_estimate_or_withhold_it(tmp_path):
    trace = save(tmp_path / "t", TURNS)
    assert gain(trace, "sync", "--to=76ms") == pytest.approx(gain(trace, "sync") / 2, rel=0.05)
    assert gain(trace, "sync", "--kernel=k") is None


def test_work_that_does_not_end_the_run_gains_nothing():
    found = finding(RECORDED / "behind-default-1.bin", {"default-stream"})
    assert found["estimated_gain_ns"] < found["cost_ns"] / 100
    assert "about as long" in found["estimate"]


def test_time_slices_have_no_estimate():
    assert gain(RECORDED / "other-process-long.bin", "other-process") is None


def test_host_code_is_told_from_launch_overhead():
    assert "host code" in finding(RECORDED / "host-3.bin", pairs.HOST_CAUSES)["estimate"]
    assert "graph" in finding(RECORDED / "torch-decode.bin", pairs.HOST_CAUSES)["estimate"]


def test_absurd_times_give_no_absurd_estimate(tmp_path):
    far = 2**61 // 1000 // 4
    events = [each for i in range(4) for each in launch(i + 1, i * far, i * far + 6, i * far + 9)]
    result = summary(Writer().events(events).end().save(tmp_path / "t"))
    [found] = [each for each in result["findings"] if each["cause"] == "host"]
    assert found["estimated_gain_ns"] == pytest.approx(found["cost_ns"])


def test_simulated_decoding_gains_all_but_its_kernels(tmp_path):
    output_of(SIMULATOR, "decode", 20 * 248, tmp_path / "t")
    totals = summary(tmp_path / "t")["totals"]
    expected_ns = totals["idle_ns"] - 1000 * totals["kernels"]
    found = finding(tmp_path / "t", pairs.HOST_CAUSES)
    assert found["estimated_gain_ns"] == pytest.approx(expected_ns, rel=0.02)


@pytest.mark.parametrize("seed", range(1, 21))
def test_no_simulated_program_beats_its_longest_stream(tmp_path, seed):
    lines = output_of(SIMULATOR, "--truth", f"--seed={seed}", "mixed", 600, tmp_path / "t")
    by_stream = {}
    for each in map(json.loads, lines.splitlines()):
        if each["kind"] == "kernel":
            key = each["pid"], each["stream"]
            by_stream[key] = by_stream.get(key, 0) + each["end_ns"] - each["start_ns"]
    gpus = summary(tmp_path / "t")["gpus"]
    span_ns = max(gpu["last_ns"] for gpu in gpus) - min(gpu["first_ns"] for gpu in gpus)
    for found in summary(tmp_path / "t")["findings"]:
        assert 0 <= (found["estimated_gain_ns"] or 0) <= span_ns - max(by_stream.values()), found
