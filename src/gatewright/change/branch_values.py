"""Parameter values to try when those that a repository uses leave a changed generate branch untaken."""

import re
from collections.abc import Iterator

from msgspec import structs

from .. import hdl
from ..hdl import Design
from ..hdl.parameter_values import neighbouring_values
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
