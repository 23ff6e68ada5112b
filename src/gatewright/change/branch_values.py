"""Parameter values to try when those that a repository uses could hide a change."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from msgspec import structs

from .. import hdl
from ..hdl import Design
from ..hdl.changed_code import TokenChanges
from ..hdl.parameter_values import is_meant_for, neighbouring_values
from ..hdl.scanning import code
from ..hdl.scope import ParameterSet

_COMPARED = r"""\b{}\s*(?:[=!]==?|[<>]=?)\s*(\d+\b(?!')|"[\w ]*")"""


def other_values(design: Design, path: str) -> Iterator[ParameterSet]:
    """Sets that move one parameter: to a value that the module compares it with, or else to one next to its own."""
    text = code(design.files[path]).decode("latin-1")
    compared = [
        ((name, value),)
        for name in hdl.parameter_names(design)
        for literal in re.findall(_COMPARED.format(re.escape(name)), text)
        for value in ([literal, str(int(literal) + 1)] if literal.isdigit() else [literal])
    ]
    yield from dict.fromkeys([*compared, *neighbouring_values(structs.replace(design, parameters=()))])


def moving_named_parameters(designs: Sequence[Design], changed: TokenChanges) -> Iterator[ParameterSet]:
    """A set for each parameter of both versions that the change uses more or less often, as when `W-1` becomes `7`.

    It doubles the parameter where that is legal, which keeps a power of two.
    """
    removed, added = (
        Counter(token.text.decode("latin-1") for token in own) for own in (changed.removed, changed.added)
    )
    old, new = map(hdl.parameter_names, designs)
    named = [name for name in new if name in old and removed[name] != added[name]]
    near = list(neighbouring_values(structs.replace(designs[1], parameters=()))) if named else []
    for name in named:
        own = (values for values in reversed(near) if values[0][0] == name)
        if legal := next((values for values in own if all(is_meant_for(side, values) for side in designs)), None):
            yield legal
