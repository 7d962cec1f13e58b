"""`ktrace run` and `top`, from the build and from each prefix in KTRACE_TEST_INSTALLS."""

import json
import os
import signal
from pathlib import Path

import pytest
import support
from gpu_support import Run, program, wait_until

INSTALLS = [Path(each) for each in os.environ.get("KTRACE_TEST_INSTALLS", "").split(":") if each]
FOLDERS = [support.BUILD / "tools", *(prefix / "bin" for prefix in INSTALLS)]


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.parent.name)
def test_run_and_report_do_the_main_job(tmp_path, folder):
    run = Run(tmp_path, [folder / "ktrace", "run", "--", *program("demo")]).expect()
    assert "5,000 kernels, complete" in " ".join(run.stderr.split())
    assert "spread_heat" in run.stderr
    options = ["--view", "memory", "--format", "json", run.trace]
    rows = json.loads(support.output_of(folder / "ktrace-report", *options))
    first, second = (row["bytes"] for row in rows if row["kind"] == "allocation")
    assert [row["bytes"] for row in rows if row["kind"] == "peak"] == [first + second]
    assert {first, second} == {each["bytes"] for each in run.events("memset")}


def test_top_watches_a_running_program(tmp_path):
    with Run(tmp_path / "target", program("attached", "queued", 20, 8)) as target:
        target.await_told("ready")
        with Run(tmp_path / "top", [FOLDERS[0] / "ktrace", "top", target.process.pid]) as top:
            output = top.folder / "stdout"
            wait_until(lambda: output.read_text().count("\n") >= 3, "three lines")
            top.process.send_signal(signal.SIGINT)
            top.expect()
        target.process.send_signal(signal.SIGUSR1)
        target.expect()
    last = dict(word.split("=") for word in output.read_text().splitlines()[2].split())
    assert (last["verdict"], int(last["depth"])) == ("gpu-bound", pytest.approx(8, abs=1))
    assert 0 < int(last["launches/s"]) <= 60
