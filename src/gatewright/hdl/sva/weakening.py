"""Finding edits that would let a design escape the assertions that it started with."""

import itertools
from collections.abc import Callable

from ..assertions import ASSERTIONS, without_assertions
from ..design import Design
from ..expansion import expand
from ..parsing import nodes, parse, syntax_errors
from .helper_logic import changed_helper
from .specification import Role, Specification, Statement


def weakening(
    start: Specification | Design,
    now: Specification,
    is_editable: Callable[[str], bool],
    is_agents: Callable[[str], bool],
) -> str:
    """What was weakened, or nothing. `start` is a design with FORMAL defined, if its assertions could not be read.

    An assertion keeps its text, and in each instance its clock, conditions, declarations and parameter values. So does
    the helper logic of one that stands in the design.
    """
    if isinstance(start, Design):
        written, kept = _written(start), {_dense(own.assertion.text) for own in now.statements}
        added = [own for own in _assumptions(now) if is_editable(own.assertion.path)]
        added = [own for own in added if _dense(own.assertion.text) not in written]
        lost = [text for dense, text in written.items() if dense not in kept]
    else:
        before, after = _meanings(start), _meanings(now)
        added = [own for own in _assumptions(now) if is_editable(own.assertion.path) and not own.meanings <= before]
        texts = {own.assertion.text for own in now.statements}  # all that is known of one that is not supported
        checked = (own for own in start.statements if own.assertion.role is not Role.ASSUME)
        lost = [
            _named(own, is_editable)
            for own in checked
            if not is_agents(own.assertion.path) and not (own.meanings <= after and own.assertion.text in texts)
        ]
        lost += [_named(own, is_editable) for own in _assumptions(now) if not added and not own.meanings <= before]
    if added:
        return f"{added[0].assertion}: a new assumption could make any assertion true. Remove it."
    if lost:
        what = "or its instance, clock, condition, declarations or parameters were"
        return f"This assertion was removed or changed, {what}. Put it back.\n    {lost[0][:300]}"
    if isinstance(start, Specification):
        inline = [own for own in start.statements if is_editable(path := own.assertion.path) and not is_agents(path)]
        asserted = {signal.path for own in inline for signal in own.signals}
        if helper := asserted and changed_helper(start.design, now.design, asserted):
            return f"`{helper}` feeds an assertion and no output, so it is part of that assertion. Put it back."
    return ""


def _named(statement: Statement, is_editable: Callable[[str], bool]) -> str:
    assertion = statement.assertion
    return assertion.text if is_editable(assertion.path) else str(assertion)  # any other file may be private


def _assumptions(specification: Specification) -> list[Statement]:
    return [own for own in specification.statements if own.assertion.role is Role.ASSUME]


def _meanings(specification: Specification) -> set[tuple[str, ...]]:
    return {meaning for own in specification.statements for meaning in own.meanings}


def _dense(text: str) -> str:
    return "".join(text.split())


def _written(design: Design) -> dict[str, str]:
    """Each assertion's text, by the same without spaces. The design need not be legal."""
    texts = (" ".join(str(node).split()) for node in nodes(parse(expand(design)).root, *ASSERTIONS))
    return {_dense(text): text for text in texts}


def formal_only(plain: Design, formal: Design) -> dict[str, tuple[str, str]]:
    """By file, the code other than assertions that is there only without FORMAL, and only with it."""
    if syntax_errors(plain) or syntax_errors(formal):
        return {}
    found = {}
    for ours, theirs in zip(*(without_assertions(expand(own)).sources for own in (plain, formal)), strict=True):
        lines = (map(_code, source.text.split("\n")) for source in (ours, theirs))
        differing = [pair for pair in itertools.zip_longest(*lines, fillvalue="") if pair[0] != pair[1]]
        if differing:
            found[ours.path] = "".join(line for line, _ in differing), "".join(line for _, line in differing)
    return found


def _code(line: str) -> str:
    return _dense(line).replace("initialbeginend", "")
