"""Decides which editable file each code block of a reply belongs to, and merges it into that file."""

import posixpath
import re
from codecs import BOM_UTF8
from collections import defaultdict
from collections.abc import Iterator, Sequence

from msgspec import structs

from ...hdl import is_header, is_verilog
from ...hdl.scanning import code, units
from ...models import Block
from ...pack import Pack
from ...project import is_glob
from ...tools import Files, InputError
from ...trace.worktree import normal
from ..briefing import text_of
from .replies import code_blocks, is_preamble, is_source, joined, module_texts, split_modules

_PATH = re.compile(r"[\w./+-]*[\w+-]\.[A-Za-z]\w*")


def files_in(reply: str, pack: Pack, current: Files, before: Files) -> dict[str, str]:
    """The new text of each editable file that a reply gives. Raises InputError, worded for the model.

    `before` is the files as the attempt began. A block that quotes what has been edited since does not undo the edit.
    """
    now, then, first = (
        module_texts(text_of(data) for path, data in files.items() if is_verilog(path))
        for files in (current, before, pack.start)
    )

    def is_outdated_quote(block: Block) -> bool:
        quoted = module_texts([block.text])
        return quoted <= then and not quoted <= now

    blocks = [block for block in code_blocks(reply) if not is_outdated_quote(block)]
    pieces: dict[str, list[str]] = defaultdict(list)
    for path, text in _placed(_wanted(blocks, pack, current), pack, current):
        pieces[path].append(text)
    given = {}
    for path, texts in pieces.items():
        if is_verilog(path) and (whole := joined(texts, now | then | first)):
            given[path] = whole
        elif not _holds_modules(path, texts[-1], current):
            given[path] = texts[-1]
    return {path: _merged(path, given, pack, current) for path in given}


def _placed(blocks: Sequence[Block], pack: Pack, current: Files) -> Iterator[tuple[str, str]]:
    """Each piece of text with its file. A module stays where it is, unless the reply rewrites that file without it."""
    held = {path: units(data).keys() for path, data in current.items() if is_verilog(path)}
    named = [_named(block, pack, current) for block in blocks]
    rewritten: dict[str, set[str]] = defaultdict(set)
    for block, path in zip(blocks, named, strict=True):
        if _units(block.text) & held.get(path, set()):
            rewritten[path] |= _units(block.text)
    preamble: list[str] = []
    for block, path in zip(blocks, named, strict=True):
        if not path and is_preamble(block.text) and any(_units(block.text) for block in blocks):
            preamble.append(block.text)
            continue
        path = path or _implied(block, pack, current)
        found = split_modules(block.text) if is_verilog(path) else []
        texts: dict[str, str] = defaultdict(str, {} if found else {path: block.text})
        for part in found:
            homes = [home for home in held if part.name in held[home] and part.name in rewritten.get(home, held[home])]
            if len(homes) > 1 and path not in homes:
                raise InputError(f"Put one of {', '.join(homes)} after the opening fence of `{part.name}`.")
            texts[homes[0] if len(homes) == 1 else path] += part.lead + part.text
        for home, text in texts.items() if path else ():
            yield from ((home, directives) for directives in (preamble if found else ()))
            yield home, text if len(texts) == 1 else text.strip("\n") + "\n"
        preamble = [] if found else preamble


def encoded(text: str, like: bytes | None) -> bytes:
    """Text with the line ends and byte-order mark of the file that it replaces."""
    text = text.replace("\r\n", "\n").removeprefix("\ufeff")
    if like and 2 * like.count(b"\r\n") > like.count(b"\n"):
        text = text.replace("\n", "\r\n")
    mark = BOM_UTF8 if like and like.startswith(BOM_UTF8) else b""
    return mark + text.encode(errors="surrogateescape")


def _units(text: str) -> set[str]:
    return set(units(text.encode(errors="replace")))


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text_of(code(text.encode(errors="replace")))))


def _holds_modules(path: str, text: str, current: Files) -> bool:
    if path in current and current[path].strip():
        return is_verilog(path) and bool(units(current[path]))
    return is_verilog(path) and not is_header(path) and "`define" not in text


def _wanted(blocks: Sequence[Block], pack: Pack, current: Files) -> list[Block]:
    """Without the blocks that only repeat a read-only module, or that drive the design as a testbench does."""
    fixed = {
        name for path in pack.evaluator.sources if not pack.may_edit(path) for name in units(pack.files.get(path, b""))
    }
    own = {pack.evaluator.top, *(name for data in current.values() for name in units(data))}

    def is_aside(block: Block) -> bool:
        defined = _units(block.text)
        drives = not pack.edits_testbench and not defined & own and pack.evaluator.top in _words(block.text)
        is_named = _named(structs.replace(block, heading="") if defined <= fixed else block, pack, current)
        return bool(defined) and not is_named and (defined <= fixed or drives)

    return [block for block in blocks if not is_aside(block)] or list(blocks)


