import sys
from pathlib import Path

import pytest

sys.path.append(str(Path(__file__).parent.parent / "tracer"))
pytest.register_assert_rewrite("attaching", "standin")

import attaching  # noqa: E402
import standin  # noqa: E402


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    if not attaching.TARGET.exists():
        pytest.skip("needs x86-64, and the tracer with CUDA's headers")
    monkeypatch.chdir(tmp_path)
    yield
    standin.end_all()
