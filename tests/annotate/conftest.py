import sys
from pathlib import Path

import pytest

sys.path.append(str(Path(__file__).parent.parent / "tracer"))
pytest.register_assert_rewrite("standin")

import standin  # noqa: E402


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    if not standin.APP.exists():
        pytest.skip("needs the tracer, and so CUDA's headers")
    monkeypatch.chdir(tmp_path)
    yield
    while standin.started:
        standin.started.pop().kill()
