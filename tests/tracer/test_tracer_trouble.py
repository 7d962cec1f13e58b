"""Trouble in the tracer gets one warning, and the program runs on."""

import ctypes.util
import os
import re
import sys
from pathlib import Path

import pytest
import standin
import support
from standin import APP, CUPTI, Trace, files, finish, only, run, spawn, the_warning, trace_of

WORK = "init launch=10 sync"
WRAP = 1 << 32


def warning_of(steps, **variables):
    result = run(f"{steps} launch=5000 sync say=done exit=3", 3, **variables)
    assert result.stdout == "done\n"
    return the_warning(result)


@pytest.mark.parametrize(
    ("variables", "complaint"),
    [
        ({"KTRACE_CUPTI": None, "STANDIN_DRIVER_VERSION": 11080}, "no CUPTI for a CUDA 11.8"),
        ({"KTRACE_CUPTI": "/no/such/libcupti.so"}, "KTRACE_CUPTI: /no/such/libcupti.so"),
        ({"KTRACE_CUPTI": ctypes.util.find_library("m")}, "has no cupti"),
        ({"STANDIN_CUPTI_VERSION": 17}, "version is 17"),
        ({"STANDIN_CUPTI_VERSION": 140000}, "version is 140000"),
        ({"STANDIN_CUPTI_REFUSAL": 8}, "CUPTI_ERROR_OUT_OF_MEMORY"),
    ],
    ids=["none", "missing", "foreign", "old", "new", "refusing"],
)
def test_without_a_usable_cupti_the_trace_says_why_it_is_empty(variables, complaint):
    assert complaint in warning_of("init", **variables)
    assert complaint in only(Trace().losses("stopped"))["why"]


@standin.unsanitized
def test_no_driver():
    script = f"import ctypes; ctypes.CDLL('{support.LIBRARY}').InitializeInjection()"
    assert "is not loaded" in the_warning(finish(spawn([sys.executable, "-c", script], {})))


def test_cupti_shutting_itself_down():
    assert "CUPTI_ERROR_OUT_OF_MEMORY" in warning_of(f"{WORK} fail-cupti={CUPTI}")
    assert Trace().losses("stopped") and Trace().kernels()["work"] >= 10


@pytest.mark.parametrize("path", ["missing/trace.bin", "/dev/null/trace.bin", "/dev/full"])
def test_an_unwritable_path(path):
    assert re.search(f"cannot write .*{path}: ", warning_of("init", KTRACE_OUTPUT=path))
    assert files() == []


def test_a_pipe_that_no_one_reads():
    os.mkfifo("pipe")
    assert "Broken pipe" in warning_of("init", KTRACE_OUTPUT="pipe")


def test_a_pipe_whose_reader_leaves():
    os.mkfifo("pipe")
    reader = os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)
    program = standin.start_and_hold(f"{WORK} reset", "launch=10 sync", KTRACE_OUTPUT="pipe")
    os.close(reader)
    assert "Broken pipe" in the_warning(finish(program))


@pytest.mark.parametrize("variables", [{}, {"KTRACE_MAX_SIZE": "bad"}], ids=["closing", "warning"])
@pytest.mark.parametrize("state", ["closed", "full"])
def test_a_standard_error_that_takes_nothing(variables, state):
    reading, writing = os.pipe()
    if state == "closed":
        os.close(reading)
    else:
        os.set_blocking(writing, False)
        os.write(writing, bytes(1 << 22))
        os.set_blocking(writing, True)
    result = finish(spawn([APP, *WORK.split(), "say=done"], variables, stderr=writing))
    os.close(writing)
    assert result.stdout == "done\n"


@pytest.mark.parametrize("limit", [0, 100, 30_000])
def test_a_file_size_limit(limit):
    warning = warning_of(f"limit-file-size={limit} init " + "launch=2000 reset " * 40)
    assert "ulimit -f" in warning or "too large" in warning
    if limit > 100:
        assert Trace().losses("stopped") and Trace().summary["totals"]["kernels"] > 0


@pytest.mark.parametrize(
    ("free_mib", "variables", "stops"),
    [
        (1023, {}, True),
        (1024, {}, False),
        (10, {"KTRACE_MIN_FREE": 0}, False),
        (50_000, {"KTRACE_MIN_FREE": "100G"}, True),
    ],
)
def test_tracing_stops_before_the_disk_is_full(free_mib, variables, stops):
    result = run(f"{WORK} free-mib={free_mib} reset reset launch=10,later sync", **variables)
    if stops:
        assert f"only {free_mib} MiB" in the_warning(result)
        assert Trace().losses("stopped") and Trace().kernels() == {"work": 10}
    else:
        Trace().assert_whole(20)


