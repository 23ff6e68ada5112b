import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def data():
    """The folder of public data sets. Tests that need it skip without it."""
    folder = os.environ.get("GATEWRIGHT_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("set GATEWRIGHT_DATA to the folder of public data sets")
    return Path(folder)
