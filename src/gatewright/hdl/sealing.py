"""Sealing a design: removing every way for it to affect its testbench, other than through its outputs.

A simulator is never given a design's own text. It is given the preprocessed tokens, so a macro, an include or a
conditional can hide nothing, and in those tokens everything that is not known to be harmless is rewritten or refused.
"""

import functools
import posixpath
import re
from collections.abc import Iterator

from msgspec import Struct, structs
from pyslang.parsing import TokenKind
from pyslang.syntax import SyntaxKind as Kind

from .design import Design, Grants
from .expansion import expand
from .grants import CONSTRUCTS, granted_places
from .naming import NAME_USES, names, upward_references
from .parsing import Diagnostic, Node, Parsed, first_token, nodes, parse, tokens
from .rewriter import Rewriter

RESERVED = "gatewright_"
"""Generated testbenches start every name with this, and no design may."""
ENDED = "the design ended the simulation"

PURE = re.compile(
    r"\$((un)?signed|clog2|bits|size|left|right|low|high|increment|(unpacked_)?dimensions|count(ones|bits)|onehot0?"
    r"|isunknown|isunbounded|s?time|realtime|rtoi|itor|(short)?realtobits|bitsto(short)?real|ln|log10|exp|sqrt|pow"
    r"|floor|ceil|a?(sin|cos|tan)h?|atan2|hypot|abs|min|max|past|rose|fell|stable|changed|sampled|cast|typename"
    r"|sformatf?|swrite[bho]?|psprintf|sscanf|(test|value)\$plusargs|initstate|any(seq|const)"
    r"|global_clock|inferred_(clock|disable)"
    r"|setup|hold|setuphold|recovery|removal|recrem|skew|width|period|nochange)"
)
PRINTS = re.compile(r"\$((display|write|strobe)[bho]?|info|warning|error)")
LOGS = re.compile(
    r"\$(f(display|write|strobe|monitor)[bho]?|monitor(on|off|[bho])?|fclose|fflush|dump\w+|timeformat"
    r"|printtimescale|writemem[bh])"
)
ENDS = ("$finish", "$stop", "$fatal", "$exit", "$finish_and_return")
_REFUSED = {
    TokenKind.ForceKeyword: "`force` can overrule the testbench's own signals",
    TokenKind.ReleaseKeyword: "`release` can overrule the testbench's own signals",
    TokenKind.BindKeyword: "`bind` can put code inside the testbench",
    TokenKind.ProgramKeyword: "a `program` ends the simulation when it finishes",
    TokenKind.ConfigKeyword: "a `config` can replace the testbench's modules",
    TokenKind.RootSystemName: "`$root` reaches outside the design's own hierarchy",
    Kind.DPIImport: "DPI calls code outside the design",
    Kind.DPIExport: "DPI calls code outside the design",
}

_PREFIXED = (Kind.ScopedName, Kind.PackageImportItem)


class Refusal(Struct, frozen=True):
    """Why a design cannot be given to a tool. It is the design's fault."""

    reasons: tuple[Diagnostic, ...]

    def __str__(self) -> str:
        more = f"\n... and {len(self.reasons) - 5} more." if len(self.reasons) > 5 else ""
        return "\n".join(map(str, self.reasons[:5])) + more


@functools.lru_cache(maxsize=32)
def seal(
    design: Design,
    bench: Design | None = None,
    *,
    trusted: frozenset[str] = frozenset(),
    messages: bool = False,
    comments: bool = False,
    may_end: bool = True,
) -> Design | Refusal:
    """The design as tools may be given it: one file for each source, line for line, with no macros or includes.

    `bench` is what it will be compiled with. `trusted` names the sources that no agent wrote: their `$error` stands.
    With `messages`, what the design prints goes to standard error; without, it is dropped. Without `may_end`,
    a `$finish` only says that it was reached, for a flow that might not notice the exit status.
    """
    if faults := parse(design).errors:
        return Refusal(faults)
    screen = _Screen(design, bench, trusted, messages, comments)
    screen.may_end = may_end
    if refusals := screen.parsed.errors or tuple(dict.fromkeys(screen.refusals())):
        return Refusal(refusals)
    # What is left of the granted uses is the user's own, should this be sealed again.
    return structs.replace(screen.rewriter.applied(), grants=Grants(design.grants.names))


class Wanted(Struct, frozen=True):
    """What a design does that it has no grant for, with the first file that does each."""

    refused: dict[str, str] = {}
    rewritten: dict[str, str] = {}
    """Prints and endings, without which it still runs."""


