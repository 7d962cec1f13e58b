"""What `ktrace attach` does once it is in: starting, stopping, the file, and whole jobs."""

import os
import signal
from pathlib import Path

import attaching
import pytest
import standin
from attaching import STANDBY, TARGET, Target, attach, detach, record_to_the_end, refusal
from standin import Trace


@pytest.fixture(params=["injected", "standby"])
def variables(request, in_own_folder):
    if request.param == "standby":
        return STANDBY
    attaching.require_ptrace()
    return {}


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_detaches_and_prints_the_summary(variables, ending):
    target = Target("naps", "naps", **variables)
    command = attach(target.pid)
    assert f"1 process into {Path('trace.bin').absolute()}" in command.announcement
    target.next_mode()
    command.send_signal(ending)
    assert "10 kernels" in standin.finish(command).stdout
    target.finish()
    Trace().assert_whole(10)
    assert (Trace().process["ending"], Trace().process["pid"]) == ("detach", target.pid)


def test_the_duration_detaches(variables):
    target = Target("busy", **variables)
    standin.finish(attach(target.pid, "--duration", "0.3"))
    trace = Trace()
    assert trace.kernels().keys() == {"busy"}
    assert (trace.process["ending"], trace.summary["losses"]) == ("detach", [])
    target.finish()


def test_an_attach_waits_for_a_context_that_is_being_made(variables):
    record_to_the_end(Target("context", **variables))


def test_a_detach_forces_no_flush_once_all_records_are_in(variables):
    """After a forced flush, CUPTI 12.9 can leak its buffers and make a graph's launch fault."""
    target = Target("busy", STANDIN_FORBIDS_FORCE=1, **variables)
    command = attach(target.pid)
    standin.await_trace(lambda trace: trace.kernels())
    command.kill()
    trace = standin.await_trace(lambda trace: trace.process.get("ending") == "detach")
    assert trace.summary["losses"] == []
    target.finish()


@pytest.mark.parametrize(
    ("version", "matched", "loss"), [(130001, 0, "dropped"), (130101, 2, "false-start")]
)
def test_a_graphs_false_start_is_a_loss_after_a_restart_of_cupti(version, matched, loss):
    """Before 13.1 Update 1 a graph's nodes have no call then, by which the reader could tell."""
    steps = """init stream capture launch=1,node launch=1,backdated end say=held read
               launch=1 sync say=held read sleep=600 replay=1 sync"""
    app = attaching.spawn(standin.APP, *steps.split(), STANDIN_CUPTI_VERSION=version, **STANDBY)
    assert app.stdout.readline() == "held\n"
    detach(attach(app.pid, "-o", "first.bin"))
    print(file=app.stdin, flush=True)
    assert app.stdout.readline() == "held\n"
    command = attach(app.pid)
    standin.finish(app)
    standin.finish(command)
    summary = Trace().summary
    assert [(each["kind"], each["count"]) for each in summary["losses"]] == [(loss, 1)]
    assert summary["totals"]["matched"] == matched
    assert 0 < summary["totals"]["kernel_ns"] < 1000


def test_tracing_stops_when_the_command_is_killed(variables):
    target = Target("naps", "naps", "naps", **variables)
    command = attach(target.pid, "-o", "killed.bin")
    target.next_mode()
    command.kill()
    standin.await_trace(lambda trace: trace.process.get("ending") == "detach", "killed.bin")
    target.next_mode()
    record_to_the_end(target)
    Trace("killed.bin").assert_whole(10)


def test_the_command_ends_when_the_target_is_killed(variables):
    target = Target("busy", **variables)
    command = attach(target.pid)
    standin.await_trace(lambda trace: trace.kernels())
    target.process.kill()
    assert "kernels" in standin.finish(command).stdout
    assert not Trace().summary["complete"]


def test_a_forked_child_does_not_keep_the_command_waiting(variables):
    target = Target("naps", "fork", **variables)
    command = attach(target.pid)
    [child] = target.next_mode()
    standin.eventually(lambda: len(os.listdir(f"/proc/{child}/fd")) < len(target.descriptors()) - 2)
    detach(command)
    target.finish()


def test_a_second_command_is_told_where_the_first_records(variables):
    target = Target("naps", **variables)
    command = attach(target.pid, "-o", "first.bin")
    assert f"already, into {Path('first.bin').absolute()}." in refusal(target.pid)
    target.finish()
    standin.finish(command)
    Trace("first.bin").assert_whole(10)


