"""NVTX's ranges, marks and names, from a program that uses NVTX's own headers."""

import re
from collections import Counter

import pytest
import standin
import support
from standin import PROFILER, Trace, await_trace, files, finish, only, spawn

PROGRAM = support.BUILD / "tests" / "annotate" / "remarks"
UNNESTED = 2
WINDOWS = {"KTRACE_CAPTURE": "cuda-profiler"}
NO_TOOL = "push -2\npop -2\n"
MAX_DEPTH, MAX_OPEN, MAX_EARLY = 1024, 8192, 4096

pytestmark = pytest.mark.skipif(not PROGRAM.exists(), reason="needs NVTX's headers")


def start(steps, **variables):
    return spawn([PROGRAM, *steps.split()], {"NVTX_INJECTION64_PATH": None} | variables)


def run(steps, **variables):
    return finish(start(steps, **variables))


def trace_of(steps, **variables):
    run(steps, **variables)
    return Trace()


def names(events):
    return [event.get("name") for event in events]


def numbered(*numbers):
    return [f"step {number}" for number in numbers]


def still_open(trace):
    events = trace.dump["events"]
    return [event for event in events if event["kind"] == "range" and "end_ns" not in event]


def status(result, field):
    return [int(value) for value in re.findall(rf"{field}:\s+(\d+)", result.stdout)]


def test_ranges_nest_around_their_calls():
    result = run("init push=1 push=2 work pop pop pop")
    assert result.stdout == "push 0\npush 1\npop 1\npop 0\npop -1\n"
    trace = Trace()
    outer, inner = trace.events("range")
    launch, sync = trace.events("call")
    assert names([outer, inner]) == numbered(1, 2) and outer["tid"] == launch["tid"]
    times = [each["start_ns"] for each in (outer, inner, launch)]
    times += [each["end_ns"] for each in (sync, inner, outer)]
    assert times == sorted(times)
    trace.assert_whole(1)


@pytest.mark.parametrize("steps", ["init work forms", "init forms work", "forms init work"])
def test_every_form_of_a_name(steps):
    trace = trace_of(steps)
    assert names(trace.events("mark")) == ["mark A", "mark W é訓𠮷", "mark Ex"]
    assert all(mark["start_ns"] == mark["end_ns"] >= 0 for mark in trace.events("mark"))
    assert names(trace.events("range", flags=UNNESTED)) == ["start A", "start W", "registered A"]
    pushed = [each for each in trace.events("range") if "flags" not in each]
    assert names(pushed) == ['</script><b>"=1+1', "push W", "registered W"]
    trace.assert_whole(1)


def test_each_domain_has_its_own_stack():
    trace = trace_of("init work domains")
    ranges = sorted(trace.events("range"), key=lambda each: each["end_ns"])
    assert [(each["name"], each.get("detail")) for each in ranges + trace.events("mark")] == [
        ("plain", None),
        ("inner", "net"),
        ("outer", "net"),
        ("read", "disk"),
        ("seek", "disk"),
    ]


def test_mistakes_do_no_harm():
    trace = trace_of("init work mistakes")
    assert names(trace.events("range")) == ["once", "kept"]
    assert names(trace.events("mark")) == [None] * 4 + ["訓" * 149]


def test_a_range_ends_on_another_thread_or_with_its_thread():
    trace = trace_of("init work hand_over")
    shared, left_open = trace.events("range")
    assert (shared["name"], shared["tid"]) == ("shared", trace.process["pid"])
    assert only(trace.events("label", name="helper"))["tid"] == left_open["tid"] != shared["tid"]


def test_a_range_around_all_of_main_keeps_its_start():
    trace = trace_of("push=1 init work pop")
    assert only(trace.events("range"))["start_ns"] == 0 < trace.process["start_ns"]


def test_open_ranges_are_declared_at_the_end():
    trace = trace_of("push=1 init work start=2 push=3 pop")
    assert names(still_open(trace)) == numbered(1, 2)
    assert names(trace.events("range")) == numbered(3)
    trace.assert_whole(1)


def test_a_running_trace_tells_an_open_range_from_the_last_of_its_name():
    process = start("init work push=1 hold pop push=1 hold")
    first = only(still_open(await_trace(still_open)))
    print(file=process.stdin, flush=True)
    trace = await_trace(
        lambda trace: trace.events("range") and still_open(trace) not in ([], [first])
    )
    assert only(trace.events("range"))["start_ns"] == first["start_ns"]


