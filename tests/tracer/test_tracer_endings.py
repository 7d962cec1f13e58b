"""Every way of ending leaves a trace, and hangs and faults are named."""

import random
import signal
from pathlib import Path

import pytest
import standin
from standin import Trace, await_trace, finish, only, run, start, start_and_hold, trace_of

KILL = f"signal={signal.SIGKILL:d}"
ILLEGAL_ADDRESS = 700
ORDERLY = {
    "": (0, "exit"),
    "exit=7": (7, "exit"),
    "quick_exit=7": (7, "exit"),
    "_exit=7": (7, "_exit"),
    "handler": (9, "_exit"),
    **{f"exec={how} exit=7": (7, "exec") for how in ("execv", "execvp", "execlp", "execle", "fd")},
}


@pytest.mark.parametrize("steps", ORDERLY)
def test_an_orderly_ending_keeps_everything(steps):
    status, ending = ORDERLY[steps]
    trace = trace_of(f"init launch=2000 sync {steps}", status)
    assert trace.process["ending"] == ending
    trace.assert_whole(2000)


@pytest.mark.parametrize("steps", ["exit=7", "_exit=7", "exec=execv exit=7"])
def test_an_ending_beside_a_running_kernel_keeps_what_finished_in_other_streams(steps):
    trace = trace_of(f"init stream hung stream launch=10 stream-sync {steps}", 7)
    assert (trace.kernels(), trace.unfinished()) == ({"work": 10}, ["hung"])


def test_a_kernel_that_is_about_to_finish_is_waited_for():
    trace_of("init launch=1,last,20000000").assert_whole(1)


@pytest.mark.parametrize(
    ("path", "error"), [("/no/such", "No such file or directory"), ("/", "Permission denied")]
)
def test_tracing_goes_on_after_a_failed_exec(path, error):
    assert run(f"init launch=5 sync exec=execv,{path} launch=5 sync").stdout == f"{error}\n"
    assert Trace().process["ending"] == "exit"
    Trace().assert_whole(10)


def test_a_kill_after_a_failed_exec_is_not_taken_for_an_ending():
    trace = trace_of(f"init launch=5 sync exec=execv,/ launch=5 reset {KILL}", -signal.SIGKILL)
    assert trace.losses("cut") and trace.kernels() == {"work": 10}


def test_a_fatal_signal_keeps_all_but_the_last_second():
    signals = [signal.SIGKILL, signal.SIGTERM, signal.SIGINT, signal.SIGABRT, signal.SIGSEGV]
    steps = "init launch=2000 sync sleep=1000 signal={:d}"
    programs = {each: start(steps.format(each), KTRACE_OUTPUT=each.name) for each in signals}
    for each, program in programs.items():
        finish(program, -each)
        trace = Trace(each.name)
        assert trace.kernels() == {"work": 2000}
        assert trace.losses("cut") and not trace.summary["complete"]


@standin.unsanitized
def test_no_signal_is_caught_ignored_or_blocked_on_the_programs_behalf():
    def ordinary_signals(**variables):
        lines = run("init launch=1 status=Sig", **variables).stdout.splitlines()
        masks = dict(line.split(":\t") for line in lines)
        return [int(masks[name], 16) & 0x7FFFFFFF for name in ("SigBlk", "SigIgn", "SigCgt")]

    assert ordinary_signals() == ordinary_signals(LD_PRELOAD=None)


def test_the_background_thread_takes_none_of_the_programs_signals():
    trace_of("init launch=1 blocked-signal sync").assert_whole(1)


def test_a_reset_writes_all_that_came_before():
    trace = trace_of(f"init launch=99 launch=1,last,50000000 reset {KILL}", -signal.SIGKILL)
    assert trace.kernels() == {"work": 99, "last": 1}


def test_tracing_goes_on_after_a_reset():
    trace = trace_of("init launch=3 reset launch=3 sync")
    assert all(trace.call_of(each)["stream"] == each["stream"] for each in trace.events("kernel"))
    assert trace.events("overhead", name="ktrace: wait for a flush")
    trace.assert_whole(6)


def test_a_hang_is_named_live_and_after_a_kill():
    program = start("init stream launch=2000 hung launch=3,queued background=waiter sync")
    await_trace(lambda trace: len(trace.summary["stuck_calls"]) == 2)
    await_trace(lambda trace: trace.unfinished() == ["hung", "queued", "queued", "queued"])
    program.kill()
    finish(program, -signal.SIGKILL)
    trace = Trace()
    assert trace.unfinished() == ["hung", "queued", "queued", "queued"]
    assert trace.kernels() == {"work": 2000}
    stuck = {call["api"]: call["tid"] == program.pid for call in trace.summary["stuck_calls"]}
    assert stuck == {"cuCtxSynchronize": True, "cuStreamSynchronize": False}


@pytest.mark.parametrize("learning", ["sync", "poll"])
@pytest.mark.parametrize(("ending", "status"), [(KILL, -signal.SIGKILL), ("exit=1", 1)])
def test_a_fault_names_the_first_kernel_that_did_not_finish(learning, ending, status):
    steps = (
        "stream launch=100 faulty launch=2,queued stream launch=5,beside launch=1,long,900000000"
    )
    trace = trace_of(f"init {steps} {learning}={ILLEGAL_ADDRESS} {ending}", status)
    assert trace.kernels() == {"work": 100, "beside": 5}
    assert trace.unfinished() == ["faulty", "queued", "queued", "long"]
    assert "CUDA_ERROR_ILLEGAL_ADDRESS" in only(trace.losses("gpu-fault"))["why"]
    assert not trace.losses("dropped")


def test_tracing_goes_on_after_a_fault_and_a_reset():
    trace = trace_of(f"init faulty sync={ILLEGAL_ADDRESS} reset launch=4 sync")
    assert (trace.kernels(), trace.unfinished()) == ({"work": 4}, ["faulty"])


@pytest.mark.parametrize("ending", ["exit=7", "_exit=7", "exec=execv exit=7"])
def test_a_stalled_disk_does_not_hold_an_ending_up(ending):
    result = run(f"init launch=1 stall-disk reset {ending}", 7)
    assert "cut short" in standin.the_warning(result)


def test_a_stopped_program_loses_nothing():
    program = start_and_hold("init launch=100", "launch=100 sync")
    program.send_signal(signal.SIGSTOP)
    state = Path(f"/proc/{program.pid}/stat")
    standin.eventually(lambda: state.read_text().split()[2] == "T")
    program.send_signal(signal.SIGCONT)
    finish(program)
    Trace().assert_whole(200)


@pytest.mark.parametrize(
    "ending", ["exit=0", "window=close", f"profiler={standin.PROFILER},subscribe"]
)
def test_an_ending_waits_for_another_threads_slow_launch(ending):
    trace = trace_of(f"init window=open slow-launch {ending}", KTRACE_CAPTURE="cuda-profiler")
    assert trace.kernels() == {"dawdles": 1}


@pytest.mark.parametrize("seed", range(12))
def test_an_ending_at_a_random_moment_neither_crashes_nor_hangs(seed):
    chance = random.Random(seed)
    steps = list(ORDERLY)[seed % len(ORDERLY)]
    racers = "background=racer " * 3
    trace = trace_of(f"init {racers} sleep={chance.randrange(60)} {steps}", ORDERLY[steps][0])
    assert trace.summary["totals"]["kernels"] > 0
    assert not trace.losses("damaged") and not trace.losses("cut")
