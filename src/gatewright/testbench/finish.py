"""Writing the stand-alone testbench, and trying it in a real simulator."""

import re

from ..hdl import Design, Refusal, seal
from ..sim import Simulator, Waves, build
from ..sim.standalone import standalone
from .behaviour import Behaviour
from .report import Part, Report, Route, Testbench
from .script import Script, checked_samples
from .strengthen import Strengthened

NAME = "testbench.sv"
SECONDS = 30.0
"""The default time for strengthening."""


def finish(route: Route, found: Strengthened, behaviour: Behaviour | None) -> tuple[Testbench, str]:
    """The testbench with its report, and why the design that it was written from fails it, if it does."""
    script, waves = found.script, found.waves
    text = emit(script, waves)
    refusal = objection(text, behaviour.design) if behaviour else ""
    blind = [f"`{name}`" for name, column in waves.expected.items() if set(column) == {"x" * len(column[0])}]
    notes = [f"Never checked, since no value of it is known for sure: {', '.join(blind)}."] if blind else []
    if behaviour and behaviour.unmodelled:
        notes.append(
            f"The design has no netlist, so mutants were simulated and none was proved. {behaviour.unmodelled}"
        )
    is_hollow = bool(found.strength and found.strength.survived > found.strength.killed)
    if is_hollow:
        notes.append("So much is left open that most mutants pass.")
    if found.untried:
        notes.append(f"The mutants are a random sample. {found.untried} more were not tried: allow more time for them.")
    if found.stuck:
        more = f", or {len(found.stuck) - 3} more like these" * (len(found.stuck) > 3)
        notes.append(f"No input was found in the time that shows {', '.join(found.stuck[:3])}{more}.")
    if refusal:
        notes.append(f"The agreed design fails it in the simulator: {refusal}")
    report = Report(
        route,
        script.interface.top,
        trusted=bool(behaviour) and not refusal and not is_hollow and len(blind) < len(waves.expected),
        scenarios=tuple(Part(each.name, each.steps) for each in script.scenarios),
        steps=len(waves),
        samples=checked_samples(waves),
        mutants=found.strength,
        survivors=found.survivors,
        notes=tuple(notes),
    )
    return Testbench(report, {NAME: text}), refusal


def emit(script: Script, waves: Waves) -> bytes:
    named = [(each.name, start) for each, start in zip(script.scenarios, script.starts, strict=True)]
    return standalone(script.interface, waves, named, script.parameters).encode()


def objection(testbench: bytes, design: Design, simulator: Simulator | None = None, seconds: float = 120) -> str:
    """Why a design does not pass a testbench in a real simulator, or nothing if it does."""
    bench = Design.of(testbench, "tb", NAME)
    sealed = seal(design, bench)
    if isinstance(sealed, Refusal):
        return str(sealed)
    with build(bench, sealed, simulator) as built:
        if not built.ok:
            return built.log[:1000]
        outcome = built.run(seconds=seconds)
    return "" if outcome.ok and re.search(r"(?m)^PASS$", outcome.out) else outcome.out[:1000] or "It did not finish."
