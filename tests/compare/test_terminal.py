"""The progress bar, and --help."""

import os
import pty
import re
import shlex
import subprocess
import time

import large
import pytest
from support import BUILD, RECORDED, REPORT, output_of, read_and_close, report

CLEAR = b"\x1b[K"


@pytest.fixture(scope="module")
def traces(tmp_path_factory):
    folder = tmp_path_factory.mktemp("progress")
    output_of(BUILD / "tests" / "sim" / "simulate", "decode", 6000, folder / "own")
    large.write_kineto(folder / "json", 100)
    large.write_nsys(folder / "sqlite", 6000)
    return folder


def start(trace, *words, is_terminal=True, shares_terminal=False):
    """It reads standard input, so that holding that back makes a read as long as need be."""
    ours, theirs = pty.openpty() if is_terminal else os.pipe()
    process = subprocess.Popen(
        [REPORT, *words, "-"],
        stdin=subprocess.PIPE,
        stdout=theirs if shares_terminal else subprocess.DEVNULL,
        stderr=theirs,
        env=os.environ | {"TERM": "xterm"},
    )
    os.close(theirs)
    data = trace.read_bytes()
    process.stdin.write(data[:-1])
    process.stdin.flush()
    return process, data[-1:], ours


def finish(process, rest, ours):
    process.stdin.write(rest)
    process.stdin.close()
    shown = read_and_close(ours)
    assert process.wait() == 0
    return shown


@pytest.fixture(scope="module")
def shown(traces):
    runs = {name: start(traces / name) for name in ("own", "json", "sqlite")}
    runs["pipe"] = start(traces / "own", is_terminal=False)
    runs["summary"] = start(traces / "own", shares_terminal=True)
    runs["rows"] = start(traces / "own", "--view=launches", shares_terminal=True)
    time.sleep(1.5)
    return {name: finish(*run) for name, run in runs.items()}


@pytest.mark.parametrize(
    ("name", "stage"), [("own", b"Analysing"), ("json", b"Importing"), ("sqlite", b"Importing")]
)
def test_a_long_read_shows_a_bar_and_clears_it(shown, name, stage):
    assert re.match(stage + rb" \[#* *\] \d+%", shown[name])
    assert shown[name].endswith(b"\r" + CLEAR)


def test_the_bar_is_gone_before_the_report(shown):
    _, after = shown["summary"].split(b"\r" + CLEAR)
    assert after.startswith(b"standard input: ")
    assert CLEAR not in after


def test_no_bar_in_a_pipe_or_among_rows(shown):
    assert shown["pipe"] == b""
    assert shown["rows"].count(b"\n") == 6001
    assert CLEAR not in shown["rows"]


def test_no_bar_for_a_short_read():
    assert finish(*start(RECORDED / "stream-1.bin")) == b""


def test_help_has_an_example_of_each_option_and_all_are_valid(tmp_path):
    options, examples = report("--help").split("Examples:")
    named = set(re.findall(r"^ +(?:-\w, )?(--[a-z-]+)", options, re.MULTILINE))
    assert named - set(examples.split()) == {"--usage", "--version", "--output"}
    for line in re.findall(r"^  ktrace-report (.*)", examples, re.MULTILINE):
        result = subprocess.run(
            [REPORT, *shlex.split(line)], cwd=tmp_path, capture_output=True, text=True, check=False
        )
        assert "No such file" in result.stderr
