"""Times, sizes and memory, which mean something only while the GPU is otherwise idle."""

import os

import pytest
import support
from gpu_support import MS, PROGRAMS, US, Run, duration, only, preload, program, script

MB = 1_000_000
FLOOR = {"CUDA_INJECTION64_PATH": str(PROGRAMS / "libfloor.so")}

pytestmark = pytest.mark.serial


@pytest.fixture(scope="module")
def timing(tmp_path_factory, cupti):
    return Run(tmp_path_factory.mktemp("timing"), program("timing"), preload(cupti)).expect()


def test_a_spin_of_10_ms(timing, record_property):
    reported = [duration(kernel) for kernel in timing.events("kernel", name="spin")]
    own = [end - start for start, end in timing.numbers("spin")]
    errors = [theirs - ours for theirs, ours in zip(reported, own, strict=True)]
    record_property("ns beyond the kernel's own reading", f"{min(errors)} to {max(errors)}")
    assert reported == pytest.approx([10 * MS] * 10, rel=0.01)
    assert reported == pytest.approx(own, abs=5 * US)


def test_a_kernel_behind_a_full_gpu_shows_its_late_start(timing, record_property):
    filler_start, _ = only(timing.numbers("filler"))
    late_start, _ = only(timing.numbers("latecomer"))
    rows = {row["name"]: row for row in support.view("launches", timing.trace)}
    filler, late = rows["filler"], rows["latecomer"]
    reported = late["gpu_start_ns"] - filler["gpu_start_ns"]
    record_property("ns off the kernels' own reading", reported - (late_start - filler_start))
    assert late["stream"] != filler["stream"]
    assert late["delay_ns"] > 45 * MS > 1 * MS > late["api_end_ns"] - late["api_start_ns"]
    assert reported == pytest.approx(late_start - filler_start, abs=10 * US)


def test_decoding_takes_at_most_10_bytes_a_kernel(tmp_path, record_property):
    run = Run(tmp_path, script("decode.py", 300), preload()).expect()
    run.assert_whole()
    size = run.trace.stat().st_size / run.summary()["totals"]["kernels"]
    record_property("bytes a kernel", round(size, 2))
    assert size <= 10


def test_the_tracer_adds_under_32_mb_to_the_floor(tmp_path, record_property):
    loop = program("load", "loop", 100)
    floor = Run(tmp_path / "floor", loop, FLOOR)
    assert floor.expect().number("floor_bytes") > 0
    traced = Run(tmp_path / "ktrace", loop, preload()).expect()
    added = traced.number("peak_bytes") - floor.number("peak_bytes")
    record_property("MB beyond the floor", round(added / MB, 1))
    assert added < 32 * MB


def test_the_tracer_leaks_nothing_beyond_the_floor(tmp_path, record_property):
    """CUPTI 13.0 itself keeps 32 bytes of each launch by a thread that has launched a graph."""
    launches, noise_bytes = 300_000, 12

    def bytes_kept(name, environment):
        command = program("load", "after-graph", launches)
        run = Run(tmp_path / name, command, environment).expect(patience_s=30)
        warm, plain, last = (size for size, _ in run.numbers("resident_bytes"))
        kept = (plain - warm) // launches, (last - plain) // launches
        record_property(f"{name}, bytes kept a launch before and after a graph", kept)
        return kept

    _, floor_after = bytes_kept("floor", FLOOR)
    before, after = bytes_kept("ktrace", preload())
    assert before < noise_bytes
    assert after < max(floor_after, 0) + noise_bytes


def test_nothing_is_lost_when_the_tracer_shares_the_programs_cpu(tmp_path, cupti):
    """Each flush then stops the program somewhere, mostly within a launch."""
    batches = 500
    one_cpu = ["taskset", "--cpu-list", max(os.sched_getaffinity(0))]
    run = Run(tmp_path, [*one_cpu, *program("load", "loop", batches)], preload(cupti)).expect()
    summary = run.summary()
    assert summary["losses"] == [] and summary["totals"]["matched"] == batches * 1000


def check_flood(folder, cupti, kernels, record_property):
    run = Run(folder, program("load", "flood", kernels), preload(cupti)).expect(patience_s=600)
    samples = sorted(run.numbers("resident_bytes"), key=lambda sample: sample[1])
    sizes, times = zip(*samples, strict=True)
    growth = max(sizes[50:]) - max(sizes[:50])
    summary = run.summary()
    record_property("seconds of launching", round((times[-1] - times[0]) / 1e9, 1))
    record_property("MB at 10%, 50% and the end", [sizes[at] // MB for at in (9, 49, 99)])
    record_property("bytes a kernel", round(run.trace.stat().st_size / kernels, 2))
    # CUPTI gives one graph node in a few million a false start. It is counted all the same.
    assert [each for each in summary["losses"] if each["kind"] != "false-start"] == []
    false_starts = sum(each["count"] for each in summary["losses"])
    record_property("false starts", false_starts)
    assert false_starts <= 1 + kernels // 1_000_000
    assert summary["totals"]["kernels"] == summary["totals"]["matched"] == kernels
    assert growth < 8 * MB


def test_2_million_kernels_from_4_threads(tmp_path, cupti, record_property):
    check_flood(tmp_path, cupti, 2_000_000, record_property)


@pytest.mark.long
def test_100_million_kernels_from_4_threads(tmp_path, record_property):
    check_flood(tmp_path, None, 100_000_000, record_property)
