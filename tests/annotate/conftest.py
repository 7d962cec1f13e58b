import sys

from support import ROOT

sys.path.append(str(ROOT / "tests" / "tracer"))

from tracer.conftest import in_own_folder  # noqa: E402, F401
