import os
import sys

import pytest
from support import BUILD, ROOT, output_of

sys.path.append(str(ROOT / "tests" / "tracer"))


@pytest.fixture(scope="session")
def prefix(tmp_path_factory):
    """An installation in a temporary folder: of the .deb that $PACKAGE names, or of the build."""
    root = tmp_path_factory.mktemp("installed")
    if package := os.environ.get("PACKAGE"):
        output_of("dpkg-deb", "--extract", package, root)
    else:
        output_of("meson", "install", "-C", BUILD, "--no-rebuild", "--destdir", root)
    return next(root.glob("**/bin/ktrace")).parent.parent
