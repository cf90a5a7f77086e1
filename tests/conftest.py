import os
import tempfile
from pathlib import Path

import pytest

# No test may reach the internet or the user's own data: a mirror that is no address fails before any socket opens.
_data = tempfile.TemporaryDirectory()
os.environ["MOO_NAS_MIRROR"], os.environ["MOO_NAS_DATA"] = "nowhere", _data.name


@pytest.fixture(scope="session")
def shared():
    """The folder of real data beside the checkout. Tests that ask for it skip where it is absent."""
    folder = Path(__file__).parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("needs the real data in ../shared")
    return folder
