import sys

from support import ROOT

sys.path += [str(ROOT / "tests" / folder) for folder in ("cli", "gpu")]
