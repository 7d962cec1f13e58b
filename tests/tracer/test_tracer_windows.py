"""Recordings that begin after the program has, or end before it does."""

import pytest
import standin
from standin import PROFILER, Trace, await_trace, files, finish, only, run, the_warning, trace_of

STARTED_LATE, STOPPED_EARLY = 2, 4
CAPTURE = {"KTRACE_CAPTURE": "cuda-profiler"}


def edges(process):
    return process["flags"] & (STARTED_LATE | STOPPED_EARLY)


def window(steps):
    return f"window=open {steps} window=close "


def has_ended(trace):
    return "ending" in trace.process


def test_each_window_between_the_programs_calls_is_a_recording():
    steps = window("launch=3,first,20000000") + "launch=5 " + window("launch=4,second")
    trace = trace_of(f"init launch=5 sync {steps} launch=5 window=close sync", **CAPTURE)
    assert trace.kernels() == {"first": 3, "second": 4}
    endings = [(process["ending"], edges(process)) for process in trace.dump["processes"]]
    assert endings == [("window", STARTED_LATE | STOPPED_EARLY)] * 2
    trace.assert_whole(7)


def test_a_window_that_stays_open_ends_with_the_program():
    trace = trace_of("init launch=5 window=open launch=3 window=open launch=3 sync", **CAPTURE)
    assert (trace.process["ending"], edges(trace.process)) == ("exit", STARTED_LATE)
    trace.assert_whole(6)


def test_a_late_start_knows_the_gpu_and_the_streams_that_came_before():
    trace = trace_of("init stream " + window("launch=1,free destroy launch=1,legacy"), **CAPTURE)
    kinds = {kernel["name"]: kernel["stream_kind"] for kernel in trace.events("kernel")}
    assert kinds == {"free": 3, "legacy": 1} and only(trace.dump["gpus"])["sm_count"] == 132


def test_a_late_start_sees_a_capture_that_began_before():
    trace = trace_of("init stream capture window=open launch=2 end replay=1 sync", **CAPTURE)
    trace.assert_whole(2)


def test_work_that_outlasts_a_window_is_no_loss():
    trace = trace_of("init " + window("launch=2 hung"), **CAPTURE)
    assert trace.summary["complete"] and trace.kernels() == {"work": 2}


def test_windows_open_and_close_while_threads_launch():
    racers = "background=racer " * 2
    trace = trace_of(f"init {racers}" + window("launch=1 sleep=5") * 20, **CAPTURE)
    assert trace.summary["complete"] and trace.kernels()["work"] == 20


@standin.unsanitized
def test_memory_stays_flat_over_many_windows():
    windows = window("launch=2000") * 50 + "status=VmRSS "
    first, second = run(f"init {windows * 2}", KTRACE_QUIET=1, **CAPTURE).stdout.splitlines()
    assert int(second.split()[1]) - int(first.split()[1]) < 2048


@pytest.mark.parametrize(
    ("variables", "complaint"),
    [(CAPTURE, "did not call cudaProfilerStart"), ({"KTRACE_DELAY": "1h"}, "before KTRACE_DELAY")],
)
def test_a_window_that_never_opens_is_warned_of(variables, complaint):
    assert complaint in the_warning(run("init launch=1 sync", **variables)) and files() == []


def test_another_profiler_can_start_between_windows():
    steps = f"profiler={PROFILER},subscribe launch=7 sync " + window("") + "profile"
    result = run("init " + window("launch=1") + steps, **CAPTURE)
    assert result.stdout == "profiled 7\n" and "another profiler" in the_warning(result)
    Trace().assert_whole(1)


def test_a_delay_starts_cupti_with_the_driver_and_records_later():
    program = standin.start("init launch=5 sync tool read launch=3,later sync", KTRACE_DELAY="1s")
    assert program.stdout.readline() == "attached\n"
    await_trace(lambda trace: trace.dump["processes"])
    finish(program)
    assert Trace().kernels() == {"later": 3} and edges(Trace().process) == STARTED_LATE


def test_a_delay_waits_for_the_first_context():
    program = standin.start_and_hold("init sleep=1000", "launch=1 sleep=60000", KTRACE_DELAY="0.3")
    assert files() == []
    print(file=program.stdin, flush=True)
    await_trace(lambda trace: trace.dump["processes"])


def test_a_delayed_start_waits_for_the_end_of_a_capture():
    program = standin.start_and_hold("init stream capture sleep=1300 end", KTRACE_DELAY="1s")
    await_trace(lambda trace: trace.dump["processes"])
    finish(program)
    assert Trace().events("call", name="cuStreamEndCapture") == []


@pytest.mark.parametrize("variables", [CAPTURE, {"KTRACE_DELAY": "1h"}])
def test_a_process_that_never_uses_the_gpu_waits_for_no_window(variables):
    assert (run("init", **variables).stderr, files()) == ("", [])


def test_another_profiler_can_start_during_a_delay():
    result = run(
        f"init launch=1 sync profiler={PROFILER},subscribe launch=7 sync profile", KTRACE_DELAY="1h"
    )
    assert result.stdout == "profiled 7\n" and "another profiler" in the_warning(result)


def after_duration(before, after, **variables):
    program = standin.start_and_hold(f"init {before}", after, KTRACE_DURATION="0.5", **variables)
    await_trace(has_ended)
    return finish(program).stdout


@standin.unsanitized
@pytest.mark.parametrize(("version", "state"), [(130001, "detached"), (22, "attached")])
def test_after_a_duration_cupti_is_shut_down_where_that_is_safe(version, state):
    output = after_duration("launch=5 sync", "launch=3 tool", STANDIN_CUPTI_VERSION=version)
    assert output == f"{state}\n"
    assert (Trace().process["ending"], edges(Trace().process)) == ("window", STOPPED_EARLY)
    Trace().assert_whole(5)


def test_a_duration_counts_from_the_first_use_of_the_gpu():
    assert trace_of("init sleep=400 launch=1 sync", KTRACE_DURATION="0.2").kernels() == {"work": 1}


def test_cupti_is_not_shut_down_under_another_thread():
    assert after_duration("background=racer", "launch=3 tool") == "attached\n"
    assert Trace().summary["complete"]


@standin.unsanitized
def test_cupti_is_not_shut_down_during_a_capture():
    output = after_duration("stream capture launch=1", "launch=1 tool end sync tool")
    assert output == "attached\ndetached\n"


@pytest.mark.parametrize("between", ["", "launch=1 sync"], ids=["before-shutdown", "after"])
def test_another_profiler_can_start_after_a_duration(between):
    steps = f"{between} profiler={PROFILER},subscribe launch=7 sync profile"
    assert after_duration("launch=1", steps) == "profiled 7\n"


def test_another_profiler_can_start_after_a_duration_in_a_program_with_threads():
    steps = f"profiler={PROFILER},subscribe launch=7 sync profile"
    output = after_duration("background=racer", steps)
    assert int(output.removeprefix("profiled ")) >= 7


def test_standby_loads_no_cupti_and_writes_nothing():
    result = run("init launch=5 sync mapped=libcupti", KTRACE_STANDBY=1)
    assert (result.stdout, result.stderr, files()) == ("", "", [])


def test_two_ways_to_start_are_refused():
    assert "only one of" in the_warning(run("init", KTRACE_DELAY=1, **CAPTURE))


def test_a_window_opens_only_after_another_threads_slow_launch():
    steps = "init window=open window=close slow-launch window=open launch=3 sync"
    assert trace_of(steps, **CAPTURE).kernels() == {"work": 3}
