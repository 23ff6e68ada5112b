"""Writes generated stimulus as a testbench that expects the design's present outputs."""

import re
from collections.abc import Iterator

from msgspec import structs

from ... import hdl
from ...hdl import Design, Interface, escaped
from ...hdl.versions import with_member
from ...sim import Waves
from ...sim.standalone import standalone

ADDED = "searched_stimulus"
_NOTE = "// Added by stimulus search. It drives a second instance, so fast that it ends before the tests above do.\n"


def testbenches(
    interface: Interface, waves: Waves, parameters: tuple[tuple[str, str], ...], start: Design, path: str
) -> Iterator[bytes]:
    """Texts for `path`, the best first: added to the user's own tests, in their place, and then with no checks.

    The last is for a design that simulators disagree on, as they may where nothing resets it.
    """
    text = standalone(interface, waves, parameters=parameters)
    if added := _added(text, start, path):
        yield added
    for testbench in (text, standalone(interface, structs.replace(waves, expected={}), parameters=parameters)):
        yield testbench.replace("\nmodule tb;", f"\nmodule {escaped(start.top or 'tb')};").encode()


def _added(text: str, start: Design, path: str) -> bytes | None:
    if hdl.syntax_errors(start) or ADDED in hdl.names(start).words:
        return None
    data = with_member(start, f"  {ADDED} searched ();\n").files.get(path)
    if data is None or data == start.files[path]:  # the top module ends in another file, or in a macro
        return None
    module = re.sub(r"(?s).*?\nmodule tb;", f"module {ADDED};\n  timeunit 1fs; timeprecision 1fs;", text, count=1)
    module = re.sub(r'\s*\$display\("PASS"\);\s*\$finish;', "", module)
    return data + f"\n{_NOTE}{module}".encode()
