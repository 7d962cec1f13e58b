"""KTRACE_SAMPLE, with the real tracer against the stand-in CUPTI and a real cubin."""

import ctypes
import glob
import os
import random
import signal
from collections import Counter
from pathlib import Path

import pytest
import standin
import support
from standin import PROFILER, Trace, await_trace, only, the_warning

CUBIN = Path(__file__).parent / "inlining.cubin"
SYMBOLS = {"first": 18, "second": 17}
READY = f"init module={CUBIN} launch=1 sync"


def samples(count, kernel="first", offset=0, reason="wait", instructions=1):
    return f"samples={kernel},{SYMBOLS.get(kernel, 0)},{offset},{reason},{count},{instructions}"


def run(steps, status=0, **variables):
    return standin.run(steps, status, KTRACE_SAMPLE=1, **variables)


def places():
    return support.view("lines", "trace.bin")


def by_kernel():
    return {row["kernel"]: row["kernel_samples"] for row in places()}


def test_nothing_is_sampled_unless_asked():
    trace = standin.trace_of(f"{READY} {samples(5)}")
    trace.assert_whole(1)
    assert trace.events("samples") == []


def test_the_command_asks():
    command = [support.BUILD / "tools" / "ktrace", "run", "--sample", "--", standin.APP]
    steps = f"{READY} {samples(5)}".split()
    result = standin.finish(
        standin.spawn(command + steps, {"LD_PRELOAD": " ".join(standin.SANITIZERS)})
    )
    assert by_kernel() == {"first": 5} and "--view lines" in result.stderr


def test_instructions_are_charged_to_their_function_and_line():
    run(f"{READY} {samples(1, instructions=184)} {samples(1, 'second', instructions=128)}")
    Trace().assert_whole(1)
    found = Counter()
    for row in places():
        assert row["file"] == (row["line"] and "/src/inlining.cu")
        assert (row["line"] is None) != (row["offset"] is None)
        found[row["kernel"], row["function"], row["line"]] += row["samples"]
    assert found == {
        ("first", "leaf(float)", 7): 32,
        ("first", "middle(float, int)", 12): 28,
        ("first", "far(float)", 19): 16,
        ("first", "first", 22): 1,
        ("first", "first", 24): 9,
        ("first", "first", 25): 1,
        ("first", "__cuda_sm3x_div_rn_noftz_f32_slowpath", None): 97,
        ("second", "far(float)", 19): 15,
        ("second", "second", 27): 1,
        ("second", "second", 29): 9,
        ("second", "second", 30): 1,
        ("second", "__cuda_sm3x_div_rn_noftz_f32_slowpath", None): 102,
    }


class Correlation(ctypes.Structure):
    _fields_ = [
        ("size", ctypes.c_size_t),
        ("cubin", ctypes.c_char_p),
        ("function", ctypes.c_char_p),
        ("cubin_size", ctypes.c_size_t),
        ("line", ctypes.c_uint32),
        ("offset", ctypes.c_uint64),
        ("texts", ctypes.c_void_p * 2),
    ]


def test_lines_are_those_that_cupti_gives():
    found = glob.glob("/usr/local/cuda/lib64/libcupti.so.1?") or pytest.skip("needs CUPTI")
    if standin.SANITIZERS:
        pytest.skip("one build is enough")
    cupti, image, expected = ctypes.CDLL(found[0]), CUBIN.read_bytes(), Counter()
    offsets = range(0, 0x570, 16)  # Where the compiler's own routine starts.
    for offset in offsets:
        asked = Correlation(ctypes.sizeof(Correlation), image, b"first", len(image), 0, offset)
        assert cupti.cuptiGetSassToSourceCorrelation(ctypes.byref(asked)) == 0
        expected[asked.line] += 1 + offset**2
    run(f"{READY} " + " ".join(samples(1 + each**2, offset=each) for each in offsets))
    assert {row["line"]: row["samples"] for row in places()} == expected


def test_each_sample_has_one_reason():
    reasons = {"barrier": 30, "long_scoreboard": 20, "wait": 10, "of_a_later_gpu": 5}
    run(f"{READY} " + " ".join(samples(count, reason=each) for each, count in reasons.items()))
    row = only(places())
    assert row["samples"] == 65 and row["stall"] == "barrier"
    assert row["stalls"] == "barrier=30 long_scoreboard=20 wait=10 other=5"


def test_a_module_that_is_unloaded_at_once_keeps_its_lines():
    run(f"{READY} {samples(3)} unload")
    assert only(places())["line"] == 22