def _named(block: Block, pack: Pack, current: Files) -> str:
    """The editable file that a block names: after its fence, in a comment on its first line, or just above it."""
    known = sorted({*current, *(path for path in pack.artifacts.edit if not is_glob(path))})
    first = block.text.partition("\n")[0]
    for place in (block.info, first if re.match(r"\s*(//|/\*|#)", first) else "", block.heading):
        found = [path for path in known if re.search(rf"(?<![\w./-]){re.escape(path)}(?![\w/-]|\.\w)", place)]
        for name in (
            match.removeprefix("./") for match in _PATH.findall(place) if ".." not in match and match[0] != "/"
        ):
            alike = [path for path in known if path.endswith(f"/{name}")]
            found += [normal(name)] if pack.may_edit(name) else alike if len(alike) == 1 else []
        if len(set(found)) == 1:
            return found[0]
        if place is block.info and (other := _PATH.search(place)) and (other[0] in pack.files or len(known) > 1):
            raise InputError(f"{other[0]} is not editable.")
    return ""


def _implied(block: Block, pack: Pack, current: Files) -> str:
    """The file for a block that names none: the only one, or else that of its modules."""
    edit, defined = pack.artifacts.edit, list(units(block.text.encode(errors="replace")))
    known = list(dict.fromkeys([*(path for path in edit if not is_glob(path)), *current]))
    if len(edit) == 1 == len(known) and not is_glob(edit[0]):
        return known[0] if is_source(block) or not is_verilog(known[0]) else ""
    if not defined or not is_source(block):
        return ""
    verilog = [path for path in known if is_verilog(path) and not is_header(path)]
    homes = [path for path in verilog if units(current.get(path, b"")).keys() & set(defined)]
    homes = homes or [path for path in verilog if posixpath.basename(path).split(".")[0] in defined]
    if len(homes) > 1 and len(defined) == 1:
        raise InputError(f"Give one block for each of {', '.join(homes)}, with its path after the opening fence.")
    fresh = (
        re.sub(r"\*+$", "*.sv", glob.replace("**/", "")).replace("*", defined[0]) for glob in edit if is_glob(glob)
    )
    homes = homes or [path for path in fresh if is_verilog(path) and not is_header(path) and pack.may_edit(path)]
    if not homes and len(verilog) != 1:
        raise InputError(f"Put the path of the file for `{defined[0]}` after the opening fence.")
    return (homes or verilog)[0]


def _merged(path: str, given: dict[str, str], pack: Pack, current: Files) -> str:
    """The block as the whole file, unless the file has modules that are still used and that the reply leaves out."""
    new, old = given[path], current.get(path, b"").decode(errors="surrogateescape").replace("\r\n", "\n")
    if not is_verilog(path) or not old:
        return new
    redefined = {name for text in given.values() for name in _units(text)}
    spans = {name: found.span() for name in _units(old) if (found := _unit(name).search(old))}
    omitted = spans.keys() - redefined
    # What the starting files never used, such as a library's spare modules, is not the reply's to drop either.
    texts = [old[start:end] for start, end in spans.values()]
    spare = {
        name
        for name in omitted & units(pack.files.get(path, b"")).keys()
        if sum(name in _words(text) for text in texts) < 2
    }
    others = (
        [
            text_of(data)
            for other, data in (pack.files | dict(current)).items()
            if is_verilog(other) and other not in given
        ]
        if omitted
        else []
    )
    used = {pack.evaluator.top}.union(*map(_words, [*given.values(), *others])) if omitted else set()
    if not omitted & used and not (spare and spans.keys() & redefined):
        return new
    replaced = sorted(span for name, span in spans.items() if name in redefined)
    for start, end in reversed(replaced):
        old = old[:start] + (new.rstrip("\n") if start == replaced[0][0] else "") + old[end:]
    return old if replaced else f"{old.rstrip()}\n\n{new}"


def _unit(name: str) -> re.Pattern[str]:
    head = rf"^[ \t\ufeff]*(module|interface|package|primitive)\s+(?:automatic\s+)?{name}\b"
    return re.compile(rf"{head}(?://[^\n]*+|/\*(?>.*?\*/)|.)*?\bend\1\b(?:\s*:\s*\w+)?", re.MULTILINE | re.DOTALL)
