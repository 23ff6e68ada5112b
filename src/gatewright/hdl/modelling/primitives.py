"""User-defined primitives as modules, for Yosys: a truth table, a latch, or a flip-flop with asynchronous controls."""

import itertools
from collections.abc import Iterable, Sequence

from msgspec import Struct
from pyslang.parsing import TokenKind
from pyslang.syntax import SyntaxKind as Kind

from ..design import Design
from ..naming import escaped
from ..parsing import Node, nodes, parse, tokens
from ..rewriter import Rewriter
from ..sealing import RESERVED
from .constructs import unmodelled

_LEVELS = {"0": "0", "1": "1", "x": "x", "b": "01", "?": "01x"}
_EDGES = {"r": ["01"], "f": ["10"], "p": ["01", "0x", "x1"], "n": ["10", "1x", "x0"], "*": ["??"]}
_STATE = f"{RESERVED}state"
_SPOILT = f"{RESERVED}spoilt"
"""Set for good once a notifier or a power pin has changed, which makes the output X."""
_Edge = tuple[int, str]
"""The place of an input, and the level that it goes to."""


class _Row(Struct, frozen=True):
    inputs: tuple[str, ...]
    """Each is a level symbol, an edge symbol, or the two levels that stood in brackets."""
    state: str
    result: str

    @property
    def edge(self) -> int | None:
        return next((place for place, symbol in enumerate(self.inputs) if symbol not in _LEVELS), None)

    def takes_edge(self, edge: _Edge) -> bool:
        place, new = edge
        pairs = _EDGES.get(self.inputs[place], [self.inputs[place]]) if place == self.edge else []
        return any(_other(new) in _LEVELS[pair[0]] and new in _LEVELS[pair[1]] for pair in pairs)

    def takes_levels(self, levels: Sequence[str], state: str) -> bool:
        pairs = zip((*self.inputs, self.state), (*levels, state), strict=True)
        return all(level in _LEVELS[symbol] for symbol, level in pairs if symbol in _LEVELS)


def _other(level: str) -> str:
    return "1" if level == "0" else "0"


def _looked_up(rows: Iterable[_Row], levels: Sequence[str], state: str) -> str | None:
    result = next((row.result for row in rows if row.takes_levels(levels, state)), None)
    return state if result == "-" else result


def with_primitives_as_modules(design: Design) -> Design:
    """A sealed design, with its lines kept. A table that is none of the three kinds stays, and is not admitted."""
    if not any(b"primitive" in source.data for source in design.sources):
        return design
    rewriter, root = Rewriter(design), parse(design).root
    for block in nodes(root, Kind.SpecifyBlock):
        rewriter.insert_before(block, "".join(_delayed_nets(block, rewriter)))
    instantiations = nodes(root, Kind.HierarchyInstantiation, Kind.PrimitiveInstantiation)
    for declaration in nodes(root, Kind.UdpDeclaration):
        uses = [use for use in instantiations if use.type.valueText == declaration.name.valueText]
        delays = [use.delay if use.kind == Kind.PrimitiveInstantiation else use.parameters for use in uses]
        if not uses or not (text := _module(declaration, is_delayed=any(delays))):
            continue
        rewriter.replace(declaration, text)
        for use, delay in zip(uses, delays, strict=True):
            if use.kind == Kind.PrimitiveInstantiation and use.strength:
                raise unmodelled(design, use.sourceRange.start, "the drive strengths of this primitive")
            if delay and delay.kind == Kind.DelayControl:
                rewriter.replace(delay, f"#({rewriter.text(delay.delayValue)})")
            for instance in nodes(use, Kind.HierarchicalInstance):
                if not instance.decl:
                    rewriter.insert_before(instance, f" {RESERVED}udp{instance.sourceRange.start.offset} ")
    return rewriter.applied()


def _delayed_nets(block: Node, rewriter: Rewriter) -> Iterable[str]:
    """Where timing is not checked, the delayed signals of `$setuphold` and `$recrem` are copies of the originals."""
    copies = {}
    for check in nodes(block, Kind.SystemTimingCheck):
        arguments = [argument for argument in check.args if getattr(argument, "kind", None) != TokenKind.Comma]
        if check.name.valueText in ("$setuphold", "$recrem"):
            for event, delayed in zip(arguments[:2], arguments[7:], strict=False):
                if delayed.kind == Kind.ExpressionTimingCheckArg:
                    source = event.terminal if event.kind == Kind.TimingCheckEventArg else event
                    copies[rewriter.text(delayed)] = rewriter.text(source)
    return (f"assign {delayed} = {source}; " for delayed, source in copies.items())


