"""Sealing an untrusted testbench, so that it can only drive the design's inputs and observe the design."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterator

from pyslang import ast
from pyslang.parsing import TokenKind
from pyslang.syntax import SyntaxKind as Kind

from .design import Design
from .naming import names, onlookers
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
    guard = _Guard(bench, design, untrusted, fixed_parameters)
    refusals = tuple(dict.fromkeys(guard.refusals()))
    return Refusal(refusals) if refusals else guard.rewriter.applied()


def unattached_monitors(bench: Design) -> list[Diagnostic]:
    """The root modules that watch the top one from outside. `seal_testbench` sees only what is below the top."""
    parsed = parse(bench)
    declared = (module.header.name for module in nodes(parsed.root, Kind.ModuleDeclaration))
    places = [(name.valueText, parsed.at(name.location, "")) for name in declared if name.valueText in onlookers(bench)]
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


class _Guard:
    def __init__(self, bench: Design, design: Design, suspects: Collection[str], fixed: Collection[str]) -> None:
        self.rewriter = Rewriter(bench)
        self._bench, self._design, self._suspects, self._fixed = bench, design, suspects, fixed
        self._whole = elaborate(together(bench, design))
        own_modules, self._declared = names(design).modules, names(design).declared
        self._instances = [each for each in self._nodes(_Symbol.Instance) if each.body.name in own_modules]
        self._inside = tuple(f"{each.hierarchicalPath}." for each in self._instances)

    def refusals(self) -> Iterator[Diagnostic]:
        rules = (self._words, self._calls, self._structure, self._unresolved, self._writes, self._constants)
        return (each for rule in rules for each in rule() if each.path in self._suspects)

    def _nodes(self, *kinds: Node) -> list[Node]:
        return nodes(self._whole.compilation.getRoot(), *kinds)

    def _at(self, node: Node, message: str) -> Diagnostic:
        return self._whole.parsed.at(node.sourceRange.start, message)

    def _is_inside(self, symbol: Node) -> bool:
        """A bound checker is below the design too, but is declared in the testbench's files."""
        return symbol.hierarchicalPath.startswith(self._inside) and self._is_design(symbol)

    def _is_design(self, symbol: Node) -> bool:
        return self._whole.parsed.at(symbol.location, "").path in self._design.files

    def _words(self) -> Iterator[Diagnostic]:
        parsed = self.rewriter.parsed
        for node in nodes(parsed.root, *_REFUSED):
            yield parsed.at(first_token(node).location, f"{_REFUSED[node.kind]}, so a testbench may not use it.")
        for token in nodes(parsed.root, TokenKind.Identifier):
            if is_reserved(token.valueText):
                yield parsed.at(token.location, f"the name `{token.valueText}` is reserved. Choose another.")

    def _calls(self) -> Iterator[Diagnostic]:
        parsed = self.rewriter.parsed
        calls = (each for each in nodes(parsed.root, Kind.InvocationExpression) if each.left.kind == Kind.SystemName)
        by_place = {each.left.systemIdentifier.location: each for each in calls if each.arguments}
        data = {each.path for each in (*self._bench.data, *self._design.data)}
        for token in nodes(parsed.root, TokenKind.SystemIdentifier):
            name, call, why = token.rawText, by_place.get(token.location), ""
            arguments = [each for each in call.arguments.parameters if isinstance(each.kind, Kind)] if call else []
            first, second, *_ = [*(re.fullmatch(r'"([^"\\]*)"', str(each).strip()) for each in arguments), None, None]
            writes = name == "$fopen" and (len(arguments) == 1 or (second and re.fullmatch("[wa]b?", second[1])))
            if parsed.at(token.location, "").path not in self._suspects:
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
            elif name not in ENDS and not any(each.fullmatch(name) for each in (PURE, PRINTS, LOGS, _HARMLESS)):
                why = "reaches beyond the design's behaviour, so a testbench may not call it."
            if why:
                yield parsed.at(token.location, f"`{name}` {why}")

    def _structure(self) -> Iterator[Diagnostic]:
        parsed, parts = self._whole.parsed, names(self._design).instantiated - {self._design.top}
        for each in self._instances:
            if each.body.name in parts:
                yield parsed.at(each.location, f"`{each.body.name}` is a part of the design. Test it through the top.")
            elif each.body.name == self._design.top:
                given = elaborate(self._design).tops[0].body
                for own in each.body.parameters:
                    if own.name in self._fixed and own.isValue and own.value != given.find(own.name).value:
                        yield parsed.at(each.location, f"the harness sets `{own.name}`, so a testbench may not.")
        for each in nodes(parsed.root, Kind.VirtualInterfaceType):
            if (name := each.name.valueText) in parts:
                yield self._at(each, f"a virtual `{name}` could write to the one inside the design. {_ONLY_INPUTS}")
        for call in self._nodes(_Expression.Call):
            asked = [
                symbol
                for each in call.arguments
                if _SHAPE.fullmatch(call.subroutineName)
                for symbol in _stored_in(each)
            ]
            if any(map(self._is_inside, asked)):
                yield self._at(call, f"`{call.subroutineName}` reads how the design is declared. Copy the value.")

    def _unresolved(self) -> Iterator[Diagnostic]:
        """Paths into the design where slang does not say what they do, and a simulator may still follow them."""
        blind = [each.syntax for each in self._nodes(_Symbol.GenerateBlock) if each.isUninstantiated and each.syntax]
        blind += [each for each in nodes(self._whole.parsed.root, Kind.ClassDeclaration) if each.parameters]
        own = {name for each in self._instances for name in (each.name, each.arrayName, each.body.name)}
        for path in (path for each in blind for path in nodes(each, Kind.ScopedName)):
            if own.intersection(token.valueText for token in nodes(path.left, TokenKind.Identifier)):
                place = "a generate branch that is not taken, or a class with parameters"
                yield self._at(path, f"a path into the design may not stand in {place}.")

    def _writes(self) -> Iterator[Diagnostic]:
        """Slang shows an output argument, and the connection to an output port, as an assignment too."""
        written = [(each, each.left) for each in self._nodes(_Expression.Assignment)]
        written += [(each, each.operand) for each in self._nodes(_Expression.UnaryOp) if "crement" in each.op.name]
        written += [(each, each.target) for each in self._nodes(ast.StatementKind.EventTrigger)]
        for call in self._nodes(_Expression.Call):
            if call.isSystemCall:
                changes = re.match(
                    r"push|pop|delete|insert|r?sort|reverse|shuffle|putc|randomize|.*toa", call.subroutineName
                )
                written += [(call, each) for each in call.arguments if changes]
            elif self._is_inside(call.subroutine):
                yield self._at(call, f"this calls `{call.subroutineName}` inside the design. {_ONLY_INPUTS}")
            else:
                pairs = zip(call.subroutine.arguments, call.arguments, strict=False)
                written += [(call, actual) for formal, actual in pairs if formal.direction.name != "In"]
        for instance in self._nodes(_Symbol.Instance):
            links = (each for each in instance.portConnections if each.expression and each.port.kind == _Symbol.Port)
            written += [(each.expression, each.expression) for each in links if each.port.direction.name == "Ref"]
        for node, target in written:
            for symbol in _stored_in(target):
                is_global = "." not in symbol.hierarchicalPath and symbol.kind != _Symbol.ClassProperty
                if self._is_inside(symbol) or (is_global and self._is_design(symbol)):
                    yield self._at(node, f"this writes `{symbol.name}` inside the design. {_ONLY_INPUTS}")
        for each in nodes(self._whole.parsed.root, Kind.DisableStatement):
            if each.name.kind == Kind.ScopedName and each.name.getLastToken().valueText in self._declared:
                yield self._at(each, f"this disables a block of the design. {_ONLY_INPUTS}")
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
                    wires = [each for each in _stored_in(link.expression) if each.kind == _Symbol.Net]
                    is_driven = any(self._has_other_driver(each) for each in wires)
                elif not is_design and link.port.direction.name == "In" and not self._is_inside(link.port):
                    own = link.port.internalSymbol
                    reaches = any(map(self._is_inside, _stored_in(link.expression)))
                    is_driven = reaches and own and any(not each.isInputPort for each in self._whole.drivers(own))
                else:
                    continue
                if is_driven:
                    yield parsed.at(instance.location, f"the testbench drives `{link.port.name}`. {_ONLY_INPUTS}")

    def _has_other_driver(self, wire: Node) -> bool:
        holders = [each.containingSymbol for each in self._whole.drivers(wire)]
        is_design = (each.kind == _Symbol.Instance and each.body.name == self._design.top for each in holders)
        return bool(wire.initializer) or not all(is_design)

    def _constants(self) -> Iterator[Diagnostic]:
        """A path to one of the design's constants becomes its value in the right design."""
        values: dict[tuple[str, int, int], set[str]] = defaultdict(set)
        # A `bind` names them with no path.
        bound = (each for each in self._nodes(_Expression.NamedValue) if each.symbol.kind == _Symbol.Parameter)
        for each in (*self._nodes(_Expression.HierarchicalValue), *bound):
            if each.symbol.kind in (_Symbol.Parameter, _Symbol.EnumValue) and self._is_inside(each.symbol):
                span = self._whole.parsed.span(each)
                if not span or span[0].path not in self._suspects:
                    continue
                source, start, end = span
                seen = values[source.path, start, end]
                seen.add(str(each.symbol.value))
                if len(seen) > 1 or not each.type.isIntegral or source.data[end:].lstrip().startswith(b"["):
                    yield self._at(each, f"copy the value of `{each.symbol.name}`, in place of reading the design's.")
        for place, seen in values.items():
            self.rewriter.put(*place, f"({min(seen)})")


def _stored_in(target: Node) -> list[Node]:
    """The variables and nets that an expression names, other than in an index."""
    pending, found = [target], []
    for each in pending:
        if each.kind in (_Expression.NamedValue, _Expression.HierarchicalValue):
            found.append(each.symbol)
        elif each.kind in (_Expression.ElementSelect, _Expression.RangeSelect, _Expression.MemberAccess):
            pending.append(each.value)
        elif each.kind == _Expression.Concatenation:
            pending += each.operands
        elif each.kind == _Expression.Assignment:
            pending.append(each.left)
        elif each.kind == _Expression.Conversion:
            pending.append(each.operand)
        elif each.kind in (_Expression.Streaming, _Expression.SimpleAssignmentPattern):
            found += [name.symbol for name in nodes(each, _Expression.NamedValue, _Expression.HierarchicalValue)]
    return found
