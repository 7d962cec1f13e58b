import pytest

pytest.register_assert_rewrite("standin")

import standin  # noqa: E402


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    """Runs each test in an empty folder, and leaves none of its programs running."""
    if not standin.APP.exists():
        pytest.skip("needs the tracer, and so CUDA's headers")
    monkeypatch.chdir(tmp_path)
    yield
    standin.end_all()