def test_a_stalled_disk_costs_records_and_each_is_counted():
    kernels = 200_000
    steps = f"init launch=1 sync stall-disk sleep=600 launch={kernels} sync free-disk reset"
    result = run(f"{steps} launch=10,later sync")
    assert "could not be written fast enough" in the_warning(result)
    trace = Trace()
    dropped = {loss["what"]: loss["count"] for loss in trace.losses("dropped")}
    launches = only(row for row in support.view("calls") if row["api"] == "cuLaunchKernel")
    assert trace.summary["totals"]["kernels"] + dropped["records"] == 1 + kernels + 10
    assert launches["count"] + dropped["calls"] == 1 + kernels + 10 + 1  # And a synchronisation.
    assert {row["name"]: row["count"] for row in support.view("kernels")}["later"] == 10


def peak_mib(steps):
    return int(run(f"{steps} status=VmHWM").stdout.split()[1]) / 1024


@standin.unsanitized
def test_memory_stays_bounded_while_the_disk_is_stalled():
    """The records of so many kernels take 400 MB."""
    assert peak_mib("init launch=1 stall-disk sleep=600 launch=2000000 free-disk") < 32


@standin.unsanitized
def test_a_kernel_that_never_ends_does_not_make_cupti_hoard_the_rest():
    flood = "launch=700000 stream-sync sleep=5500 launch=10,later stream-sync sleep=1000"
    run(f"init stream hung stream {flood} signal=9", -9)
    assert Trace().summary["totals"]["kernels"] == 700_010 and Trace().unfinished() == ["hung"]


@standin.unsanitized
@pytest.mark.parametrize(
    "steps",
    [
        f"dlopen={CUPTI} limit-memory=0 init",
        f"dlopen={CUPTI} limit-memory=2 init",
        f"dlopen={CUPTI} limit-memory=12 init",
        "init launch=1 reset limit-memory=0 launch=1,slow,1000000000 launch=400000",
    ],
    ids=["buffers", "thread", "writer", "later"],
)
def test_no_memory(steps):
    assert re.search("memory|no room|cannot start a thread", warning_of(steps, MALLOC_ARENA_MAX=1))


def test_a_program_that_reuses_every_descriptor_and_changes_folder():
    Path("elsewhere").mkdir()
    steps = f"{WORK} reset reuse-descriptors=2,data chdir=elsewhere launch=10 sync"
    trace_of(steps).assert_whole(20)
    assert Path("data").read_bytes() == b"" and files("elsewhere") == []


def test_an_operation_without_times_is_a_loss_and_not_a_kernel():
    trace = trace_of("init launch=2 timeless launch=2 sync reset")
    assert trace.kernels() == {"work": 4} and only(trace.losses("dropped"))["count"] == 1


def test_no_routine_flush_takes_a_half_made_record():
    trace_of("init launch=600,half_made,2000000 sync").assert_whole(600)


def test_the_hold_for_a_flush_is_not_blamed_on_the_program():
    """These kernels run during their own launch, so a hold leaves the GPU idle."""
    trace = trace_of("init launch=600,half_made,2000000 sync")
    first, *_, last = (kernel["start_ns"] for kernel in trace.events("kernel"))
    holds = trace.events("overhead", name="ktrace: hold for a flush")
    held_ns = sum(
        each["end_ns"] - each["start_ns"] for each in holds if first < each["start_ns"] < last
    )
    assert trace.summary["idle_by_cause_ns"]["profiler"] >= 0.9 * held_ns > 0


def test_a_record_that_comes_back_half_made_is_a_loss():
    """A flush does not wait this long for the launch."""
    trace = trace_of("init launch=2 launch=1,half_made,1500000000 launch=2 sync reset")
    assert trace.kernels() == {"work": 4} and only(trace.losses("dropped"))["count"] == 1


def test_wrapped_correlation_ids_stay_unique_and_joined():
    almost_wrap = f"skip-ids={WRAP // 2} reset skip-ids={WRAP // 2 - 5}"
    thirds = f"skip-ids={WRAP // 3} launch=5 reset " * 7
    trace = trace_of(f"init {almost_wrap} launch=10 reset {thirds}")
    ids = [kernel["correlation"] for kernel in trace.events("kernel")]
    assert ids == sorted(set(ids)) and WRAP in ids and ids[-1] > 3 * WRAP
    trace.assert_whole(45)


def test_a_kernel_that_outlasts_a_wrap_keeps_its_call():
    half = f"skip-ids={WRAP // 2} threads=1,1 sleep=300"
    trace_of(f"init launch=1,long,1500000000 sleep=500 {half} {half} sync").assert_whole(3)


@pytest.mark.parametrize("step_s", [3600, -3600])
@pytest.mark.parametrize(("version", "losses"), [(130001, ["clock-step"]), (130100, [])])
def test_a_stepped_clock(step_s, version, losses):
    spin = "launch=5,spin,1000000 sync"
    steps = f"init {spin} reset {spin} step-clock={step_s} {spin}"
    trace = trace_of(steps, STANDIN_CUPTI_VERSION=version)
    assert [loss["kind"] for loss in trace.summary["losses"]] == losses
    assert trace.kernels() == {"spin": 15}
    for kernel in trace.events("kernel"):
        assert kernel["end_ns"] - kernel["start_ns"] == 1_000_000
        assert 0 < kernel["start_ns"] - trace.call_of(kernel)["start_ns"] < 60e9
