import pytest

from gatewright.tools import ToolError, git


@pytest.mark.parametrize("form", ["count", "parameters"])
def test_the_environment_can_trust_another_users_checkout_and_sets_nothing_else(tmp_path, monkeypatch, form):
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    for name in ("GIT_CONFIG_COUNT", "GIT_CONFIG_PARAMETERS"):
        monkeypatch.delenv(name, raising=False)
    root, foreign = tmp_path / "my project", {"GIT_TEST_ASSUME_DIFFERENT_OWNER": "1"}
    git(tmp_path, "init", str(root))
    with pytest.raises(ToolError, match="dubious ownership"):
        git(root, "status", env=foreign)
    if form == "count":
        monkeypatch.setenv("GIT_CONFIG_COUNT", "2")
        for index, (key, value) in enumerate([("core.editor", "ed"), ("safe.directory", str(root))]):
            monkeypatch.setenv(f"GIT_CONFIG_KEY_{index}", key)
            monkeypatch.setenv(f"GIT_CONFIG_VALUE_{index}", value)
    else:
        monkeypatch.setenv("GIT_CONFIG_PARAMETERS", f"'core.editor'='ed' 'safe.directory'='{root}'")
    assert git(root, "rev-parse", "--git-dir", env=foreign | {"GIT_CONFIG_COUNT": "0"}) == b".git\n"
    assert git(root, "config", "core.editor", may_fail=True) == b""
