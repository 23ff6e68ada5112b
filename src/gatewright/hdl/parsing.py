"""Parsing and elaborating with slang, and its diagnostics."""

import atexit
import bisect
import functools
import posixpath
import re
from collections.abc import Iterable, Mapping
from typing import Any

import pyslang
from msgspec import Struct, structs
from pyslang import analysis, ast, parsing, syntax

from .design import Design, Source
from .keywords import BEGIN_VERILOG_2005, END_VERILOG_2005

Node = Any
"""A pyslang object. It lives only as long as the `Parsed` or `Elaborated` that it came from.

Never follow `parent` links: parent and child then keep each other alive, and the whole tree leaks.
"""

# Sources are given to slang below a folder that does not exist, so that an `include finds nothing on disk.
_ROOT = "/nonexistent/gatewright/"
_INCLUDE = re.compile(r'`include\s*["<]([^">\n]*)[">]')
_KEYWORD_AS_NAME = re.compile(
    r"\b(?:input|output|inout|wire|reg|integer|parameter)\b[^;=]*?\b(bit|byte|logic|int|type|ref|do|final|new|priority"
    r"|sequence|string|local|class|return|break|continue|static|const|var|expect|inside|unique)\s*[,;=)]"
)
_LENIENT = ["AllowUseBeforeDeclare", "AllowTopLevelIfacePorts", "RelaxEnumConversions", "RelaxStringConversions"]
_LENIENT += ["AllowMergingAnsiPorts", "AllowHierarchicalConst", "AllowBareValParamAssignment"]


class Diagnostic(Struct, frozen=True):
    path: str
    line: int
    message: str
    code: str = ""
    """slang's name for the kind of fault."""
    offset: int = 0
    excerpt: str = ""
    symbol: str = ""
    """The name of the port at fault, where there is one."""

    def __str__(self) -> str:
        where = f"{self.path}:{self.line}: " if self.path else ""
        excerpt = f"\n    {self.excerpt}" if self.excerpt else ""
        return f"{where}{self.message}{excerpt}"


class SourceError(Exception):
    """A fault of a design, with its place in the source if it has one."""

    def __init__(self, fault: Diagnostic | str) -> None:
        super().__init__(str(fault))
        self.diagnostic = Diagnostic("", 0, fault) if isinstance(fault, str) else fault


