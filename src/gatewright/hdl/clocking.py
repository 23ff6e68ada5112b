"""Clock and reset inference: which inputs of a design are clocks and resets, and on what evidence.

This is the one place that decides. Everything that drives a design asks `interface(design).clocking`.
"""

import enum
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import TypeVar

from msgspec import Struct, structs
from pyslang import ast

from .design import Design
from .parsing import Node, nodes, reads

_CLOCK = re.compile(r"(?i)(.*_)?[a-z]?(clk|clock)(_?(\d+|[a-z]|in|sys|fast|slow|rd|wr|src|dst|tx|rx))?(_in?)?")
_RESET = re.compile(r"(?i)(.*_)?([a-z]{0,2})(?<!fi)(?<!bu)(?<!wo)(rst|reset)_?(?P<low>n|b|ni|l|n_i)?(_(i|in))?")
"""Only a hint. It leaves out the English words that end in the same letters."""


class Basis(enum.StrEnum):
    """The evidence that an input is a clock or a reset."""

    EDGE = "used on an edge"
    ASYNCHRONOUS = "used as an asynchronous reset"
    STRUCTURE = "gives registers a fixed value"
    NAME = "its name alone"
    PACK = "recorded in the pack"
    GIVEN = "given by the user"


class Clock(Struct, frozen=True):
    name: str
    rising: bool = True
    falling: bool = False
    evidence: Basis = Basis.EDGE


class Reset(Struct, frozen=True):
    name: str
    active: int = 1
    asynchronous: bool = False
    evidence: Basis = Basis.NAME

    @staticmethod
    def given(word: str, inferred_low: Collection[str] = ()) -> "Reset":
        """As a user writes it. It is active low after `!` or `~`, and a bare name keeps its inferred polarity."""
        name = word.lstrip("!~")
        return Reset(name, int(name == word and name not in inferred_low), evidence=Basis.GIVEN)

    @property
    def is_inferred(self) -> bool:
        return self.evidence not in (Basis.GIVEN, Basis.PACK)

    @property
    def is_established(self) -> bool:
        """Whether a proof may start by asserting it. Any other only shapes random stimulus."""
        return self.evidence == Basis.STRUCTURE or not self.is_inferred

    def __str__(self) -> str:
        """As a user writes it: after `!` if it is active low."""
        return self.name if self.active else f"!{self.name}"


_Signal = TypeVar("_Signal", bound=Clock | Reset)


class Clocking(Struct, frozen=True):
    clocks: tuple[Clock, ...] = ()
    resets: tuple[Reset, ...] = ()

    @property
    def clock_names(self) -> tuple[str, ...]:
        return tuple(clock.name for clock in self.clocks)

    @property
    def demands_reset(self) -> bool:
        """Whether a reset was stated, so that every run starts with it, even if the registers have initial values."""
        return any(not reset.is_inferred for reset in self.resets)

    def imposed_on(self, design: Design) -> Design:
        """The design with these clocks and resets as if the user had given them. With no clock, no reset is imposed."""
        resets = tuple(map(str, self.resets)) if self.clocks else None
        return design.with_clocking(self.clock_names, resets)

    def released_at(self, inputs: Mapping[str, Sequence[str]]) -> int:
        """The first step of a waveform at which every reset that it pulses has been asserted and released."""
        pulses = (
            "".join(inputs.get(reset.name, ())).find(f"{reset.active}{1 - reset.active}") for reset in self.resets
        )
        return max(pulses, default=-1) + 1

    def with_majority(self, others: Sequence["Clocking"], inputs: Collection[str]) -> "Clocking":
        """This, and what more than half of the others find among the one-bit `inputs`. What the user gave stands."""
        clocks = _with_majority(self.clocks, [other.clocks for other in others], set(inputs))
        rest = set(inputs) - {clock.name for clock in clocks}
        return Clocking(clocks, _with_majority(self.resets, [other.resets for other in others], rest))


def _with_majority(own: Sequence[_Signal], others: Sequence[Sequence[_Signal]], names: set[str]) -> tuple[_Signal, ...]:
    votes = Counter(signal for signals in others for signal in signals)
    elected = [signal for signal in votes if 2 * votes[signal] > len(others)]
    if given := {signal.name for signal in own if signal.evidence == Basis.GIVEN}:
        names = names & given
    return tuple({signal.name: signal for signal in (*own, *elected) if signal.name in names}.values())


def is_clock_name(name: str) -> bool:
    return bool(_CLOCK.fullmatch(name))


