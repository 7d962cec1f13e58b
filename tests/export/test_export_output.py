"""Where an export can go, and what happens when it cannot."""

import os
import resource
import signal
import subprocess

import pytest
from exporting import FORMATS, export
from support import RECORDED, REPORT, run

pytestmark = pytest.mark.parametrize("form", FORMATS)
TRACE = RECORDED / "torch-train.bin"


def export_to(output, form, *arguments, **options):
    command = [REPORT, "--format", form, *arguments]
    return subprocess.run(
        command, stdout=output, stderr=subprocess.PIPE, timeout=60, check=False, **options
    )


def test_standard_output_gets_the_same_bytes(tmp_path, form):
    expected = export(form, tmp_path, TRACE).read_bytes()
    spool = tmp_path / "spool"
    spool.mkdir()
    piped = export_to(subprocess.PIPE, form, TRACE, env={**os.environ, "TMPDIR": str(spool)})
    assert piped.stdout == expected
    assert not list(spool.iterdir())
    path = tmp_path / "redirected"
    for copies in [1, 2]:
        with path.open("ab") as file:
            assert export_to(file, form, TRACE).returncode == 0
        assert path.read_bytes() == expected * copies


def test_a_terminal_is_refused_before_the_trace_is_opened(form):
    ours, theirs = os.openpty()
    for options in [[], ["-o", os.ttyname(theirs)]]:
        result = export_to(None if options else theirs, form, *options, "no-such-trace")
        assert result.returncode == 2
        assert b"not written to a terminal: add -o FILE" in result.stderr
    os.close(ours)
    os.close(theirs)


def test_a_full_disk(form):
    result = run(REPORT, "--format", form, "-o", "/dev/full", TRACE)
    assert result.returncode == 2
    assert "could not be written: No space left on device" in result.stderr


def test_a_file_that_cannot_grow(tmp_path, form):
    def limit():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    result = run(REPORT, "--format", form, "-o", tmp_path / "out", TRACE, preexec_fn=limit)
    assert result.returncode == 2
    assert "could not be written: File too large" in result.stderr


def test_a_closed_pipe(form):
    reading, writing = os.pipe()
    os.close(reading)
    result = export_to(writing, form, TRACE)
    os.close(writing)
    assert result.returncode == 2
    assert b"could not be written: Broken pipe" in result.stderr
