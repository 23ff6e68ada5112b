"""Has a model write the testbenches for a harness that has only a specification, before any design is written."""

from pathlib import Path

import msgspec
from msgspec import structs

from ..agents import AgentOptions
from ..models import Journal, Limit
from ..mutation import Counts
from ..mutation.text import summary
from ..pack import Harness, Simulate
from ..project import Finder, Project
from ..testbench import NAME, Report, find_header
from ..testbench.generate import Brief, from_specification
from ..tools import read_text
from .layout import Layout

_FOLDER = "gatewright-gate"
_PASS = "^PASS$"
_STRENGTHENING_SECONDS = 30
_MOST_CONTEXT = 60_000


def write_gate(harness: Harness, options: AgentOptions, journal: Journal) -> Harness:
    """The harness with a model-written testbench as its check, and another, of fresh stimulus, as its hidden check.

    Both are private, and no conversation that wrote them is one that an agent has. Over the same journal it pays only
    for what is new. Raises InputError if no design agrees with the testbench, since it would then accept nothing good.
    """
    settings, budget = harness.settings, harness.settings.budget
    if not harness.goal:
        raise harness.error("checks", "the harness has no checks, and no specification to write any from.")
    project = harness.project()
    client = options.client(journal, Limit(budget.tokens, budget.cost, budget.time))
    seconds = min(_STRENGTHENING_SECONDS, budget.time / 10) if budget.time else _STRENGTHENING_SECONDS
    made = from_specification(_brief(harness, project), client, seconds)
    report = made.testbench.report
    if not report.trusted:
        why = "\n".join(
            [*report.notes, *(f"{ambiguity.question}\n{ambiguity.table}" for ambiguity in report.ambiguities)]
        )
        raise harness.error("checks", f"no gate could be validated. Say more exactly what the design must do.\n{why}")
    files = made.testbench.files | {"held_back.sv": made.held_back, "report.json": msgspec.json.encode(report)}
    written = {f"{_FOLDER}/{name}": data for name, data in files.items()}
    exists = Finder(project).definition(report.top, project.folder, ())
    held_back = Simulate(name="held_back", files=(f"{_FOLDER}/held_back.sv",), pass_=_PASS, top="tb")
    settings = structs.replace(
        settings,
        top=report.top,
        edit=settings.edit if settings.edit or exists else (f"{report.top}.sv",),
        checks=(Simulate(files=(f"{_FOLDER}/{NAME}",), pass_=_PASS, top="tb"),),
        hidden=(held_back,) if settings.hidden is None else settings.hidden,
        private=(*settings.private, *written),
        notes=(*settings.notes, *_notes(report)),
    )
    heading = ["Left open by the specification:"] if made.left_open else []
    goal = "\n\n".join([made.specification, *heading, *made.left_open])
    return structs.replace(harness, settings=settings, goal=goal, written=harness.written | written)


def _brief(harness: Harness, project: Project) -> Brief:
    """The goal, with the files that it may refer to: those to read, and the design as it is, if one is named."""
    settings, layout = harness.settings, Layout(harness, project)
    if settings.parameters[1:]:
        raise harness.error("parameters", "a testbench is written for one parameter set. Keep one, or list `checks`.")
    parameters = tuple(pair for values in settings.parameters for pair in values.items())
    is_named = bool(settings.top or settings.edit or settings.sources)
    top = settings.top or (layout.top if is_named and not find_header(harness.goal, "", parameters) else "")
    paths = [path for path in (*layout.read, *(layout.sources if is_named else ())) if project.exists(path)]
    context = {path: read_text(Path(path), project.read(path)) for path in paths if path not in layout.private}
    if sum(map(len, context.values())) > _MOST_CONTEXT:
        raise harness.error(
            "checks",
            f"the design and the files to read have more than {_MOST_CONTEXT} characters, too many to write a gate "
            "from. List a testbench under `checks:`. `gatewright testbench --reference` can write one.",
        )
    resets = [name.replace("~", "!") for name in harness.settings.reset]
    return Brief(harness.goal, top, context, parameters, harness.settings.clock or None, resets or None)


def _notes(report: Report) -> list[str]:
    return [
        f"The gate is model-written, from the specification alone: {len(report.scenarios)} scenarios and "
        f"{report.samples} checked values. {report.votes}. {summary(report.mutants or Counts())}",
        *(f"Ambiguous, and not checked: {ambiguity.question}\n{ambiguity.table}" for ambiguity in report.ambiguities),
        *report.notes,
    ]