def test_threads_lose_nothing():
    trace = trace_of("init work threads=10000")
    assert Counter(names(trace.events("range"))) == dict.fromkeys(numbered(*range(10000)), 4)
    trace.assert_whole(1)


@standin.unsanitized
def test_memory_stays_flat_under_ever_new_names():
    result = run("init work steps=300000 status steps=1000000 status")
    first, second = status(result, "VmRSS")
    assert second - first < 10 * 1024  # How far the worker falls behind is chance.


def test_a_backward_thread_works_in_its_callers_range():
    trace = trace_of("init work push=1 backward pop")
    assert names(trace.events("label")) == ["pt_autograd_0"]
    assert only(support.view("ranges", "trace.bin"))["kernels"] == 1


def test_registered_names_are_bounded():
    trace = trace_of("init work registered_steps=600000")
    assert names(trace.events("mark")) == ["step 0", "(too many registered names)"]


@pytest.mark.parametrize(
    ("steps", "kept"),
    [
        (f"init work nest={MAX_DEPTH + 7}", MAX_DEPTH),
        (f"init work overlap={MAX_OPEN + 7}", MAX_OPEN),
        (f"steps={MAX_EARLY + 7} init work", MAX_EARLY),
    ],
)
def test_what_passes_a_limit_is_counted(steps, kept):
    trace = trace_of(f"{steps} steps=1")
    assert names(trace.events("range")) == numbered(*range(kept), 0)
    loss = only(trace.losses("dropped"))
    assert (loss["what"], loss["count"]) == ("ranges", 7)


def test_a_name_stays_with_its_stream_and_not_with_the_handle():
    named = "new_stream name_stream work new_stream work new_stream work name_stream=1 work"
    trace = trace_of(f"name_thread init {named}")
    labels = {label.get("stream"): label["name"] for label in trace.events("label")}
    found = [labels.get(kernel["stream"]) for kernel in trace.events("kernel")]
    assert found == ["by driver", None, "by runtime", "by runtime"]
    assert only(trace.events("label", name="main"))["tid"] == trace.process["pid"]


def test_windows_get_only_their_own_part_but_all_names():
    before = "name_thread steps=5000 init new_stream name_stream push=1 steps=9"
    trace = trace_of(
        f"{before} window=1 work push=2 pop window=0 steps=9 window=1 work pop push=3 window=0 pop",
        **WINDOWS,
    )
    ranges = [(each["process"], each["name"]) for each in trace.events("range")]
    assert ranges == [(0, "step 2"), (1, "step 1")]
    assert names(still_open(trace)) == numbered(1, 3)
    starts = [process["start_ns"] for process in trace.dump["processes"]]
    assert [still_open(trace)[0]["start_ns"], trace.events("range")[1]["start_ns"]] == starts
    for process in (0, 1):
        assert sorted(names(trace.events("label", process=process))) == ["by driver", "main"]
    trace.assert_whole(2)


@pytest.mark.parametrize("steps", ["", "init"])
def test_no_trace_without_the_gpu(steps):
    result = run(f"name_thread {steps} steps=200000 status")
    assert files() == [] and result.stderr == ""
    assert steps or standin.SANITIZERS or status(result, "Threads") == [1]


def test_a_flight_recorder_keeps_the_names():
    steps = "name_thread init work " + "steps=30000 work " * 6
    trace = trace_of(f"{steps} nap=900", KTRACE_MAX_SIZE="64K")
    assert 0 < len(trace.events("range")) < 6 * 30000 and trace.events("label", name="main")


def test_a_forked_child_has_only_its_own_ranges():
    trace = trace_of("name_thread steps=3 push=1 fork_and_wait init work push=2 pop pop")
    own = only(trace.events("range"))
    assert (own["name"], own["tid"]) == ("step 2", trace.process["pid"])
    assert trace.events("label") == []


@pytest.mark.parametrize("before", ["", "steps=1"])
def test_a_child_of_a_recorded_process_records_nothing(before):
    steps = f"init work {before} fork_and_wait steps=200000"
    result = run(steps, ASAN_OPTIONS="detect_leaks=0")  # The child lacks the worker's stack.
    assert len(Trace().events("range")) == bool(before) and "warning" not in result.stderr


def test_another_tool_keeps_nvtx():
    assert run("init work push pop", NVTX_INJECTION64_PATH=PROFILER).stdout == NO_TOOL
    assert Trace().events("range") == []
    Trace().assert_whole(1)


def test_nvtx_is_left_alone_when_another_tool_has_cuda():
    assert run("push pop", CUDA_INJECTION64_PATH=PROFILER).stdout == NO_TOOL
