"""`equiv`'s verdicts on generated twins, and the netlists behind them, against Icarus and Verilator."""

from msgspec import structs

from gatewright.formal import Equivalence, compare
from gatewright.hdl import Design, errors, interface, seal
from gatewright.hdl.modelling.stale_reads import stale_read
from gatewright.netlist import Unmodelled, netlist, random_stimulus, simulate
from gatewright.sim import Failure, Simulator, Waves, replay

from .designs import INPUTS, WIDTH, Generator
from .trial import Trial

_STEPS, _RUNS, _BATCH, _SECONDS = 700, 3, 12, 5


def trial(draw, verilator):
    return _batch(draw) if verilator else _pair(draw)


def runs_from_reset(draw, design):
    """It starts in reset. One run of them then stays out of reset, so as to reach deep state."""
    stimulus = random_stimulus(interface(design), _STEPS, lanes=64, seed=draw.getrandbits(32))
    runs = [stimulus.waves(lane) for lane in (0, *draw.sample(range(1, 64), _RUNS - 1))]
    starts = ["1"] * 4
    resets = [starts + ["0"] * (_STEPS - len(starts)), *(starts + run.inputs["rst"][len(starts) :] for run in runs[1:])]
    return [structs.replace(run, inputs={**run.inputs, "rst": reset}) for run, reset in zip(runs, resets, strict=True)]


def first_difference(expected, actual):
    found = next(Waves({}, expected=expected, outputs=actual).mismatches(), None)
    return (
        found
        and f"`{found[1]}` is {actual[found[1]][found[0]]}, not {expected[found[1]][found[0]]}, in step {found[0]}"
    )


def _pair(draw):
    texts = Generator(draw).twins()
    files = dict(zip(("reference.sv", "candidate.sv"), texts, strict=True))
    designs = [seal(Design.of(text, "top")) for text in texts]
    if faults := errors(designs[0]) or errors(designs[1]):
        return Trial("illegal", f"The generator wrote illegal source: {faults[0]}", files)
    found, steps = compare(*designs, seconds=_SECONDS), 0

    def result(fault=""):
        return Trial(found.verdict, fault, files, steps, sum(text.count("\n") for text in texts))

    def in_icarus(waves):
        return [replay(design, waves, Simulator.ICARUS) for design in designs]

    if found.counterexample:
        wanted, actual = in_icarus(found.counterexample)
        if isinstance(wanted, Failure) or isinstance(actual, Failure):
            return Trial("refused by Icarus")
        steps += 2 * len(wanted)
        if not first_difference(wanted.outputs, actual.outputs):
            return result("False difference: Icarus does not show it.")
    runs = runs_from_reset(draw, designs[0])
    for waves in runs if found.verdict == Equivalence.EQUIVALENT else runs[:1]:
        wanted, actual = in_icarus(waves)
        if isinstance(wanted, Failure) or isinstance(actual, Failure):
            return Trial("refused by Icarus")
        steps += 2 * len(waves)
        if found.verdict == Equivalence.EQUIVALENT and (said := first_difference(wanted.outputs, actual.outputs)):
            return result(f"False proof: in Icarus, {said}.")
        # Whatever the verdict, a netlist that knows a value that the simulator does not give could prove a falsehood.
        for name, design, seen in zip(files, designs, (wanted, actual), strict=True):
            circuit = netlist(design, waves.clocks)
            if waves is runs[0] and not isinstance(circuit, Unmodelled) and not stale_read(design):
                modelled = simulate(circuit, waves).outputs
                if said := first_difference(modelled, seen.outputs) or first_difference(seen.outputs, modelled):
                    return result(f"Inexact model: the netlist of {name} and Icarus disagree: {said}.")
    return result()


def _batch(draw):
    """Many twins side by side in one build. Each must run as its netlist does, and as its twin if they were proved."""
    sources, instances, ports, circuits, proved = [], [], [], {}, []
    for number in range(_BATCH):
        generator = Generator(draw, f"d{number}", two_state=True)
        original, edited = generator.twins()
        tops, outputs = (f"d{number}", f"e{number}"), [f"y{index}" for index in range(len(generator.outputs))]
        texts = (original, _renamed(edited, *tops))
        designs = [seal(Design.of(text, top)) for text, top in zip(texts, tops, strict=True)]
        if faults := errors(designs[0]) or errors(designs[1]):
            return Trial("illegal", f"The generator wrote illegal source: {faults[0]}", {"design.sv": original})
        if compare(*designs, seconds=_SECONDS).verdict == Equivalence.EQUIVALENT:
            proved += [(f"{tops[0]}_{output}", f"{tops[1]}_{output}") for output in outputs]
        for text, top, design in zip(texts, tops, designs, strict=True):
            sources.append(text)
            ports += [f"output [{WIDTH - 1}:0] {top}_{output}" for output in outputs]
            instances.append(f"{top} u{top}({', '.join(f'.{output}({top}_{output})' for output in outputs)}, .*);")
            circuits[top] = design
    text = "\n".join([*sources, f"module batch({INPUTS}, {', '.join(ports)});", *instances, "endmodule\n"])
    batch = seal(Design.of(text, "batch"))
    waves = runs_from_reset(draw, batch)[0]
    seen = replay(batch, waves, Simulator.VERILATOR)

    def result(fault=""):
        return Trial("batch in Verilator", fault, {"batch.sv": text}, 2 * _BATCH * len(waves), text.count("\n"))

    if isinstance(seen, Failure):
        return result(f"Verilator failed: {seen.message[:600]}")
    for original, twin in proved:
        if said := first_difference({twin: seen.outputs[original]}, seen.outputs):
            return result(f"False proof: in Verilator, {said}.")
    for top, design in circuits.items():
        if not isinstance(circuit := netlist(design, waves.clocks), Unmodelled):
            modelled = {f"{top}_{name}": column for name, column in simulate(circuit, waves).outputs.items()}
            if said := first_difference(modelled, seen.outputs):
                return result(f"Inexact model: in Verilator, {said}.")
    return result()


def _renamed(text, old, new):
    return text.replace(f"module {old}(", f"module {new}(").replace(f"{old}_", f"{new}_")