class Parsed:
    """A design's syntax tree, and the way back from its locations to the user's files."""

    def __init__(self, design: Design) -> None:
        self.manager = pyslang.SourceManager()
        self._sources: dict[str, Source] = {}
        self._line_starts: dict[str, list[int]] = {}
        buffers = {}
        for source in (*design.sources, *design.headers):
            if source.path not in buffers:
                self._sources[_ROOT + source.path] = source
                buffers[source.path] = self.manager.assignText(_ROOT + source.path, _confined(source))
        options = parsing.PreprocessorOptions()
        options.predefines = [f"{name}={value}" for name, value in design.defines]
        options.undefines = ["__slang__", "__slang_major__", "__slang_minor__"]
        options.additionalIncludePaths = [posixpath.normpath(_ROOT + folder) for folder in design.include_folders]
        ordered = [] if design.sources else [self.manager.assignText("")]
        for source in design.sources:
            if source.path in design.grants.verilog_2005:
                begin, end = map(self.manager.assignText, (BEGIN_VERILOG_2005, END_VERILOG_2005))
                ordered += [begin, buffers[source.path], end]
            else:
                ordered.append(buffers[source.path])
        self.tree = syntax.SyntaxTree.fromBuffers(ordered, self.manager, pyslang.Bag([options]))
        self.root = self.tree.root

    def source(self, location: Node) -> Source | None:
        """The file that holds a location which is not inside a macro."""
        return self._sources.get(str(self.manager.getFullPath(location.buffer)))

    def line(self, source: Source, offset: int) -> int:
        if source.path not in self._line_starts:
            self._line_starts[source.path] = [0, *(end.end() for end in re.finditer(rb"\r\n?|\n", source.data))]
        return bisect.bisect_right(self._line_starts[source.path], offset)

    def span(self, node: Node) -> tuple[Source, int, int] | None:
        """The file and byte range of a node or token. None if a macro or an include supplies either end."""
        whole = node.range if isinstance(node, parsing.Token) else node.sourceRange
        start, end = whole.start, whole.end
        if start.buffer != end.buffer or not self.manager.isFileLoc(start) or not (source := self.source(start)):
            return None
        return source, start.offset, end.offset

    def at(self, location: Node, message: str, code: str = "") -> Diagnostic:
        """A diagnostic at a location. Inside a macro, that is where the macro is used."""
        location = self.manager.getFullyExpandedLoc(location)
        source = self.source(location) if self.manager.isFileLoc(location) else None
        if source is None:
            return Diagnostic("", 0, message, code)
        line = self.line(source, location.offset)
        start = self._line_starts[source.path][line - 1]
        excerpt = Source("", b"".join(source.data[start : start + 400].splitlines()[:1])).text.strip()[:160]
        return Diagnostic(source.path, line, message, code, location.offset, excerpt)

    def where(self, location: Node) -> str:
        """A location as `path:line`."""
        place = self.at(location, "")
        return f"{place.path}:{place.line}"

    def describe(self, diagnostics: Iterable[Node]) -> tuple[Diagnostic, ...]:
        engine = pyslang.DiagnosticEngine(self.manager)
        found = (
            self.at(diagnostic.location, engine.formatMessage(diagnostic), str(diagnostic.code)[len("DiagCode(") : -1])
            for diagnostic in diagnostics
        )
        return tuple(dict.fromkeys(found))

    @functools.cached_property
    def errors(self) -> tuple[Diagnostic, ...]:
        """What stops the text from being read at all."""
        for source in self._sources.values():
            if b"\0" in source.data:
                return (Diagnostic(source.path, 1, "the file has NUL bytes, as UTF-16 does. Save it as UTF-8."),)
        for include in self.tree.getIncludeDirectives():
            if include.buffer and str(self.manager.getFullPath(include.buffer.id)) not in self._sources:
                # Alone, because the other diagnostics could quote the file.
                return (self.at(include.syntax.sourceRange.start, "this includes a file outside the design."),)
        return tuple(
            map(_with_hint, self.describe(diagnostic for diagnostic in self.tree.diagnostics if diagnostic.isError()))
        )


def _with_hint(fault: Diagnostic) -> Diagnostic:
    word = _KEYWORD_AS_NAME.search(fault.excerpt) if fault.code.startswith("Expected") else None
    hint = f". `{word[1]}` is a SystemVerilog keyword, so it cannot be a name." if word else ""
    return structs.replace(fault, message=fault.message + hint)


def _confined(source: Source) -> str:
    """The text, with each path that could leave the design's files turned into one that is simply missing."""

    def confine(match: re.Match[str]) -> str:
        path = posixpath.normpath(posixpath.join(posixpath.dirname(source.path), match[1]))
        return match[0].replace("/", "|") if path.startswith(("/", "../")) else match[0]

    return _INCLUDE.sub(confine, source.text)


@functools.lru_cache(maxsize=32)
def parse(design: Design) -> Parsed:
    return Parsed(design)


@functools.lru_cache(maxsize=256)
def global_modules(design: Design) -> tuple[str, ...]:
    """The modules with no ports that nothing instantiates, but that others name in a path, such as a vendor's `glbl`.

    They are elaborated as further tops.
    """
    root, kind = parse(design).root, syntax.SyntaxKind
    portless = {
        module.header.name.valueText: module
        for module in root.members
        if module.kind == kind.ModuleDeclaration
        and module.header.name.valueText != design.top
        and not (module.header.ports and nodes(module.header.ports, parsing.TokenKind.Identifier))
    }
    if not portless:
        return ()
    instantiated = {instantiation.type.valueText for instantiation in nodes(root, kind.HierarchyInstantiation)}
    heads = (path.getFirstToken() for path in nodes(root, kind.ScopedName))
    named = (head for head in heads if head.valueText in portless and head.valueText not in instantiated)
    return tuple(
        dict.fromkeys(head.valueText for head in named if not contains(portless[head.valueText], head.location))
    )


