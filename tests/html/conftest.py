import sys

import pytest
from browser import CHROMIUM, Browser
from support import ROOT

sys.path.append(str(ROOT / "tests" / "cli"))


@pytest.fixture(scope="session")
def chromium(tmp_path_factory):
    if not CHROMIUM:
        pytest.skip("Chromium is not installed")
    browser = Browser(tmp_path_factory.mktemp("profile"))
    yield browser
    browser.close()