def test_an_unknown_module_gives_offsets_and_says_why():
    run(f"init launch=1 {samples(3, offset=32)}")
    assert (only(places())["offset"], only(Trace().losses("no-lines"))["count"]) == (32, 3)


def test_damaged_cubins_lose_no_samples():
    draw, image, steps = random.Random(6), CUBIN.read_bytes(), "init launch=1"
    lines = image.index(b"/src") - 24
    regions = [(0, 64), (lines, lines + 400), (64, 3000), (len(image) - 2000, len(image))]
    for number in range(400):
        damaged = bytearray(image)
        for _ in range(draw.randrange(1, 12)):
            damaged[draw.randrange(*regions[number % 4])] = draw.choice(
                [0, 255, draw.randrange(256)]
            )
        Path(str(number)).write_bytes(damaged[: draw.choice([None] * 9 + [draw.randrange(14000)])])
        steps += f" module={number} {samples(1, instructions=184)} unload"
    run(steps)
    assert by_kernel() == {"first": 400 * 184}


def test_dropped_and_unnamed_samples_are_counted():
    run(f"{READY} {samples(60)} {samples(7, 'dropped')} {samples(40, 'unnamed')}")
    loss = only(Trace().summary["losses"])
    assert (loss["kind"], loss["what"], loss["count"]) == ("dropped", "samples", 7)
    assert by_kernel() == {"first": 60}
    assert "40% of the samples" in support.run(support.REPORT, "--view=lines", "trace.bin").stderr


def test_an_overflow_is_a_loss_and_sampling_goes_on():
    result = run(f"{READY} fail-sampling=8 {samples(4)}")
    assert "overflowed" in the_warning(result) and by_kernel() == {"first": 4}
    assert only(Trace().losses("dropped"))["what"] == "samples"


@pytest.mark.parametrize(
    ("steps", "variables", "advice"),
    [
        ("", {"STANDIN_SAMPLING_REFUSAL": 35}, "NVreg_RestrictProfilingToAdminUsers=0"),
        ("", {"STANDIN_SAMPLING_REFUSAL": 999}, "would not start sampling"),
        ("", {"STANDIN_CUPTI_VERSION": 24}, "12.8 Update 1"),
        ("fail-sampling=999", {}, "stopped early"),
    ],
)
def test_tracing_goes_on_without_sampling(steps, variables, advice):
    result = run(f"{READY} {steps} {samples(4)} launch=9 sync", **variables)
    assert advice in the_warning(result) and advice in only(Trace().summary["losses"])["why"]
    assert Trace().kernels() == {"work": 10} and places() == []


def test_counters_that_another_tool_has_end_the_recording_and_not_the_program():
    result = run(f"{READY} sleep=300 launch=1 sync say=done", STANDIN_SAMPLING_REFUSAL=26)
    assert "dcgmi profile --pause" in the_warning(result) and result.stdout == "done\n"
    assert "counters" in only(Trace().summary["losses"])["why"]


def test_standby_is_refused():
    assert "KTRACE_CAPTURE" in the_warning(run(READY, KTRACE_STANDBY=1))


def test_modules_from_before_a_delays_end_have_their_lines():
    process = standin.start_and_hold(
        READY, f"launch=1 sync {samples(4)}", KTRACE_SAMPLE=1, KTRACE_DELAY="1s"
    )
    await_trace(lambda trace: trace.dump["processes"])
    standin.finish(process)
    assert (only(places())["samples"], only(places())["line"]) == (4, 22)


def test_a_second_context_on_the_gpu_is_only_traced():
    result = run(f"{READY} context=2 launch=2 sync {samples(4)}")
    assert "only one context" in the_warning(result)
    assert Trace().kernels() == {"work": 3} and by_kernel() == {"first": 4}


def test_processes_take_turns_with_a_gpu():
    gpu = {"STANDIN_GPU": os.getpid()}
    shared = {"KTRACE_SAMPLE": 1, "KTRACE_OUTPUT": "%p.bin", **gpu}
    idle = standin.start_and_hold("init stream sync", **shared)
    first = standin.start_and_hold(READY, **shared)
    assert "only one context" in the_warning(run(f"{READY} {samples(4)}", **gpu))
    assert "warning" not in standin.finish(first).stderr + standin.finish(idle).stderr
    run(f"{READY} {samples(4)}", **gpu)
    assert by_kernel() == {"first": 4}


def test_a_reset_ends_one_context_and_starts_the_next():
    run(f"{READY} {samples(1)} reset {samples(10)} launch=1 sync {samples(100)}")
    Trace().assert_whole(2)
    assert by_kernel() == {"first": 101}