def parameter_declarators(parsed: Parsed, module: str) -> dict[str, Node]:
    """The value and type parameters that an instance can set. With a list in the header, the body's are local."""
    kind = syntax.SyntaxKind
    declarations: list[Node] = []
    for found in nodes(parsed.root, kind.ModuleDeclaration):
        if found.header.name.valueText == module and found.header.parameters:
            declarations = nodes(found.header.parameters, kind.ParameterDeclaration, kind.TypeParameterDeclaration)
        elif found.header.name.valueText == module:
            declarations = [item.parameter for item in found.members if item.kind == kind.ParameterDeclarationStatement]
    declarators, is_local = {}, False
    for declaration in declarations:
        if keyword := declaration.keyword.rawText:  # or else it is of the same kind as the one before
            is_local = keyword == "localparam"
        for declarator in () if is_local else declaration.declarators:
            if declarator.kind in (kind.Declarator, kind.TypeAssignment):
                declarators[declarator.name.valueText] = declarator
    return declarators


def default_of(declarator: Node) -> Node | None:
    """The expression or type after a parameter's `=`."""
    if declarator.kind == syntax.SyntaxKind.TypeAssignment:
        return declarator.assignment.type if declarator.assignment else None
    return declarator.initializer.expr if declarator.initializer else None


def parameter_names(design: Design) -> tuple[str, ...]:
    """The top module's parameters, found without elaborating it."""
    return tuple(parameter_declarators(parse(design), design.top))


def type_overrides(design: Design) -> dict[str, str]:
    """Those of `design.parameters` that are types, which neither slang nor a simulator takes as options."""
    declarators = parameter_declarators(parse(design), design.top) if design.parameters else {}
    types = {name for name, found in declarators.items() if found.kind == syntax.SyntaxKind.TypeAssignment}
    return {name: value for name, value in design.parameters if name in types}


def with_defaults(design: Design, module: str, values: Mapping[str, str]) -> Design:
    """The source with these as a module's defaults, on the same lines. One that a macro declares is left as it is."""
    parsed, files = parse(design), design.files
    for name, declarator in reversed(parameter_declarators(parsed, module).items()):
        if name not in values:
            continue
        default = default_of(declarator)
        whole = (default or declarator).sourceRange
        start, end = (parsed.manager.getExpansionRange(place) if parsed.manager.isMacroLoc(place) else whole
                      for place in (whole.start, whole.end))  # fmt: skip
        source = parsed.source(start.start) if parsed.span(declarator.name) else None
        if source and start.start.buffer == end.end.buffer == declarator.name.location.buffer:
            data, last = files[source.path], end.end.offset
            first = start.start.offset if default else last
            new = f"{'' if default else ' = '}{values[name]}" + "\n" * data.count(b"\n", first, last)
            files[source.path] = data[:first] + new.encode() + data[last:]
    return design.with_files(files)


def with_types_written(design: Design) -> Design:
    """The design with its type overrides in its source, and only the values left in `parameters`."""
    if not (types := type_overrides(design)):
        return design
    values = tuple(pair for pair in design.parameters if pair[0] not in types)
    return structs.replace(with_defaults(design, design.top, types), parameters=values)