def decide(design: Design, body: Node, inputs: Sequence[str]) -> Clocking:
    """The clocking of the top module `body`, whose one-bit inputs are `inputs`.

    What the user gave replaces what is inferred. Names that are not among the inputs count for nothing: a design may
    not have its ports yet.
    """
    inferred = _infer(body, inputs)
    found_clocks = {clock.name: clock for clock in inferred.clocks}
    found_resets = {reset.name: reset for reset in inferred.resets}

    def clocks_from(names: Sequence[str], evidence: Basis) -> dict[str, Clock]:
        known = (found_clocks.get(name, Clock(name)) for name in names if name in inputs)
        return {clock.name: structs.replace(clock, evidence=evidence) for clock in known}

    def resets_from(words: Sequence[str], evidence: Basis) -> dict[str, Reset]:
        low = [reset.name for reset in inferred.resets if not reset.active and evidence == Basis.GIVEN]
        levels = {reset.name: reset.active for reset in (Reset.given(word, low) for word in words)}
        asynchronous = {reset.name for reset in inferred.resets if reset.asynchronous}
        return {name: Reset(name, levels[name], name in asynchronous, evidence) for name in levels if name in inputs}

    resets = resets_from(design.resets or (), Basis.GIVEN)
    if not resets and design.resets != ():
        recorded = resets_from(design.recorded_resets, Basis.PACK)
        guessed = {name: reset for name, reset in found_resets.items() if str(reset) in design.recorded_resets}
        resets = recorded | guessed if recorded.keys() - found_resets.keys() else found_resets
    clocks = clocks_from(design.clocks or (), Basis.GIVEN)
    if not clocks and design.clocks != ():
        stated = {name for name, reset in resets.items() if not reset.is_inferred}
        clocks = {name: clock for name, clock in found_clocks.items() if name not in stated}
        clocks = clocks_from([name for name in design.recorded_clocks if name not in clocks], Basis.PACK) | clocks
    return Clocking(tuple(clocks.values()), tuple(reset for name, reset in resets.items() if name not in clocks))


def table_clocks(design: Design, clocking: Clocking, has_column: Callable[[str], object]) -> tuple[Clock, ...]:
    """The clocks that tick once in each row of a vector table.

    Unless they are named, an edge-triggered input that has a column of its own, and no clock's name, is data.
    """
    if named := design.clocks or design.recorded_clocks:
        return tuple(clock for clock in clocking.clocks if clock.name in named)
    return tuple(clock for clock in clocking.clocks if is_clock_name(clock.name) or not has_column(clock.name))


def _infer(body: Node, inputs: Sequence[str]) -> Clocking:
    """Clocks and asynchronous resets by how they are used, through the hierarchy, and others by their names."""
    edges, levels = _events(body)
    clocks, asynchronous, synchronous = [], [], []
    for name in inputs:
        if name in levels:
            asynchronous.append(Reset(name, levels[name], True, Basis.ASYNCHRONOUS))
        elif name in edges:
            clocks.append(Clock(name, "PosEdge" in edges[name], "NegEdge" in edges[name], Basis.EDGE))
        elif is_clock_name(name):
            clocks.append(Clock(name, evidence=Basis.NAME))
        elif match := _RESET.fullmatch(name):
            is_active_low = match["low"] or match[2].lower() == "n"
            synchronous.append(Reset(name, 0 if is_active_low else 1))
    return Clocking(tuple(clocks), (*asynchronous, *synchronous))


def _events(body: Node) -> tuple[dict[str, set[str]], dict[str, int]]:
    """By top-level name: the edges that clock something, and the active level of each asynchronous reset."""
    sources: dict[str, list[tuple[Node, bool]]] = {}
    for node in nodes(body, ast.SymbolKind.ContinuousAssign, ast.SymbolKind.Net, ast.SymbolKind.Instance):
        if node.kind == ast.SymbolKind.Instance:
            links = [
                (getattr(connection.port, "internalSymbol", None), connection.expression)
                for connection in node.portConnections
            ]
        elif node.kind == ast.SymbolKind.Net:
            links = [(node, node.initializer)]
        else:
            left = getattr(node.assignment, "left", None)
            links = [(getattr(left, "symbol", None), getattr(node.assignment, "right", None))]
        for target, value in links:
            if target is not None and value is not None and value.kind != ast.ExpressionKind.Assignment:
                inverted = value.kind == ast.ExpressionKind.UnaryOp and "Not" in value.op.name
                sources[target.hierarchicalPath] = [(symbol, inverted) for symbol in reads(value)]

    def origins(symbol: Node, rising: bool, depth: int = 0) -> list[tuple[str, bool]]:
        path = symbol.hierarchicalPath
        if path not in sources or depth > 12:
            return [(symbol.name, rising)] if path == f"{body.name}.{symbol.name}" else []
        found = [origin for source, flip in sources[path][:4] for origin in origins(source, rising != flip, depth + 1)]
        named = [origin for origin in found if _CLOCK.fullmatch(origin[0]) or _RESET.fullmatch(origin[0])]
        return found if len(sources[path]) == 1 else named

    edges: dict[str, set[str]] = defaultdict(set)
    resets = {}
    for block in nodes(body, ast.SymbolKind.ProceduralBlock):
        if block.body.kind != ast.StatementKind.Timed:
            continue
        events = [event for event in nodes(block.body.timing, ast.TimingControlKind.SignalEvent) if event.edge.value]
        tested = {symbol.hierarchicalPath for symbol in reads(block.body.stmt)} if len(events) > 1 else set()
        for event in events:
            for symbol in reads(event.expr)[:1]:
                for name, rising in origins(symbol, event.edge.name != "NegEdge"):
                    if symbol.hierarchicalPath in tested and not _CLOCK.fullmatch(name):
                        resets[name] = int(rising)
                    else:
                        edges[name].add("PosEdge" if rising else "NegEdge")
    return dict(edges), resets
