import json
import os
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def data():
    """The folder of public data sets. Tests that need it skip without it."""
    folder = os.environ.get("GATEWRIGHT_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("set GATEWRIGHT_DATA to the folder of public data sets")
    return Path(folder)


@pytest.fixture(autouse=True)
def _own_evidence(tmp_path_factory, monkeypatch):
    """No test sees the evidence that another cached, nor the user's git settings."""
    monkeypatch.setenv("GATEWRIGHT_EVIDENCE", str(tmp_path_factory.mktemp("evidence")))
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)


@pytest.fixture
def project(tmp_path, monkeypatch):
    """`project({path: text})` writes files into the current folder, a new one, and gives the path of harness.md."""
    root = tmp_path / "my project"
    root.mkdir()
    monkeypatch.chdir(root)

    def write(files):
        for name, content in files.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return root / "harness.md"

    return write


@pytest.fixture
def cli():
    """`cli("check", "--json")` runs the real command in the current folder. The result has `.json` too."""

    def run(*arguments, **options):
        argv = [sys.executable, "-m", "gatewright", *map(str, arguments)]
        done = subprocess.run(argv, capture_output=True, text=True, timeout=600, **options)
        done.json = json.loads(done.stdout) if "--json" in arguments and done.stdout else None
        return done

    return run