def _module(declaration: Node, is_delayed: bool) -> str:
    output, *inputs = (escaped(name.valueText) for name in nodes(declaration.portList, TokenKind.Identifier))
    entries = list(declaration.body.entries)
    rows = [
        _Row(_symbols(_spelling(entry.inputs)), _spelling([entry.current]) or "?", _spelling([entry.next]))
        for entry in entries
    ]
    if entries[0].current is None:
        body, value = "", _choice(rows, inputs)
    else:
        initial = declaration.body.initialStmt
        starts = (
            [initial.value]
            if initial
            else [port.initializer.expr for port in _outputs(declaration) if port.initializer]
        )
        start = "".join(f" = {_spelling([value])}" for value in starts)
        if not (process := _process(rows, inputs)):
            return ""
        body, value = f"reg {_STATE}{start}; {process}", _STATE
        if _SPOILT in process:
            body, value = f"reg {_SPOILT} = 1'b0; {body}", f"{_SPOILT} ? 1'bx : {_STATE}"
    ports = ", ".join([f"output wire {output}", *(f"input wire {name}" for name in inputs)])
    header = f"module {escaped(declaration.name.valueText)} #(parameter {RESERVED}delay = 0) ({ports});"
    delay = f"#({RESERVED}delay)" if is_delayed else ""
    return f"{header} {body} assign {delay} {output} = {value}; endmodule"


def _outputs(declaration: Node) -> list[Node]:
    return nodes(declaration, Kind.UdpOutputPortDecl)


def _spelling(fields: Iterable[Node]) -> str:
    return "".join(token.rawText for field in fields if field is not None for token in tokens(field)).lower()


def _symbols(text: str) -> tuple[str, ...]:
    before, _, rest = text.partition("(")
    edge, _, after = rest.partition(")")
    return (*before, *([edge] if edge else []), *after)


def _is_at(name: str, symbol: str) -> str:
    """A primitive reads Z as X."""
    return {"x": f"(~{name} === 1'bx)", "b": f"(~{name} !== 1'bx)"}.get(symbol, f"({name} === 1'b{symbol})")


def _condition(row: _Row, inputs: Sequence[str]) -> str:
    pairs = zip((*inputs, _STATE), (*row.inputs, row.state), strict=True)
    return " & ".join(_is_at(name, symbol) for name, symbol in pairs if symbol in _LEVELS and symbol != "?") or "1'b1"


def _choice(rows: Sequence[_Row], inputs: Sequence[str], otherwise: str = "1'bx") -> str:
    results = {"-": _STATE, "0": "1'b0", "1": "1'b1", "x": "1'bx"}
    return "".join(f"{_condition(row, inputs)} ? {results[row.result]} : " for row in rows) + otherwise


def _process(rows: Sequence[_Row], inputs: Sequence[str]) -> str:
    """An `always` block that does as the table does under each change of one input between 0 and 1, if there is one."""
    by_level = [row for row in rows if row.edge is None]
    if len(by_level) == len(rows):
        return _latch(rows, inputs)
    changes = []
    for *old, state in itertools.product(*["01"] * len(inputs), "01x"):
        if _looked_up(by_level, old, state) not in (None, state):
            continue  # it cannot be in this state at these levels
        for place, level in enumerate(old):
            edge, new = (place, _other(level)), [*old[:place], _other(level), *old[place + 1 :]]
            result = _looked_up([*by_level, *(row for row in rows if row.takes_edge(edge))], new, state) or "x"
            changes.append((edge, new, state, result))
    unforced = [change for change in changes if _looked_up(by_level, change[1], change[2]) is None]
    spoilers = sorted(set(range(len(inputs))) - {edge[0] for edge, _, _, result in unforced if result != "x"})

    def is_powered(levels: Sequence[str]) -> bool:
        masked = ([row.inputs[place] for place in spoilers] for row in rows if row.result != "x")
        return any(
            all(levels[place] in _LEVELS.get(symbol, "") for place, symbol in zip(spoilers, symbols, strict=True))
            for symbols in masked
        )

    changes = [change for change in changes if change[0][0] not in spoilers and is_powered(change[1])]
    events = sorted({edge for edge, _, state, result in changes if result != state})
    for clock in events:
        acting = [*by_level, *(row for row in rows if row.takes_edge(clock))]
        fired = ((new, state, result) for edge, new, state, result in changes if edge in events)
        if all((_looked_up(acting, new, state) or "x") == result for new, state, result in fired):
            listed = " or ".join(
                f"{'posedge' if level == '1' else 'negedge'} {inputs[place]}" for place, level in events
            )
            known = " & ".join(_is_at(inputs[place], "b") for place, _ in events)
            clocked = f"{known} ? ({_choice(acting[len(by_level) :], inputs)}) : 1'bx"
            spoiling = " or ".join(f"posedge {inputs[place]} or negedge {inputs[place]}" for place in spoilers)
            watch = f"always @({spoiling}) {_SPOILT} <= 1'b1;" if spoilers else ""
            return f"always @({listed}) {_STATE} <= {_choice(by_level, inputs, clocked)}; {watch}"
    return ""


def _latch(rows: Sequence[_Row], inputs: Sequence[str]) -> str:
    """Rows that depend on the state must say only what X does, as libraries' do. They are left to give X."""
    plain = [row for row in rows if row.state == "?"]
    for *levels, state in itertools.product(*["01"] * len(inputs), "01x"):
        if (_looked_up(rows, levels, state) or "x") != (_looked_up(plain, levels, state) or "x"):
            return ""
    holds = " | ".join(f"({_condition(row, inputs)})" for row in plain if row.result == "-") or "1'b0"
    return f"always_latch if (!({holds})) {_STATE} = {_choice([row for row in plain if row.result != '-'], inputs)};"
