"""`cocotb`: Python tests, built and run by Gatewright or by the services of a Compose file."""

from ...hdl import Design
from ...pack import Cocotb, assemble
from ...testing.cocotb.test import CocotbTest
from ...testing.findings import Finding, unbuilt
from ...testing.flow import Checkout
from ...testing.test import Test
from ..checkout import checkout_for
from ..trial import Trial


def tests(check: Cocotb, trial: Trial) -> list[Test] | Finding:
    pack, design = trial.pack, trial.design
    if not check.licensed:
        found = checkout_for(trial, check.paths)
    elif design.sources:
        paths = tuple(source.path for source in design.sources)
        found = Checkout({path: pack.files[path] for path in check.paths}, pack.folder, paths), Design(())
    else:
        found = unbuilt(f"There is nothing to check yet: write {', '.join(pack.artifacts.edit)}.")
    if isinstance(found, Finding):
        return found
    checkout, bench = found
    wrapper = assemble(pack, {path: checkout.files[path] for path in check.files if path not in design.files})
    return [
        CocotbTest(
            name=check.name,
            checkout=checkout,
            bench=bench,
            wrapper=wrapper,
            options=check,
            simulator=check.simulator,
            seconds=check.timeout,
            control=check.control,
        )
    ]
