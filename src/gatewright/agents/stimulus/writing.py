"""Found stimulus as a testbench, which expects the outputs that the design gave."""

import re
from collections.abc import Iterator

from msgspec import structs
from pyslang.syntax import SyntaxKind

from ... import hdl
from ...hdl import Design, Interface
from ...hdl.parsing import nodes
from ...sim import Waves, escaped
from ...sim.standalone import standalone

ADDED = "searched_stimulus"
_NOTE = "// Added by stimulus search. It drives a second instance, so fast that it ends before the tests above do.\n"


def testbenches(
    face: Interface, waves: Waves, parameters: tuple[tuple[str, str], ...], start: Design, path: str
) -> Iterator[bytes]:
    """Texts for `path`, the best first: added to the user's own tests, in their place, and then with no checks.

    The last is for a design that simulators disagree on, as they may where nothing resets it.
    """
    text = standalone(face, waves, parameters=parameters)
    if added := _added(text, start, path):
        yield added
    for each in (text, standalone(face, structs.replace(waves, expected={}), parameters=parameters)):
        yield each.replace("\nmodule tb;", f"\nmodule {escaped(start.top or 'tb')};").encode()


def _added(text: str, start: Design, path: str) -> bytes | None:
    parsed = hdl.parse(start)
    if parsed.errors or ADDED in hdl.names(start).words:
        return None
    top = next(
        (each for each in nodes(parsed.root, SyntaxKind.ModuleDeclaration) if each.header.name.valueText == start.top),
        None,
    )
    span = parsed.span(top.endmodule) if top else None
    if span is None or span[0].path != path:
        return None
    module = re.sub(r"(?s).*?\nmodule tb;", f"module {ADDED};\n  timeunit 1fs; timeprecision 1fs;", text, count=1)
    module = re.sub(r'\s*\$display\("PASS"\);\s*\$finish;', "", module)
    data = hdl.splice(span[0].data, [(span[1], span[1], f"  {ADDED} searched ();\n".encode())])
    return data + f"\n{_NOTE}{module}".encode()
