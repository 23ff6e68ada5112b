"""Finding a module header in a specification, or in a model's reply."""

import re
from collections.abc import Sequence

from msgspec import Struct, structs

from .. import hdl
from ..hdl import Design, Interface
from .plan import Parameters

_COMMENT = r"//[^\n]*|/\*.*?\*/"
_HEADER = re.compile(
    rf"(?:^|(?<=[`:]))[ \t]*(?P<text>module\s+(?P<name>\w+)\s*(?=[#(])(?>{_COMMENT}|[^;`])*+;"
    rf"(?:(?>\s|{_COMMENT})*+(?:input|output|inout|parameter|localparam)\b(?>{_COMMENT}|[^;`])*+;)*+)"
    r"(?P<body>(?:(?!\bmodule\b|```).)*?\bendmodule\b)?",
    re.MULTILINE | re.DOTALL,
)


class Header(Struct, frozen=True):
    text: str
    interface: Interface
    empty: Design
    """The module with nothing in it."""

    def with_clocking(self, clocks: Sequence[str] | None, resets: Sequence[str] | None) -> "Header":
        """With the user's clocks and resets. Raises InputError if one is not an input."""
        empty = self.empty.with_clocking(clocks, resets)
        hdl.check_clocking(empty)
        clocking = (hdl.interface(empty) or self.interface).clocking
        return Header(self.text, structs.replace(self.interface, clocking=clocking), empty)


def find_header(text: str, top: str = "", parameters: Parameters = (), whole: bool = False) -> Header | None:
    """The last header that has no body, or that of `top`. With `whole`, one with a body will do.

    A specification's whole modules are as often parts to build on as the module to write.
    """
    for match in reversed(list(_HEADER.finditer(text))):
        has_body = re.sub(rf"(?s){_COMMENT}|\s|endmodule|\.\.\.", "", match["body"] or "")
        if match["name"] == top if top else whole or not has_body:
            design = structs.replace(Design.of(f"{match['text']}\nendmodule\n", match["name"]), parameters=parameters)
            interface = None if hdl.errors(design) else hdl.interface(design)
            if interface and interface.outputs and all(port.width for port in interface.ports):
                return Header(match["text"], interface, hdl.expand(design))
    return None
