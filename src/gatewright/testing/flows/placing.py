"""Sealing a design again for one simulator command line, so that the flow's own macros and includes count."""

import difflib
import functools
import posixpath
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from msgspec import structs

from ... import hdl
from ...hdl import Design, Refusal, Source, with_member
from ...hdl.scanning import code, included
from ...hdl.versions import without_behaviour
from ...project import Compilation
from ..flow import Checkout, Origin, Resealable
from ..test import with_inputs_undriven
from .workspace import Workspace

_PREDEFINED = {
    "icarus": ("__ICARUS__",),
    "verilator": ("VERILATOR", "verilator", "verilator3", "SYSTEMVERILOG"),
    "vcs": ("VCS",),
    "xcelium": ("XCELIUM", "INCA"),
    "questa": ("QUESTA", "MODEL_TECH"),
    "xsim": ("XILINX_SIMULATOR",),
}
_MACRO_USE = re.compile(rb"`(?:(?:ifdef|ifndef|elsif)\s+)?(\w+)")
_CONDITION = re.compile(rb"`(?:ifdef|ifndef|elsif)\s+(\w+)")
_MACRO_CHANGE = re.compile(rb"`(?:define|undef)\s+(\w+)")
_ENDING = re.compile(rb'\$\w+\([^,;"]*, "%b[^"]*"\);' % hdl.ENDED.encode())
_PLAIN_DIRECTIVES = {b"timescale", b"default_nettype", b"resetall"}


class Placement:
    """One design in one workspace. `design` is sealed under the harness's macros, and may have been changed since, as
    a mutant or a negative control is.
    """

    def __init__(self, design: Design, checkout: Checkout, bench: Design, space: Workspace) -> None:
        self._design, self._checkout, self._bench, self._space = design, checkout, bench, space
        self._origin = design.origin if isinstance(design, Resealable) else None
        self._ending = space.temporary / "gatewright-ended"
        self.staged = self._files(checkout, design)
        """The project, as all but the simulators see it."""
        self._paths = {*checkout.design_paths, *(self._origin.written.files if self._origin else ())}
        self._namesakes: dict[str, list[str]] = {}
        for path in sorted(self.staged, key=lambda path: (path not in self._paths, path)):
            self._namesakes.setdefault(posixpath.basename(path), []).append(path)

    @property
    def was_ended_by_design(self) -> bool:
        return self._space.find(self._ending) is not None

    def _files(self, checkout: Checkout, design: Design) -> dict[str, bytes]:
        """A design that ends the simulation leaves a file, since a flow may hide both the log and the status."""
        ending = f'begin $fclose($fopen("{self._ending}", "w")); $fatal(1, "{hdl.ENDED}"); end'.encode()
        ended = {source.path: _ENDING.sub(lambda _: ending, source.data) for source in design.sources}
        return checkout.with_design(design.with_files(ended))

    def own_path(self, path: str | Path) -> str:
        """The name of a file, or of the project's file of which the flow made it a copy, as FuseSoC does."""
        name = self._space.name(path)
        if name in self.staged:
            return name
        namesakes = self._namesakes.get(posixpath.basename(name), [])
        data = self._space.find(path) if namesakes else None
        return next((other for other in namesakes if self.staged[other] == data), name)

    def is_compiled_by(self, recorded: Compilation) -> bool:
        """Whether it names a source of the design, or has only the project's own, which may include one."""
        named = {*recorded.sources, *recorded.libraries}
        return bool(named & self._paths) or named <= self.staged.keys()

    def swaps(self, compilation: Compilation, folder: Path) -> dict[str, bytes] | Refusal:
        """The files that this command must see with other content, by its own paths for them."""
        origin = self._origin
        if origin is None:
            return {}
        used = {name for data in origin.written.files.values() for name in _MACRO_USE.findall(code(data))}
        if used <= _PLAIN_DIRECTIVES:
            return {}
        named = {self.own_path(path): path for path in (*compilation.sources, *compilation.libraries)}
        written = self._as_compiled(origin.written, compilation, folder, named, used)
        sealed = _sealed(written, origin, self._bench)
        if isinstance(sealed, Refusal):
            return sealed
        design = _with_same_changes(self._design, origin.sealed, sealed)
        start = written.with_files(self._checkout.start.files)
        macros = hdl.macros(_only(start, origin.written.files)).encode()
        files = self._files(structs.replace(self._checkout, macros=macros), design)
        changed = {path: files[path] for path in self._checkout.design_paths if files[path] != self.staged[path]}
        return {str(self._space.resolve(named.get(path, self._space.root / path))): changed[path] for path in changed}

    def _as_compiled(
        self, written: Design, compilation: Compilation, folder: Path, named: dict[str, str], used: set[bytes]
    ) -> Design:
        """The design in the command's order, among those of its other sources that set a macro which it uses."""
        own = written.files
        folders = [*map(Path, (*compilation.includes, *compilation.library_folders)), folder]
        # An include may be named by a macro.
        by_macro = [value.strip('"') for value in compilation.defines.values() if hdl.is_verilog(value.strip('"'))]
        order = [*named, *(source.path for source in written.sources if source.path not in named)]
        last = max((index for index, name in enumerate(order) if name in own), default=-1)
        sources, headers = [], {header.path: header for header in written.headers}
        for name in order[: last + 1]:
            path = Path(named.get(name, self._space.root / name))
            data = own[name] if name in own else self._space.find(path) or b""
            names = [*self._may_include(name, data, own), *by_macro]
            reached = list(self._headers(path, names, folders, own, set()))
            texts = (data, *(header.data for header in reached))
            if name in own:
                used = used | {macro for text in texts for macro in _MACRO_USE.findall(text)}
            if name in own or any(used.intersection(_MACRO_CHANGE.findall(text)) for text in texts):
                sources.append(Source(name if name in own else self._relative(path), data))
                headers |= {header.path: header for header in reached}
        predefined = dict.fromkeys(_PREDEFINED[compilation.simulator], "1")
        if compilation.simulator == "verilator" and {"timing", "binary"} & options(compilation):
            predefined["VERILATOR_TIMING"] = "1"
        return structs.replace(
            written,
            sources=tuple(sources),
            headers=tuple(headers.values()),
            includes=(*map(self._relative, folders), *written.includes),
            defines=tuple((predefined | compilation.defines).items()),
        )

    def _headers(
        self, user: Path, names: Iterable[str], folders: list[Path], own: dict[str, bytes], seen: set[str]
    ) -> Iterator[Source]:
        """The files that `user` includes, however deeply. The design's own are the candidate's."""
        for name in names:
            for path in (base / name for base in (user.parent, *folders)):
                data = own.get(self.own_path(path))
                data = self._space.find(path) if data is None else data
                if data is not None:
                    if (relative := self._relative(path)) not in seen:
                        seen.add(relative)
                        yield Source(relative, data)
                        yield from self._headers(
                            path, self._may_include(self.own_path(path), data, own), folders, own, seen
                        )
                    break

    def _may_include(self, path: str, data: bytes, own: dict[str, bytes]) -> list[str]:
        """A candidate gets its own headers and what the starting design included. Any other file may be private."""
        if path not in own:
            return included(data)
        own_names = set(map(posixpath.basename, own))
        return [name for name in included(data) if name in self._first_includes or name in own_names]

    @functools.cached_property
    def _first_includes(self) -> set[str]:
        return {name for data in self._checkout.start.files.values() for name in included(data)}

    def _relative(self, path: Path) -> str:
        name = self._space.name(path)
        return f"_external{name}" if name.startswith("/") else name