def test_a_preloaded_recording_is_left_alone():
    target = Target("naps", LD_PRELOAD=standin.PRELOAD, KTRACE_QUIET=1)
    standin.await_trace(lambda trace: trace.kernels())
    assert f"already, into {Path('trace.bin').absolute()}." in refusal(target.pid)
    target.finish()
    Trace().assert_whole(20)


def test_standby_needs_no_ptrace_and_loads_no_cupti_until_woken():
    attaching.require_ptrace()
    target = Target("naps", **STANDBY)
    assert "libcupti" not in target.read("maps")
    debugger = attaching.debug(target.pid)  # So nothing else can use ptrace on it.
    command = attach(target.pid)
    standin.finish(debugger)
    target.finish()
    assert "10 kernels" in standin.finish(command).stdout


def test_the_only_socket_is_a_local_one_that_no_name_leads_to(variables):
    target = Target("naps", **variables)
    detach(attach(target.pid))
    links = [os.readlink(f"/proc/{target.pid}/fd/{fd}") for fd in target.descriptors()]
    [inode] = [link[len("socket:[") : -1] for link in links if link.startswith("socket:")]
    [line] = [line for line in target.read("net/unix").splitlines() if inode in line.split()]
    name = Path(line.split()[-1])
    assert name.is_absolute()
    assert not name.parent.exists()
    target.finish()


def test_the_file_is_named_as_the_preload_names_it():
    target = Target("naps", **STANDBY)
    Path("folder").mkdir()
    for output in ("folder", "folder", "%p-100%%p.bin"):
        detach(attach(target.pid, "-o", output))
    detach(attach(target.pid, KTRACE_OUTPUT="variable.bin"))
    assert standin.files() == [f"{target.pid}-100%p.bin", "folder", "variable.bin"]
    assert standin.files("folder") == ["trace.1.bin", "trace.bin"]
    assert Path("variable.bin").stat().st_mode & 0o077 == 0


def test_the_id_of_a_thread_stands_for_its_process():
    target = Target("busy", **STANDBY)
    detach(attach(max(int(name) for name in os.listdir(f"/proc/{target.pid}/task"))))
    assert Trace().process["pid"] == target.pid


def start_job(**variables):
    """A launcher with two ranks, one of them a grandchild, and a helper that has no CUDA."""
    script = f"sleep 1000 & {TARGET} fork & sh -c '{TARGET} naps; true' & wait"
    launcher = attaching.spawn("sh", "-c", script, **variables)
    lines = [launcher.stdout.readline().strip() for _ in range(3)]
    family = attaching.children_of(launcher.pid)
    family += [pid for parent in family for pid in attaching.children_of(parent)]
    fork = int(standin.only(line for line in lines if line != "ready"))
    ranks = [pid for pid in family if Path(f"/proc/{pid}/exe").resolve() == TARGET and pid != fork]
    return launcher, ranks, fork


def test_children_share_one_trace(variables):
    launcher, ranks, fork = start_job(**variables)
    assert "--children" in refusal(launcher.pid)
    command = attach(launcher.pid, "--children")
    assert "2 processes" in command.announcement
    assert "memfd:libktrace" not in Path(f"/proc/{fork}/maps").read_text()
    for rank in ranks:
        os.kill(rank, signal.SIGUSR1)
    assert standin.finish(command).stderr == ""
    assert standin.files() == ["trace.bin"]
    assert sorted(process["pid"] for process in Trace().dump["processes"]) == sorted(ranks)
    Trace().assert_whole(20)


def test_a_child_that_is_refused_is_named_and_the_others_are_recorded():
    launcher, ranks, _ = start_job(**STANDBY)
    os.kill(ranks[0], signal.SIGSTOP)
    standin.eventually(lambda: "(stopped)" in Path(f"/proc/{ranks[0]}/status").read_text())
    command = attaching.start_attach(launcher.pid, "--children", "--duration=10ms")
    assert f"left out: process {ranks[0]} is stopped" in standin.finish(command).stderr
    assert Trace().process["pid"] == ranks[1]


@pytest.mark.parametrize("round_count", [1, 3])
def test_a_detach_from_busy_threads_leaves_cupti_to_the_next_profiler(variables, round_count):
    attaching.require_ptrace()
    target = Target("busy", "profile", **variables)
    for _ in range(round_count):
        standin.finish(attach(target.pid, "--duration", "0.1"))
        assert (Trace().process["ending"], Trace().summary["losses"]) == ("detach", [])
    assert target.next_mode() == []
    target.finish()
