import pytest

from tests.suites.samples import gates


@pytest.fixture
def suite(tmp_path):
    return gates(tmp_path / "my suite")


@pytest.fixture
def out(tmp_path):
    return tmp_path / "the results"
