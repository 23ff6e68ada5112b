"""`vectors`: a table of inputs and expected outputs, a row for each clock cycle."""

from msgspec import structs

from ... import hdl
from ...hdl import Design, Direction
from ...pack import Table, Vectors, bits_of, is_aside, read_table
from ...sim import Failure, Simulator, Waves, replay
from ...testing.findings import Finding, Verdict, failed, faulty, passed, unbuilt
from ...testing.mismatches import compared
from ...tools import InputError
from ..trial import Trial


def run(check: Vectors, trial: Trial) -> Finding:
    samples = 0.0
    for path in check.files:
        wanted = expectation(check, trial, path)
        finding = wanted if isinstance(wanted, Finding) else against(wanted, trial, check.simulator, check.timeout)
        if finding.verdict != Verdict.PASS:
            where = f"In {path}: " if len(check.files) > 1 else ""
            return structs.replace(finding, feedback=where + finding.feedback)
        if not finding.metrics["samples"]:
            return faulty(f"{path} has no expected value for any output, and zero samples is no pass.")
        samples += finding.metrics["samples"]
    return passed(mismatches=0, samples=samples)


def waves(check: Vectors, trial: Trial) -> Waves | None:
    """Those of the first table that the design fails, or else of the last."""
    seen = None
    for path in check.files:
        wanted = expectation(check, trial, path)
        seen = wanted if isinstance(wanted, Finding) else simulated(wanted, trial, check.simulator, check.timeout)
        if isinstance(seen, Finding) or any(seen.mismatches()):
            break
    return seen if isinstance(seen, Waves) else None


def simulated(wanted: Waves, trial: Trial, simulator: Simulator | None = None, seconds: float = 60) -> Waves | Finding:
    """The waves with the design's outputs, or the finding that it could not give them."""
    sealed = trial.sealed()
    if isinstance(sealed, Finding):
        return sealed
    if driven := hdl.driven_inputs(sealed):
        return unbuilt(trial.describe(driven))
    seen = replay(sealed, wanted, simulator, seconds)
    if isinstance(seen, Failure):
        if faults := hdl.errors(trial.design):
            return unbuilt(f"The design does not compile.\n{trial.describe(faults)}")
        return structs.replace(failed(seen.message[:1200]), timed_out="did not end" in seen.message)
    if missing := [name for name in wanted.expected if name not in seen.outputs]:
        return unbuilt(f"`{sealed.top}` has no output `{missing[0]}`.")
    return seen


def against(wanted: Waves, trial: Trial, simulator: Simulator | None = None, seconds: float = 60) -> Finding:
    """The finding for the design under waves that have expected values."""
    seen = simulated(wanted, trial, simulator, seconds)
    return seen if isinstance(seen, Finding) else compared(seen, trial.design, trial.explain)


def expectation(check: Vectors, trial: Trial, path: str) -> Waves | Finding:
    """One of the check's tables as waves for the design's ports, or the finding that the ports do not fit it."""
    sealed = trial.sealed()
    if isinstance(sealed, Finding):
        return sealed
    try:
        table = read_table(
            path, trial.candidate.get(path, b"") if path in trial.pack.artifacts.edit else trial.pack.files[path]
        )
    except InputError as error:  # the user's own table was read when the pack was compiled, so an agent wrote this
        return unbuilt(str(error))
    found = _as_waves(table, sealed, check, trial.pack.evaluator.clocks)
    if isinstance(found, Waves):
        return found
    faults = hdl.errors(trial.design)
    return unbuilt(f"The design does not compile.\n{trial.describe(faults)}" if faults else found)


def _as_waves(table: Table, design: Design, check: Vectors, named_clocks: tuple[str, ...]) -> Waves | str:
    face = hdl.interface(design)
    if face is None:
        return f"`{design.top}` cannot be elaborated."
    names = {port.name for port in face.ports}
    ports = {table.column(port.name, names): port for port in face.ports}
    clocks = {name: True for name in named_clocks if name in names}
    for clock in face.clocks:
        # An edge-triggered input with a column of its own, and no clock's name, is data.
        is_data = named_clocks or (table.column(clock.name, names) and not hdl.is_clock_name(clock.name))
        if clock.name in clocks or not is_data:
            clocks[clock.name] = clock.rising
    steps = 2 if clocks else 1
    inputs = {name: ["0", "1"][:: 1 if rising else -1] * len(table.lines) for name, rising in clocks.items()}
    expected = {}
    outputs, settled = ({table.column(name, names - {name}) for name in each} for each in (check.outputs, check.inputs))
    for name, cells in table.columns.items():
        port = ports.get(name)
        if name not in outputs and (port.name in clocks if port else is_aside(name)):
            continue
        if port is None or not port.width:
            return f"`{design.top}` has no port `{name}`, which {table.path} has a column for."
        if table.widths.get(name, port.width) != port.width:
            return f"`{port.name}` is {port.width} bits wide, but {table.path} gives it {table.widths[name]}."
        is_input = port.direction == Direction.INPUT
        if name in (outputs if is_input else settled):
            return f"`{port.name}` must be an {'output' if is_input else 'input'}."
        if is_input and not outputs and name not in settled and port.name in hdl.unread_inputs(design):
            return f"`{port.name}` is an input that nothing reads. If that is meant, list the check's `outputs`."
        values = {cell: bits_of(cell, port.width) for cell in set(cells)}
        for row, cell in enumerate(cells if None in values.values() else ()):
            if values[cell] is None:
                return f"{table.path}:{table.lines[row]}: {cell} does not fit `{port.name}`, of {port.width} bits."
        if is_input:  # any value will do for "don't care", and X would spread through an honest design
            inputs[port.name] = [str(values[cell]).replace("x", "0") for cell in cells for _ in range(steps)]
        else:
            expected[port.name] = [each for cell in cells for each in (str(values[cell]), "x" * port.width)[:steps]]
    if not expected:
        return f"None of the columns of {table.path} is an output of `{design.top}`."
    return Waves(inputs, tuple(clocks), expected)