def unsettled_macro(checkout: Checkout, command: str) -> str:
    """A macro of the design's that the flow seems to set and the harness does not. Only a stand-in could apply it."""
    start = checkout.start
    tested = {name for data in start.files.values() for name in _CONDITION.findall(data)}
    scripts = [data for path, data in checkout.files.items() if not hdl.is_verilog(path) and not path.endswith(".md")]
    for name in sorted(tested - {name.encode() for name, _ in start.defines}):
        if any(re.search(rb"(?:-D ?|\+define\+|-define )%b\b" % name, data) for data in (command.encode(), *scripts)):
            return str(name.decode())
    return ""


def options(compilation: Compilation) -> set[str]:
    """Without their dashes, since tools take one or two."""
    return {option.lstrip("-") for option in compilation.options if option.startswith("-")}


def _only(design: Design, paths: Iterable[str]) -> Design:
    wanted = set(paths)
    return structs.replace(design, sources=tuple(source for source in design.sources if source.path in wanted))


def _sealed(compiled: Design, origin: Origin, bench: Design) -> Design | Refusal:
    own = [source.path for source in origin.written.sources]
    if faults := tuple(fault for fault in hdl.syntax_errors(compiled) if fault.path in origin.written.files):
        return Refusal(faults)
    if {source.path for source in compiled.sources} - set(own):
        compiled = _only(hdl.expand(compiled, True), own)
    sealed = hdl.seal(_only(compiled, own), bench, trusted=origin.trusted, comments=True, may_end=False)
    is_same = isinstance(sealed, Design) and sealed.files == origin.sealed.files
    return sealed if is_same else with_inputs_undriven(sealed)


def _with_same_changes(changed: Design, first: Design, sealed: Design) -> Design:
    """`sealed`, changed as `first` was to give `changed`. Sealing keeps line numbers, so lines can be matched."""
    if added := _added_member(changed, first):  # the top module may stand on other lines under these macros
        return with_member(sealed, added)
    if _empty_blocks(changed) > _empty_blocks(first) and changed.files == without_behaviour(first).files:
        return without_behaviour(sealed)
    before, again = first.files, sealed.files
    merged = {
        source.path: _merged(before[source.path], source.data, again[source.path])
        for source in changed.sources
        if source.path in before and source.path in again
    }
    return changed.with_files(merged)


def _empty_blocks(design: Design) -> int:
    return sum(source.data.count(b"initial begin end") for source in design.sources)


def _added_member(changed: Design, first: Design) -> str:
    """What was put at the end of the top module, as a control or a probe is, if that is the only change."""
    before, after = first.files, changed.files
    different = [path for path in after if after[path] != before.get(path)]
    if len(different) != 1 or after.keys() != before.keys():
        return ""
    head, mark, tail = with_member(first, "\0").files[different[0]].partition(b"\0")
    data = after[different[0]]
    is_added = mark and data.startswith(head) and data[len(head) :].endswith(tail)
    return data[len(head) : len(data) - len(tail)].decode() if is_added else ""


def _merged(before: bytes, changed: bytes, again: bytes) -> bytes:
    if before in (changed, again):
        return again if before == changed else changed
    old, new, other = (text.split(b"\n") for text in (before, changed, again))
    # Sealing leaves out the blank lines at a file's end, so either may be the longer.
    other += [b""] * (len(old) - len(other))
    other[len(old) - 1 :] = [b"\n".join(other[len(old) - 1 :])]
    lines: list[bytes] = []
    for kind, start, end, new_start, new_end in difflib.SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        if kind == "equal":
            lines += other[start:end]
        elif end - start == new_end - new_start:  # an edit of a line that these macros change does not apply
            rows = zip(old[start:end], new[new_start:new_end], other[start:end], strict=True)
            lines += [edited if line.split() == resealed.split() else resealed for line, edited, resealed in rows]
        else:
            lines += new[new_start:new_end]
    return b"\n".join(lines)
