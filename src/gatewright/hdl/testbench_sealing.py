"""Sealing an untrusted testbench, so that it can only drive the design's inputs and observe the design."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterator

from pyslang import ast
from pyslang.parsing import TokenKind
from pyslang.syntax import SyntaxKind as Kind

from .design import Design
from .hierarchy import NAMES, SELECTS
from .naming import monitor_modules, names
from .parsing import Diagnostic, Node, elaborate, first_token, nodes, parse
from .rewriter import Rewriter
from .sealing import ENDS, LOGS, PRINTS, PURE, RESERVED, Refusal, is_reserved
from .wiring import together

_Expression, _Symbol = ast.ExpressionKind, ast.SymbolKind
_HARMLESS = re.compile(r"\$(u?random|urandom_range|dist_\w+|assert(on|off|kill)|feof|fgetc|fgets|fscanf|fread|rewind)")
_SHAPE = re.compile(r"\$(bits|size|left|right|low|high|increment|(unpacked_)?dimensions|typename)")
_REFUSED = {
    TokenKind.ForceKeyword: "`force` overrules the design",
    TokenKind.ReleaseKeyword: "`release` overrules the design",
    TokenKind.AliasKeyword: "`alias` can join a wire to one inside the design",
    TokenKind.DefParamKeyword: "`defparam` can change the inside of the design",
    TokenKind.ConfigKeyword: "a `config` can replace the design's modules",
    Kind.DPIImport: "DPI calls code outside the simulation",
    Kind.DPIExport: "DPI calls code outside the simulation",
}
_ONLY_INPUTS = "A testbench may drive only the design's inputs."
_HARMLESS_UNSEALED = re.compile(
    r"\$(u?random|urandom_range|dist_\w+|assert(on|off|kill)|monitor\w*|dump\w+|timeformat|get_coverage)"
)


def seal_testbench(
    bench: Design, design: Design, untrusted: Collection[str], fixed_parameters: Collection[str]
) -> Design | Refusal:
    """An expanded testbench as a simulator may be given it, beside the sealed `design`.

    The rules apply to the `untrusted` files. `fixed_parameters` are those that the harness sets.
    """
    screen = _BenchScreen(bench, design, untrusted, fixed_parameters)
    refusals = tuple(dict.fromkeys(screen.refusals()))
    return Refusal(refusals) if refusals else screen.rewriter.applied()


def unattached_monitors(bench: Design) -> list[Diagnostic]:
    """The root modules that watch the top one from outside. `seal_testbench` sees only what is below the top."""
    parsed = parse(bench)
    declared = (module.header.name for module in nodes(parsed.root, Kind.ModuleDeclaration))
    places = [
        (name.valueText, parsed.at(name.location, "")) for name in declared if name.valueText in monitor_modules(bench)
    ]
    return [
        Diagnostic(place.path, place.line, f"instantiate `{name}` in `{bench.top}`, or bind it.")
        for name, place in places
    ]


def host_accesses(expanded: Design) -> list[Diagnostic]:
    """Where source could reach the machine that simulates it: DPI, and any system task not known to be harmless."""
    parsed = parse(expanded)
    harmless = (PURE, PRINTS, _HARMLESS_UNSEALED)
    found = [node.getFirstToken() for node in nodes(parsed.root, Kind.DPIImport, Kind.DPIExport)]
    found += [
        token
        for token in nodes(parsed.root, TokenKind.SystemIdentifier)
        if token.rawText not in ENDS and not any(pattern.fullmatch(token.rawText) for pattern in harmless)
    ]
    found += [token for token in nodes(parsed.root, TokenKind.Identifier) if re.search(r'^\$|[`"]', token.valueText)]
    return [parsed.at(token.location, f"`{token.rawText}` reaches outside the simulation.") for token in found]


class _BenchScreen:
    def __init__(self, bench: Design, design: Design, untrusted: Collection[str], fixed: Collection[str]) -> None:
        self.rewriter = Rewriter(bench)
        self._bench, self._design, self._untrusted, self._fixed = bench, design, untrusted, fixed
        self._whole = elaborate(together(bench, design))
        own_modules, self._declared = names(design).modules, names(design).declared
        self._instances = [instance for instance in self._nodes(_Symbol.Instance) if instance.body.name in own_modules]
        self._inside = tuple(f"{instance.hierarchicalPath}." for instance in self._instances)

    def refusals(self) -> Iterator[Diagnostic]:
        rules = (self._tokens, self._calls, self._structure, self._unresolved, self._writes, self._constants)
        return (refusal for rule in rules for refusal in rule() if refusal.path in self._untrusted)

    def _nodes(self, *kinds: Node) -> list[Node]:
        return nodes(self._whole.compilation.getRoot(), *kinds)

    def _at(self, node: Node, message: str) -> Diagnostic:
        return self._whole.parsed.at(node.sourceRange.start, message)

    def _is_inside(self, symbol: Node) -> bool:
        """A bound checker is below the design too, but is declared in the testbench's files."""
        return symbol.hierarchicalPath.startswith(self._inside) and self._is_design(symbol)

    def _is_design(self, symbol: Node) -> bool:
        return self._whole.parsed.at(symbol.location, "").path in self._design.files

    def _tokens(self) -> Iterator[Diagnostic]:
        parsed = self.rewriter.parsed
        for node in nodes(parsed.root, *_REFUSED):
            yield parsed.at(first_token(node).location, f"{_REFUSED[node.kind]}, so a testbench may not use it.")
        for token in nodes(parsed.root, TokenKind.Identifier):
            if is_reserved(token.valueText):
                yield parsed.at(token.location, f"the name `{token.valueText}` is reserved. Choose another.")

    def _calls(self) -> Iterator[Diagnostic]:
        parsed = self.rewriter.parsed
        calls = (call for call in nodes(parsed.root, Kind.InvocationExpression) if call.left.kind == Kind.SystemName)
        by_place = {call.left.systemIdentifier.location: call for call in calls if call.arguments}
        data = {source.path for source in (*self._bench.data, *self._design.data)}
        for token in nodes(parsed.root, TokenKind.SystemIdentifier):
            name, call, why = token.rawText, by_place.get(token.location), ""
            arguments = [node for node in call.arguments.parameters if isinstance(node.kind, Kind)] if call else []
            strings = [re.fullmatch(r'"([^"\\]*)"', str(argument).strip()) for argument in arguments]
            first, second, *_ = [*strings, None, None]
            writes = name == "$fopen" and (len(arguments) == 1 or (second and re.fullmatch("[wa]b?", second[1])))
            if parsed.at(token.location, "").path not in self._untrusted:
                continue
            if arguments and (writes or name.startswith("$writemem") or name == "$dumpfile"):
                self.rewriter.replace(arguments[0], '"/dev/null"')  # or it could forge the simulator's own records
            elif name == "$fopen" or name.startswith("$readmem"):
                is_read = name != "$fopen" or (second and second[1] in ("r", "rb"))
                if not (is_read and first and posixpath.normpath(first[1]) in data):
                    why = "may read only a file that the harness lists under `data`, named in quotes."
            elif name.endswith("$plusargs"):
                prefix = first[1].partition("%")[0] if first else ""
                if any(own.startswith(prefix) or prefix.startswith(own) for own in (RESERVED, "verilator")):
                    why = "must name, in quotes, an argument of the harness's own."
            elif name not in ENDS and not any(pattern.fullmatch(name) for pattern in (PURE, PRINTS, LOGS, _HARMLESS)):
                why = "reaches beyond the design's behaviour, so a testbench may not call it."
            if why:
                yield parsed.at(token.location, f"`{name}` {why}")

    def _structure(self) -> Iterator[Diagnostic]:
        parsed, parts = self._whole.parsed, names(self._design).instantiated - {self._design.top}
        for instance in self._instances:
            if instance.body.name in parts:
                yield parsed.at(
                    instance.location, f"`{instance.body.name}` is a part of the design. Test it through the top."
                )
            elif instance.body.name == self._design.top:
                given = elaborate(self._design).tops[0].body
                for own in instance.body.parameters:
                    if own.name in self._fixed and own.isValue and own.value != given.find(own.name).value:
                        yield parsed.at(instance.location, f"the harness sets `{own.name}`, so a testbench may not.")
        for virtual in nodes(parsed.root, Kind.VirtualInterfaceType):
            if (name := virtual.name.valueText) in parts:
                yield self._at(virtual, f"a virtual `{name}` could write to the one inside the design. {_ONLY_INPUTS}")
        for call in self._nodes(_Expression.Call):
            arguments = call.arguments if _SHAPE.fullmatch(call.subroutineName) else ()
            asked = [symbol for argument in arguments for symbol in _signals_named(argument)]
            if any(map(self._is_inside, asked)):
                yield self._at(call, f"`{call.subroutineName}` reads how the design is declared. Copy the value.")

    def _unresolved(self) -> Iterator[Diagnostic]:
        """Paths into the design where slang does not say what they do, and a simulator may still follow them."""
        blocks, classes = self._nodes(_Symbol.GenerateBlock), nodes(self._whole.parsed.root, Kind.ClassDeclaration)
        unelaborated = [block.syntax for block in blocks if block.isUninstantiated and block.syntax]
        unelaborated += [declaration for declaration in classes if declaration.parameters]
        own = {name for instance in self._instances for name in (instance.name, instance.arrayName, instance.body.name)}
        for path in (path for region in unelaborated for path in nodes(region, Kind.ScopedName)):
            if own.intersection(token.valueText for token in nodes(path.left, TokenKind.Identifier)):
                place = "a generate branch that is not taken, or a class with parameters"
                yield self._at(path, f"a path into the design may not stand in {place}.")

    def _writes(self) -> Iterator[Diagnostic]:
        """Slang shows an output argument, and the connection to an output port, as an assignment too."""
        written = [(assignment, assignment.left) for assignment in self._nodes(_Expression.Assignment)]
        written += [(unary, unary.operand) for unary in self._nodes(_Expression.UnaryOp) if "crement" in unary.op.name]
        written += [(trigger, trigger.target) for trigger in self._nodes(ast.StatementKind.EventTrigger)]
        for call in self._nodes(_Expression.Call):
            if call.isSystemCall:
                changes = re.match(
                    r"push|pop|delete|insert|r?sort|reverse|shuffle|putc|randomize|.*toa", call.subroutineName
                )
                written += [(call, argument) for argument in call.arguments if changes]
            elif self._is_inside(call.subroutine):
                yield self._at(call, f"this calls `{call.subroutineName}` inside the design. {_ONLY_INPUTS}")
            else:
                pairs = zip(call.subroutine.arguments, call.arguments, strict=False)
                written += [(call, actual) for formal, actual in pairs if formal.direction.name != "In"]
        for instance in self._nodes(_Symbol.Instance):
            links = (link for link in instance.portConnections if link.expression and link.port.kind == _Symbol.Port)
            written += [(link.expression, link.expression) for link in links if link.port.direction.name == "Ref"]
        for node, target in written:
            for symbol in _signals_named(target):
                is_global = "." not in symbol.hierarchicalPath and symbol.kind != _Symbol.ClassProperty
                if self._is_inside(symbol) or (is_global and self._is_design(symbol)):
                    yield self._at(node, f"this writes `{symbol.name}` inside the design. {_ONLY_INPUTS}")
        for disable in nodes(self._whole.parsed.root, Kind.DisableStatement):
            if disable.name.kind == Kind.ScopedName and disable.name.getLastToken().valueText in self._declared:
                yield self._at(disable, f"this disables a block of the design. {_ONLY_INPUTS}")
        yield from self._driven_wires()

    def _driven_wires(self) -> Iterator[Diagnostic]:
        """Simulators join the nets on both sides of a port, so a second driver outside is one inside too."""
        parsed = self._whole.parsed
        for instance in self._nodes(_Symbol.Instance):
            is_design = instance.body.name == self._design.top
            for link in instance.portConnections:
                if not link.expression or link.port.kind != _Symbol.Port:
                    continue
                if is_design and link.port.direction.name == "Out":
                    wires = [symbol for symbol in _signals_named(link.expression) if symbol.kind == _Symbol.Net]
                    is_driven = any(self._has_other_driver(wire) for wire in wires)
                elif not is_design and link.port.direction.name == "In" and not self._is_inside(link.port):
                    own = link.port.internalSymbol
                    reaches = any(map(self._is_inside, _signals_named(link.expression)))
                    is_driven = reaches and own and any(not driver.isInputPort for driver in self._whole.drivers(own))
                else:
                    continue
                if is_driven:
                    yield parsed.at(instance.location, f"the testbench drives `{link.port.name}`. {_ONLY_INPUTS}")

    def _has_other_driver(self, wire: Node) -> bool:
        holders = [driver.containingSymbol for driver in self._whole.drivers(wire)]
        is_design = (holder.kind == _Symbol.Instance and holder.body.name == self._design.top for holder in holders)
        return bool(wire.initializer) or not all(is_design)

    def _constants(self) -> Iterator[Diagnostic]:
        """A path to one of the design's constants becomes its value in the right design."""
        values: dict[tuple[str, int, int], set[str]] = defaultdict(set)
        # A `bind` names them with no path.
        bound = (name for name in self._nodes(_Expression.NamedValue) if name.symbol.kind == _Symbol.Parameter)
        for name in (*self._nodes(_Expression.HierarchicalValue), *bound):
            if name.symbol.kind in (_Symbol.Parameter, _Symbol.EnumValue) and self._is_inside(name.symbol):
                span = self._whole.parsed.span(name)
                if not span or span[0].path not in self._untrusted:
                    continue
                source, start, end = span
                seen = values[source.path, start, end]
                seen.add(str(name.symbol.value))
                if len(seen) > 1 or not name.type.isIntegral or source.data[end:].lstrip().startswith(b"["):
                    yield self._at(name, f"copy the value of `{name.symbol.name}`, in place of reading the design's.")
        for place, seen in values.items():
            self.rewriter.put(*place, f"({min(seen)})")


def _signals_named(target: Node) -> list[Node]:
    """The variables and nets that an expression names, other than in an index."""
    pending, found = [target], []
    for expression in pending:
        if expression.kind in NAMES:
            found.append(expression.symbol)
        elif expression.kind in SELECTS:
            pending.append(expression.value)
        elif expression.kind == _Expression.Concatenation:
            pending += expression.operands
        elif expression.kind == _Expression.Assignment:
            pending.append(expression.left)
        elif expression.kind == _Expression.Conversion:
            pending.append(expression.operand)
        elif expression.kind in (_Expression.Streaming, _Expression.SimpleAssignmentPattern):
            found += [name.symbol for name in nodes(expression, *NAMES)]
    return found
