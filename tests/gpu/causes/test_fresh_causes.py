"""Records every workload anew, and holds those traces to the checks of tests/causes."""

import os
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest
from support import ROOT, run


@pytest.mark.skipif(not all(map(find_spec, ["torch", "jax"])), reason="needs torch and jax")
def test_fresh_traces_pass_the_checks_of_recorded_ones(tmp_path):
    recorder = Path(__file__).with_name("record.py")
    recording = run(sys.executable, recorder, "--into", tmp_path, timeout=600)
    assert recording.returncode == 0, recording.stdout + recording.stderr
    checks = run(
        *(sys.executable, "-m", "pytest", "-q", "--tb=line", "-n", "8", ROOT / "tests" / "causes"),
        *("-k", "not test_simulated_causes and not test_public"),
        env=os.environ | {"KTRACE_RECORDINGS": str(tmp_path)},
        timeout=600,
    )
    assert checks.returncode == 0, checks.stdout
