import sys
from pathlib import Path

import pytest

sys.path += [str(Path(__file__).parents[1] / folder) for folder in ("cli", "import")]
pytest.register_assert_rewrite("pairs")
