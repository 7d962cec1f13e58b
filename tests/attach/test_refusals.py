"""Each refusal names its cause and its fix, and leaves the target as it was."""

import os
import shutil
import signal
import tempfile
from pathlib import Path

import attaching
import pytest
import standin
import support
from attaching import KTRACE, STANDBY, Target, refusal


def assert_refused(target, *parts, **keywords):
    def state():
        code = [line for line in target.read("maps").splitlines() if " r-xp " in line]
        return code, target.status("Threads"), target.descriptors()

    before = state()
    message = refusal(target.pid, **keywords)
    assert [part for part in parts if part not in message] == [], message
    standin.eventually(lambda: state() == before)  # A tracer hangs up just after the command.
    target.finish()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "give the id of a process"),
        (["python"], "'python' is not a process id"),
        (["0"], "'0' is not a process id"),
        (["99999999999"], "is not a process id"),
        (["99999998", "99999999"], "give one process id"),
        (["--duration", "0", "99999999"], "more than 0"),
        (["--duration", "soon", "99999999"], "--duration soon"),
    ],
)
def test_bad_usage(arguments, message):
    assert message in standin.finish(attaching.spawn(KTRACE, "attach", *arguments), 2).stderr


def test_no_such_process():
    assert "no such process: 99999999. Give its pid" in refusal(99999999)


def test_a_process_that_has_ended():
    zombie = attaching.spawn("true")
    os.waitid(os.P_PID, zombie.pid, os.WEXITED | os.WNOWAIT)
    assert "has ended" in refusal(zombie.pid)


@pytest.mark.parametrize(("output", "cause"), [("no/t.bin", "No such"), ("pipe", "not a plain")])
def test_a_file_that_cannot_be_written(output, cause):
    os.mkfifo("pipe")
    assert_refused(Target("naps"), output, cause, KTRACE_OUTPUT=output)


def test_no_cuda():
    shell = attaching.spawn("sh", "-c", "echo; read line")
    shell.stdout.readline()
    assert f"no CUDA: process {shell.pid} (sh) has not loaded libcuda" in refusal(shell.pid)
    assert "nor any of its descendants" in refusal(shell.pid, "--children")


def test_a_fork_that_only_inherited_the_driver():
    target = Target("fork")
    assert f"Attach to that one, {target.pid}" in refusal(standin.only(target.said))
    target.finish()


@pytest.mark.parametrize(
    ("option", "code", "cause"),
    [
        ("-m64", "mov $34, %eax; syscall", "is a static binary"),
        ("-m32", "mov $29, %eax; int $0x80", "unsupported processor"),
    ],
)
def test_a_program_that_cannot_load_the_tracer(option, code, cause):
    Path("pause.s").write_text(f".globl _start\n_start: {code}\n")
    support.output_of("cc", option, "-static", "-nostdlib", "-o", "pause", "pause.s")
    try:
        program = attaching.spawn("./pause")
    except OSError:
        pytest.skip("this kernel runs no 32-bit programs")
    standin.eventually(lambda: "(sleeping)" in Path(f"/proc/{program.pid}/status").read_text())
    assert cause in refusal(program.pid)
    assert program.poll() is None


def test_a_stopped_process_stays_stopped():
    target = Target("naps")
    os.kill(target.pid, signal.SIGSTOP)
    standin.eventually(lambda: target.status("State") == "T")
    assert f"is stopped. Continue it first: kill -CONT {target.pid}" in refusal(target.pid)
    assert target.status("State") == "T"
    os.kill(target.pid, signal.SIGCONT)
    target.finish()


def test_under_a_debugger():
    attaching.require_ptrace()
    target = Target("naps")
    debugger = attaching.debug(target.pid)
    message = refusal(target.pid)
    assert "under a debugger" in message
    assert f"(pid {debugger.pid}). Detach that first" in message
    standin.finish(debugger)
    target.finish()


def test_under_a_profiler_that_started_it():
    target = Target("naps", CUDA_INJECTION64_PATH="/opt/tool/libtool.so")
    assert_refused(target, "under a profiler: /opt/tool/libtool.so", "without it")


def test_under_a_profiler_of_its_own():
    attaching.require_ptrace()
    target = Target("profile")
    assert "another profiler" in refusal(target.pid)
    target.finish()


def test_no_cupti_that_suits_the_driver():
    target = Target("naps", STANDIN_DRIVER_VERSION=11080, **STANDBY)
    assert_refused(target, "no CUPTI", "CUDA 11.8 driver", "Set KTRACE_CUPTI")


def test_a_chosen_cupti_that_is_missing():
    assert_refused(Target("naps"), "KTRACE_CUPTI: gone.so: No such file", KTRACE_CUPTI="gone.so")


@pytest.fixture
def public_folder(monkeypatch):
    """Copies of the programs, where another user can run them."""
    attaching.require(*attaching.NOBODY)
    with tempfile.TemporaryDirectory() as folder:
        monkeypatch.chdir(folder)
        for path in (KTRACE, attaching.TARGET, support.LIBRARY, *standin.FOLDER.glob("libcu*.1*")):
            if path.is_file():
                Path(path.parent.name).mkdir(exist_ok=True)
                shutil.copy(path, path.parent.name)
        support.output_of("chmod", "-R", "a+rwX", folder)
        yield


def as_nobody(*modes):
    return Target(*modes, command=[*attaching.NOBODY, "attach/target"], LD_LIBRARY_PATH="standin")


NOBODYS_KTRACE = [*attaching.NOBODY, "tools/ktrace"]


@pytest.mark.usefixtures("public_folder")
@pytest.mark.parametrize("variables", [{}, STANDBY], ids=["plain", "standby"])
def test_another_users_process(variables):
    parts = "no permission", "belongs to user 0", "CAP_SYS_PTRACE"
    assert_refused(Target("naps", **variables), *parts, command=NOBODYS_KTRACE)


@pytest.mark.usefixtures("public_folder")
def test_a_process_that_is_not_dumpable():
    attaching.require_ptrace()
    assert_refused(as_nobody("hide"), "not dumpable", "CAP_SYS_PTRACE", command=NOBODYS_KTRACE)


@pytest.mark.usefixtures("public_folder")
def test_root_without_the_capability():
    attaching.require_ptrace()
    command = [*attaching.require("setpriv", "--bounding-set=-sys_ptrace"), KTRACE]
    assert_refused(as_nobody("naps"), "user 65534", "--cap-add SYS_PTRACE", command=command)


@pytest.mark.usefixtures("public_folder")
@pytest.mark.parametrize("command", [NOBODYS_KTRACE, [KTRACE]], ids=["same user", "root"])
def test_who_is_let_in(command):
    attaching.require_ptrace()
    attaching.record_to_the_end(as_nobody("naps"), command=command)


def test_yama():
    scope = Path("/proc/sys/kernel/yama/ptrace_scope")
    if not scope.exists() or int(scope.read_text()) == 0:
        pytest.skip("Yama is off here")
    limit = attaching.require("setpriv", "--bounding-set=-sys_ptrace") if os.geteuid() == 0 else []
    app = attaching.spawn(*limit, standin.APP, "init", "say=ready", "read")
    app.stdout.readline()
    message = refusal(app.pid, command=[*limit, KTRACE])
    assert f"kernel.yama.ptrace_scope is {int(scope.read_text())}" in message
    assert "KTRACE_STANDBY=1" in message
    standin.finish(app)