def grants_wanted(design: Design, bench: Design | None = None) -> Wanted:
    if parse(design).errors:
        return Wanted()
    screen = _Screen(design, bench, frozenset(), False, False)
    list(screen.refusals())
    return screen.wanted


def is_reserved(name: str) -> bool:
    """Whether a name is Gatewright's own, or is an escaped one that a simulator could read as something else."""
    return name.startswith(("$", RESERVED)) or bool(re.search(r'[`"]|/[/*]', name))


class _Screen:
    def __init__(
        self, written: Design, bench: Design | None, trusted: frozenset[str], messages: bool, comments: bool
    ) -> None:
        design, outside = expand(written, comments), names(bench) if bench else None
        self.parsed: Parsed = parse(design)
        self.rewriter = Rewriter(design)
        self.secret_data = bool(bench and {file.path for file in bench.data} - {file.path for file in design.data})
        self.may_end, self.wanted = True, Wanted()
        self._places = {} if self.parsed.errors else granted_places(written, design)
        self._design, self._outside, self._trusted, self._messages = design, outside, trusted, messages

    def refusals(self) -> Iterator[Diagnostic]:
        for node in nodes(self.parsed.root, *_REFUSED):
            first = first_token(node)
            if not self._is_trusted(first) and not self._places.get(first.location):
                why = f"{_REFUSED[node.kind]}, so a design may not use it."
                yield self._refusal(first.location, why, CONSTRUCTS.get(node.kind, ""))
        yield from self._system_calls()
        yield from self._identifiers()
        for token in nodes(self.parsed.root, TokenKind.Identifier) if False in self._places.values() else ():
            if self._places.get(token.location) is False:
                yield self._refusal(token.location, f"`{token.rawText}` does what a design may not.", "")

    def _refusal(self, location: Node, message: str, grant: str) -> Diagnostic:
        if location in self._places:
            message += " The grant covers only the uses that the design had, under the same conditions."
        elif grant:
            self.wanted.refused.setdefault(grant, self.parsed.at(location, "").path)
            message += f" The harness can allow the uses that it starts with: `grant: [{grant}]`."
        return self.parsed.at(location, message)

    def _is_granted(self, token: Node, arguments: Node) -> bool:
        """An agent could change a name that is not in quotes, to run a program or read the testbench's data."""
        name = token.rawText
        if name == "$system" or (self.secret_data and name in ("$fopen", "$readmemh", "$readmemb")):
            first = next(iter(arguments.parameters), "") if arguments else ""
            if not re.fullmatch(r'"[^"]*"', str(first).strip()):
                return False
        return bool(self._places.get(token.location))

    def _is_trusted(self, token: Node) -> bool:
        source = self.parsed.source(token.location)
        return source is not None and source.path in self._trusted

    def _system_calls(self) -> Iterator[Diagnostic]:
        root = self.parsed.root
        handled = {task.name.location for task in nodes(root, Kind.ElabSystemTask)}
        unhandled = set()
        for node in nodes(root, Kind.ExpressionStatement, Kind.InvocationExpression):
            is_statement = node.kind == Kind.ExpressionStatement
            call = node.expr if is_statement else node
            callee = call.left if call.kind == Kind.InvocationExpression else call
            if callee.kind == Kind.SystemName and (token := callee.systemIdentifier).location not in handled:
                arguments = call.arguments if call.kind == Kind.InvocationExpression else None
                if self._is_granted(token, arguments):
                    handled.add(token.location)
                elif self._rewrite(node, token, arguments, is_statement):
                    handled.add(token.location)
                    if not token.rawText.startswith("$readmem"):
                        self.wanted.rewritten.setdefault(token.rawText, self.parsed.at(token.location, "").path)
                else:
                    unhandled.add(token.location)
        for token in nodes(root, TokenKind.SystemIdentifier):
            name = token.rawText
            is_granted = token.location not in unhandled and self._is_granted(token, None)  # a call with no brackets
            if token.location in handled or PURE.fullmatch(name) or is_granted:
                continue
            if name.startswith("$readmem"):
                why = "must name, in quotes, one of the design's `data` files."
            elif "random" in name:
                why = "would draw from the testbench's random numbers, so a design may not call it."
            else:
                why = "reaches outside the design, so a design may not call it."
            if not (self._is_trusted(token) and "random" in name):
                yield self._refusal(token.location, f"`{name}` {why}", name)

    def _rewrite(self, node: Node, token: Node, arguments: Node, is_statement: bool) -> bool:
        """Make a call harmless. False if there is no way to."""
        name = token.rawText
        if name in ("$readmemh", "$readmemb") and arguments:
            file = next((argument for argument in arguments.parameters if argument.kind == Kind.OrderedArgument), None)
            quoted = re.fullmatch(r'"([^"\\]*)"', str(file).strip())
            known = {source.path for source in self._design.data}
            if quoted or not self.secret_data:
                return not quoted or posixpath.normpath(quoted[1]) in known
            if not known or not is_statement or not re.fullmatch(r"\w+", parameter := str(file).strip()):
                return False
            # A name such as a parameter's is known only later, so each file that it may stand for gets a call.
            rest = " ".join(part.rawText for part in tokens(arguments)[2:])
            calls = (f'if ({parameter} == "{path}") {name}("{path}" {rest}; else ' for path in sorted(known))
            otherwise = self._ending(" by reading what is not its `data`")
            self.rewriter.replace(node, f"begin {''.join(calls)}{otherwise} end")
            return True
        if name == "$fopen":
            self.rewriter.replace(node, "begin end" if is_statement else "0")
        elif not is_statement:
            return False
        elif name == "$error" and self._is_trusted(token):
            pass
        elif name in ENDS:
            self.rewriter.replace(node, self._ending())
        elif PRINTS.fullmatch(name) and self._messages and arguments and arguments.parameters:
            task = "$fdisplay" if name in ("$info", "$warning", "$error") else f"$f{name[1:]}"
            self.rewriter.replace(token, task)
            self.rewriter.replace(arguments.openParen, "(32'h8000_0002, ")
        elif PRINTS.fullmatch(name) or LOGS.fullmatch(name):
            self.rewriter.replace(node, "begin end")
        else:
            return False
        return True

    def _ending(self, how: str = "") -> str:
        task = "$fatal(1" if self.may_end else "$fdisplay(32'h8000_0002"
        return f'{task}, "{ENDED}{how}");'

    def _identifiers(self) -> Iterator[Diagnostic]:
        own, outside = names(self._design), self._outside
        clashing = outside.public & own.words if outside else frozenset()
        clashing -= self._fixed_names() if clashing else set()
        references = list(upward_references(self.parsed.root)) if outside else []
        odd = set(filter(is_reserved, own.words))
        for token in nodes(self.parsed.root, TokenKind.Identifier) if clashing or odd else ():
            name = token.valueText
            if name in odd:
                yield self.parsed.at(token.location, f"the name `{name}` is reserved. Choose another.")
            elif name in clashing and name in own.declared:
                self.rewriter.replace(token, f"\\{RESERVED}{name} " if token.rawText != name else RESERVED + name)
            elif name in clashing and not self._places.get(token.location):
                grant = name if any(reference.location == token.location for reference in references) else ""
                why = f"`{name}` belongs to the testbench. A design may not use it."
                yield self._refusal(token.location, why, grant)
        for reference in (reference for reference in references if not self._places.get(reference.location)):
            head = reference.path[0]
            if outside and head in outside.declared and head not in clashing:  # noqa: SIM102
                if head not in own.declared or outside.words.issuperset(reference.path):
                    fix = f" If it is the design's own `{head}`, rename that." if head in own.declared else ""
                    message = f"`{'.'.join(reference.path)}` reaches outside the design's own hierarchy.{fix}"
                    yield self._refusal(reference.location, message, head)

    def _fixed_names(self) -> set[str]:
        """The names that the testbench connects to, which therefore cannot be changed."""
        modules = nodes(self.parsed.root, Kind.ModuleDeclaration)
        headers = [module.header for module in modules if module.header.name.valueText == self._design.top]
        ports = (port for header in headers for port in nodes(header, Kind.Declarator, Kind.PortReference))
        fixed = {port.name.valueText for port in ports} - names(self._design).instantiated
        for unit in self.parsed.root.members:  # unless one is also used where it could mean the testbench's
            used = {use.getFirstToken().valueText for use in nodes(unit, *NAME_USES)}
            fixed -= used - {declarator.name.valueText for declarator in nodes(unit, Kind.Declarator)}
            fixed -= {
                prefixed.getFirstToken().valueText for prefixed in nodes(unit, *_PREFIXED) if "::" in str(prefixed)
            }
        return {self._design.top, *fixed}
