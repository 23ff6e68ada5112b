"""`command`: the user's own flow, such as a make target or a commercial simulator."""

from ...pack import Command
from ...testing import Finding, Test
from ...testing.command import CommandTest
from ..checkout import checkout_for
from ..trial import Trial


def tests(check: Command, trial: Trial) -> list[Test] | Finding:
    found = checkout_for(trial, check.files)
    if isinstance(found, Finding):
        return found
    checkout, bench = found
    editable = trial.pack.artifacts.edit
    return [
        CommandTest(
            name=check.name,
            checkout=checkout,
            bench=bench,
            options=check,
            editable=editable,
            seconds=check.timeout,
            control=check.control,
        )
    ]