def test_a_capture_is_left_in_peace():
    run(f"init module={CUBIN} stream capture launch=2 end replay=1 sync {samples(4)}")
    assert by_kernel() == {"first": 4}


@pytest.mark.parametrize("ending", ["fork exit=0 end", "_exit=0", "exec=/bin/true", "hung"])
def test_endings_keep_each_sample_once(ending):
    # In a forked child, what only the parent's threads point to looks leaked.
    run(f"{READY} {samples(4)} {ending}", LSAN_OPTIONS="detect_leaks=0")
    assert by_kernel() == {"first": 4}


@pytest.mark.parametrize("ending", ["exit=0", "exec=/bin/true", "window=close"])
def test_endings_wait_for_a_slow_collector(ending):
    steps = f"{READY} window=open launch=1 sync {samples(4)} {ending}"
    run(steps, KTRACE_CAPTURE="cuda-profiler", STANDIN_SAMPLING_DELAY_MS=100)
    assert by_kernel() == {"first": 4} and Trace().summary["losses"] == []


def test_a_slow_collector_brings_no_earlier_samples_into_a_window():
    window = f"window=open launch=1 sync {samples(4)} window=close"
    steps = f"{READY} {window} {samples(1000)} {window}"
    run(steps, KTRACE_CAPTURE="cuda-profiler", STANDIN_SAMPLING_DELAY_MS=100)
    assert by_kernel() == {"first": 8}


def test_samples_that_cupti_holds_back_at_the_end_are_a_loss():
    result = run(f"{READY} {samples(4)}", STANDIN_SAMPLING_DELAY_MS=60_000)
    assert "1 kernel, 1 loss" in result.stderr and "warning" not in result.stderr
    assert only(Trace().losses("dropped"))["what"] == "samples"


def test_a_kill_keeps_the_samples_so_far():
    process = standin.start_and_hold(f"{READY} hung {samples(4)}", KTRACE_SAMPLE=1)
    await_trace(lambda trace: trace.events("samples"))
    process.kill()
    standin.finish(process, -signal.SIGKILL)
    assert by_kernel() == {"first": 4}


def test_only_windows_are_sampled():
    outside = f"launch=1 sync {samples(1000)}"
    windows = [f"window=open launch=1 sync {samples(count)} window=close" for count in (1, 10)]
    run(f"{READY} {outside} {windows[0]} {outside} {windows[1]}", KTRACE_CAPTURE="cuda-profiler")
    assert Trace().summary["losses"] == []
    assert (only(places())["samples"], only(places())["line"]) == (11, 22)


def test_a_duration_ends_while_a_thread_launches():
    before, after = f"{READY} {samples(4)} background=racer", f"launch=1 sync {samples(1000)}"
    process = standin.start_and_hold(before, after, KTRACE_SAMPLE=1, KTRACE_DURATION="0.5")
    await_trace(lambda trace: trace.process.get("ending") == "window")
    standin.finish(process)
    assert by_kernel() == {"first": 4}


def test_windows_open_while_a_thread_launches():
    window = f"window=open launch=1 stream-sync {samples(4)} window=close"
    run(f"{READY} background=racer {window} {window} {window}", KTRACE_CAPTURE="cuda-profiler")
    assert Trace().summary["losses"] == [] and by_kernel() == {"first": 12}


def test_stepping_aside_keeps_the_samples():
    result = run(f"{READY} {samples(4)} profiler={PROFILER},subscribe launch=7 sync profile")
    assert result.stdout == "profiled 7\n" and by_kernel() == {"first": 4}


def test_stepping_aside_while_a_thread_launches():
    result = run(f"{READY} {samples(4)} background=racer profiler={PROFILER},subscribe say=done")
    assert result.stdout == "done\n" and by_kernel() == {"first": 4}


def test_many_places_are_written_a_few_at_a_time_and_the_largest_first():
    steps = f"{READY} {samples(1, offset=4096, instructions=100_000)} {samples(500, 'second')}"
    process = standin.start_and_hold(steps, KTRACE_SAMPLE=1)
    events = await_trace(lambda trace: trace.events("samples", name="second")).events("samples")
    written_ns = only([event["start_ns"] for event in events if event["name"] == "second"])
    assert sum(event["start_ns"] == written_ns for event in events) == 8192
    assert sum(event["start_ns"] <= written_ns for event in events) < 100_000
    standin.finish(process)
    rows = support.csv_view("lines", "trace.bin")
    assert Counter(row["samples"] for row in rows) == {"1": 100_000, "500": 1}
    assert Path("trace.bin").stat().st_size < 4 * 100_000
