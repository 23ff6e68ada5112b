import pytest

from gatewright.tools import redact, redact_for_publishing


@pytest.mark.parametrize("name", ["MY_KEY", "my_token", "SITE_CREDENTIALS"])
def test_the_values_of_secret_variables_are_masked(monkeypatch, name):
    monkeypatch.setenv(name, "hunter-22")
    assert redact("a hunter-22 b") == redact_for_publishing("a hunter-22 b") == "a [secret] b"


@pytest.mark.parametrize("word", ["correcthorsebattery", "ghp_" + "a" * 30])
def test_what_could_be_a_name_in_a_design_is_masked_only_for_publishing(monkeypatch, word):
    monkeypatch.setenv("MY_PASSWORD", "correcthorsebattery")
    assert (redact(word), redact_for_publishing(word)) == (word, "[secret]")