class Elaborated:
    """A design with names, types and parameters resolved."""

    def __init__(self, design: Design, *, ignore_unknown: bool = False) -> None:
        design = with_types_written(design)
        self.parsed = parse(design)
        options = ast.CompilationOptions()
        flags = [*_LENIENT, *(("IgnoreUnknownModules",) if ignore_unknown else ())]
        options.flags = functools.reduce(
            lambda a, b: a | b, (getattr(ast.CompilationFlags, flag) for flag in flags), ast.CompilationFlags.None_
        )
        options.defaultTimeScale = pyslang.TimeScale.fromString("1ns/1ps")
        self._top = design.top  # slang keeps a view of this string
        self._globals = global_modules(design) if self._top else ()
        options.topModules = {self._top, *self._globals} if self._top else set()
        options.paramOverrides = [f"{name}={value}" for name, value in design.parameters]
        self._options = options
        self.compilation = ast.Compilation(pyslang.Bag([options]))
        self.compilation.addSyntaxTree(self.parsed.tree)
        self.tops = [top for top in self.compilation.getRoot().topInstances if top.name not in self._globals]

    @functools.cached_property
    def errors(self) -> tuple[Diagnostic, ...]:
        return self.parsed.errors or self.parsed.describe(
            diagnostic
            for diagnostic in self.compilation.getAllDiagnostics()
            if diagnostic.isError()
            or diagnostic.code == pyslang.Diags.DuplicateDefinition  # tools differ on which one counts
        )

    @functools.cached_property
    def analysis(self) -> Node:
        """slang's data-flow analysis."""
        self.compilation.getAllDiagnostics()
        manager = analysis.AnalysisManager()
        manager.analyze(self.compilation)
        return manager

    def below_tops(self, *kinds: Node) -> list[Node]:
        """The nodes of these kinds in all the top instances."""
        return [node for top in self.tops for node in nodes(top, *kinds)]

    def drivers(self, symbol: Node) -> list[Node]:
        return list(self.analysis.getDrivers(symbol))


@functools.lru_cache(maxsize=32)
def elaborate(design: Design) -> Elaborated:
    return Elaborated(design)


# pyslang reports, at length, any of its objects that are still alive at exit.
atexit.register(parse.cache_clear)
atexit.register(elaborate.cache_clear)


def syntax_errors(design: Design) -> tuple[Diagnostic, ...]:
    """What stops the design's text from being parsed at all."""
    return parse(design).errors


def errors(design: Design, *, ignore_unknown: bool = False) -> tuple[Diagnostic, ...]:
    """Why the design is not legal SystemVerilog. Use before declaration, which most tools take, is allowed."""
    elaborated = Elaborated(design, ignore_unknown=True) if ignore_unknown else elaborate(design)
    return elaborated.errors


def nodes(root: Node, *kinds: Node) -> list[Node]:
    """The nodes of these kinds at or below a syntax node or symbol, in order."""
    found: list[Node] = []
    root.visit(lookup_table=dict.fromkeys(kinds, found.append))
    return found


def nodes_by_group(root: Node, *groups: Iterable[Node]) -> list[list[Node]]:
    """`nodes` for each group of kinds, in one walk. No kind may be in two groups."""
    found: list[list[Node]] = [[] for _ in groups]
    root.visit(lookup_table={kind: own.append for group, own in zip(groups, found, strict=True) for kind in group})
    return found


def reads(node: Node) -> list[Node]:
    """The symbols that an expression or statement names."""
    return [name.symbol for name in nodes(node, ast.ExpressionKind.NamedValue)]


def tokens(root: Node) -> list[Node]:
    found: list[Node] = []
    root.visit(found.append)
    return [node for node in found if isinstance(node, parsing.Token)]


def first_token(node: Node) -> Node:
    """The token itself, or a syntax node's first."""
    return node if isinstance(node, parsing.Token) else node.getFirstToken()


def contains(outer: Node, location: Node) -> bool:
    """Whether a location is inside a syntax node, in source with no macros."""
    start, end = outer.sourceRange.start, outer.sourceRange.end
    return bool(start.buffer == location.buffer and start.offset <= location.offset < end.offset)
