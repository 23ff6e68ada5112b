"""`vectors`: tables of inputs and expected outputs, with a row for each clock cycle."""

from ...pack import Vectors, read_table
from ...testing.findings import Finding, unbuilt
from ...testing.test import Test
from ...testing.vectors import VectorTest
from ...tools import InputError
from ..trial import Trial


def tests(check: Vectors, trial: Trial) -> list[Test] | Finding:
    found: list[Test] = []
    for path in check.files:
        data = trial.candidate.get(path, b"") if path in trial.pack.artifacts.edit else trial.pack.files[path]
        try:
            table = read_table(path, data)
        except InputError as error:  # the user's own table was read when the pack was compiled, so an agent wrote this
            return unbuilt(str(error))
        found.append(
            VectorTest(
                name=path,
                table=table,
                outputs=check.outputs,
                inputs=check.inputs,
                simulator=check.simulator,
                seconds=check.timeout,
            )
        )
    return found
