"""The scope of a formal verdict: the conditions under which it holds, and what it leaves out."""

from msgspec import Struct

ParameterSet = tuple[tuple[str, str], ...]
"""Names and values, as in `Design.parameters`."""


class Scope(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """It is stored in traces, so a new field needs a default."""

    parameters: tuple[ParameterSet, ...] = ()
    """Each set of the top module's parameter values that the verdict covers."""
    undecided: tuple[ParameterSet, ...] = ()
    """Sets that were tried beside those, with no verdict."""
    defines: tuple[str, ...] = ()
    clocks: tuple[str, ...] = ()
    resets: tuple[str, ...] = ()
    """The inputs that every sequence starts by asserting, each after `!` if it is active low."""
    assumptions: tuple[str, ...] = ()
    transactions: tuple[str, ...] = ()
    """If only transfers were compared: each handshake, and what was done with the other ports."""
    black_boxes: tuple[str, ...] = ()
    """The instances whose insides were not looked at."""
    two_state: bool = False
    """Whether it is about hardware, where registers hold 0 or 1 and matched ones power up alike, and not about X."""
    shared: tuple[str, ...] = ()
    """The files that both sides of a comparison were built from, so that no fault in them can show."""
    not_elaborated: tuple[str, ...] = ()
    """Changed lines that no proof elaborated, as `path:line` or `path:first-last`."""

    def __str__(self) -> str:
        """One line, or nothing for a verdict that holds without conditions."""
        parts = {
            "parameters": " and ".join(map(describe_parameters, filter(None, self.parameters))),
            "undecided for": " and ".join(map(describe_parameters, self.undecided)),
            "defines": ", ".join(self.defines),
            "clocks": ", ".join(self.clocks),
            "starts in reset": ", ".join(self.resets),
            "assumes": ", ".join(f"`{assumption}`" for assumption in self.assumptions),
            "by transaction:": ", ".join(self.transactions),
            "black boxes": ", ".join(self.black_boxes),
            "registers hold": "0 or 1, and matched ones power up alike" if self.two_state else "",
            "on both sides": ", ".join(self.shared),
            "changed but not elaborated": ", ".join(self.not_elaborated),
        }
        stated = "; ".join(f"{label} {text}" for label, text in parts.items() if text)
        return f"Scope: {stated}." if stated else ""


def describe_parameters(values: ParameterSet) -> str:
    return "(" + ", ".join(f"{name}={value}" for name, value in values) + ")"
