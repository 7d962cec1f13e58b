"""ktrace run, against the stand-in driver."""

import os
import pty
import signal

import pytest
from standin import APP, SANITIZERS, Trace, files, finish, spawn
from support import BUILD, read_and_close

KTRACE = BUILD / "tools" / "ktrace"
WORK = [APP, "init", "launch=5", "sync"]


def start(*words, **options):
    return spawn([KTRACE, "run", *words], {"LD_PRELOAD": " ".join(SANITIZERS) or None}, **options)


def ktrace_run(*words, status=0):
    return finish(start(*words), status)


def test_summary_goes_to_standard_error_and_the_status_is_passed_on():
    result = ktrace_run("--", *WORK, "say=mine", "exit=7", status=7)
    assert result.stdout == "mine\n"
    assert "5 kernels, complete" in " ".join(result.stderr.split())
    Trace().assert_whole(5)


def test_the_commands_own_options_are_left_alone():
    assert ktrace_run("echo", "-o", "--quiet").stdout == "-o --quiet\n"


def test_each_option_is_one_variable():
    options = "-o t.bin -q --delay 1s --duration=2 --max-size 1M --min-free 0"
    variables = ktrace_run(*options.split(), "--cupti", "c.so", "env").stdout.splitlines()
    assert set(variables) >= {
        f"KTRACE_OUTPUT={os.getcwd()}/t.bin",
        "KTRACE_QUIET=1",
        "KTRACE_DELAY=1s",
        "KTRACE_DURATION=2",
        "KTRACE_MAX_SIZE=1M",
        "KTRACE_MIN_FREE=0",
        "KTRACE_CUPTI=c.so",
    }
    assert "KTRACE_CAPTURE=cuda-profiler" in ktrace_run("--capture=cuda-profiler", "env").stdout
    assert "KTRACE_STANDBY=1" in ktrace_run("--standby", "env").stdout


@pytest.mark.parametrize("output", ["trace.bin", "out", "out/", "out/%h.%p.bin", "a[1]/%%.bin"])
def test_children_are_summarised_together_wherever_they_write(output):
    os.mkdir("out")
    os.mkdir("a[1]")
    work = " ".join(map(str, WORK))
    text = ktrace_run("-o", output, "sh", "-c", f"{work} && {work}").stderr
    assert "2 processes" in " ".join(text.split())
    assert "10 kernels" in " ".join(text.split())


def test_an_earlier_trace_is_not_passed_off_as_this_runs():
    ktrace_run(*WORK)
    result = ktrace_run("true")
    assert "no summary" in result.stderr
    assert "kernels" not in result.stderr


def test_quiet_prints_nothing():
    assert ktrace_run("-q", *WORK).stderr == ""
    assert files() == ["trace.bin"]


def test_death_by_a_signal_is_passed_on_after_the_summary():
    result = ktrace_run(*WORK, "sleep=900", f"signal={signal.SIGUSR2:d}", status=-signal.SIGUSR2)
    assert "5 kernels, incomplete" in " ".join(result.stderr.split())


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGUSR1])
def test_signals_reach_the_command(number):
    script = f"trap 'exit 9' {number:d}; echo ready; while :; do sleep 0.05; done"
    process = start("sh", "-c", script, preexec_fn=lambda: signal.signal(number, signal.SIG_DFL))
    assert process.stdout.readline() == "ready\n"
    process.send_signal(number)
    finish(process, 9)


def test_a_terminal_shows_the_summarys_progress():
    screen, terminal = pty.openpty()
    command = [KTRACE, "run", APP, "init", "launch=6000", "sync", "sleep=600"]
    variables = {"LD_PRELOAD": " ".join(SANITIZERS) or None, "TERM": "xterm"}
    process = spawn(command, variables, stderr=terminal)
    os.close(terminal)
    shown = read_and_close(screen)
    bar, summary = shown.split(b"\r\x1b[K")
    assert process.wait() == 0 and b"Analysing [" in bar and b"6,000 kernels" in summary


def test_ctrl_c_at_a_terminal_reaches_the_command_once():
    keyboard, terminal = pty.openpty()
    script = (
        "trap 'n=$((n+1))' INT; echo ready; until [ $n ]; do sleep 0.05; done; sleep 0.3; exit $n"
    )

    def take_terminal():
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        os.close(os.open(os.ttyname(terminal), os.O_RDWR))

    process = start("sh", "-c", script, start_new_session=True, preexec_fn=take_terminal)
    assert process.stdout.readline() == "ready\n"
    os.write(keyboard, b"\x03")
    finish(process, 1)
    os.close(keyboard)
    os.close(terminal)


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ([], 2, "give a command"),
        (["./absent"], 127, "./absent: No such file"),
        (["/"], 126, "Permission denied"),
        (["--max-size", "lots", "touch", "ran"], 2, "KTRACE_MAX_SIZE=lots"),
        (["--duration", "soon", "touch", "ran"], 2, "soon"),
    ],
)
def test_mistakes_are_refused_before_the_command_starts(words, status, message):
    assert message in ktrace_run(*words, status=status).stderr
    assert files() == []
