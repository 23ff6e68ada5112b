"""A transaction testbench from a specification: a model writes drafts, and they vote on the reference model."""

from collections.abc import Mapping, Sequence

from msgspec import structs

from ...formal.transactions.comparison import required_handshakes
from ...hdl import Design
from ...models import Client, spent
from ..consensus import Draft
from ..report import Route, Testbench
from ..writers import Author, Brief, Tries
from .plan import Language
from .writing import from_drafts

_DRAFTS = 3


def from_specification(
    brief: Brief,
    client: Client,
    seconds: float,
    given: Mapping[str, Design | str],
    named: Sequence[str],
    language: Language,
) -> Testbench:
    """`given` drafts vote beside the model's."""
    author = Author(client, brief, Tries())
    interface = author.header().interface
    required_handshakes(interface, named)  # before any draft is paid for
    drafts = author.drafts(range(1, _DRAFTS + 1), interface.top)
    designs = {name: draft.design if isinstance(draft, Draft) else draft for name, draft in drafts}
    written = from_drafts(designs | dict(given), seconds, named, language, Route.SPECIFICATION)
    report = structs.replace(written.report, stages=tuple(author.stages), tokens=spent(client.journal))
    return Testbench(report, written.files)
