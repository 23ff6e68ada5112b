"""Writes `testbench.sv` and its report, and confirms in a simulator that the golden design passes it."""

from ..hdl import Design, Refusal
from ..sim import Simulator, Waves
from ..sim.standalone import standalone
from ..testing import Verdict
from ..testing.verilog import VerilogTestbench
from .golden import GoldenModel
from .ordering import early_inputs
from .plan import StimulusPlan, checked_samples
from .report import Part, Report, Route, Testbench
from .strengthen import Strengthened

NAME = "testbench.sv"
SECONDS = 30.0
"""The default time for strengthening."""


def with_report(route: Route, found: Strengthened, golden: GoldenModel | None) -> tuple[Testbench, str]:
    """The testbench with its report, and why the design that it was written from fails it, if it does."""
    plan, waves = found.plan, found.waves
    text = testbench_source(plan, waves, early_inputs(golden.circuit, waves) if golden and golden.circuit else ())
    refusal = why_it_fails(text, golden.design) if golden else ""
    unchecked = [f"`{name}`" for name, column in waves.expected.items() if set(column) == {"x" * len(column[0])}]
    notes = [f"Never checked, since no value of it is known for sure: {', '.join(unchecked)}."] if unchecked else []
    if golden and golden.unmodelled:
        notes.append(f"The design has no netlist, so mutants were simulated and none was proved. {golden.unmodelled}")
    is_mostly_unchecked = bool(found.strength and found.strength.survived > found.strength.killed)
    if is_mostly_unchecked:
        notes.append("So much is left open that most mutants pass.")
    if found.untried:
        notes.append(f"The mutants are a random sample. {found.untried} more were not tried: allow more time for them.")
    if found.cut_short:
        done = "was cut short" if found.strength else "did not begin, so no mutant was tried"
        notes.append(f"Strengthening {done}. Allow more time with --timeout.")
    if found.stuck:
        more = f", or {len(found.stuck) - 3} more like these" if len(found.stuck) > 3 else ""
        notes.append(f"No input was found in the time that shows {', '.join(found.stuck[:3])}{more}.")
    if refusal:
        notes.append(f"The agreed design fails it in the simulator: {refusal}")
    report = Report(
        route,
        plan.interface.top,
        trusted=bool(golden) and not refusal and not is_mostly_unchecked and len(unchecked) < len(waves.expected),
        scenarios=tuple(Part(scenario.name, scenario.steps) for scenario in plan.scenarios),
        steps=len(waves),
        samples=checked_samples(waves),
        mutants=found.strength,
        survivors=found.survivors,
        notes=tuple(notes),
    )
    return Testbench(report, {NAME: text}), refusal


def testbench_source(plan: StimulusPlan, waves: Waves, early: tuple[str, ...] = ()) -> bytes:
    named = [(scenario.name, start) for scenario, start in zip(plan.scenarios, plan.starts, strict=True)]
    return standalone(plan.interface, waves, named, plan.parameters, early).encode()


def why_it_fails(testbench: bytes, design: Design, simulator: Simulator | None = None, seconds: float = 120) -> str:
    """Why a design does not pass a testbench in a real simulator, or nothing if it does."""
    bench = Design.of(testbench, "tb", NAME)
    test = VerilogTestbench(bench=bench, pass_="^PASS$", simulator=simulator, seconds=seconds)
    sealed = test.seal(design)
    if isinstance(sealed, Refusal):
        return str(sealed)
    finding = test.run(sealed)
    return "" if finding.verdict == Verdict.PASS else finding.feedback
