"""`testbench`: writing a testbench from a specification, a reference or drafts."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import msgspec
from msgspec import Struct, structs

from .. import hdl
from ..hdl import Design
from ..hdl.handshakes import Compare, comparison_mode
from ..models import Client, Limit, MemoryJournal, fence
from ..pack import read_harness
from ..testbench import NAME, SECONDS, Report, Testbench, find_header, from_drafts, from_reference
from ..testbench.transactions import cocotb, writing
from ..testbench.transactions.plan import Language
from ..tools import InputError, check_outputs, suggest, time_limit, with_overrun, write_outputs
from .sources import read_design, with_top

TOKENS = 200_000
_TRANSCRIPT, _REPORT = "conversations.md", "report.json"
_WITH_MODEL = (_TRANSCRIPT, "driver.sv", "checker.py", "stimulus.py")


class Written(Report, frozen=True):
    files: tuple[Path, ...] = ()
    """The first is the stand-alone testbench."""


class _Reader(Struct, frozen=True):
    """Turns each file that the user names into a design."""

    top: str
    sources: list[Path]
    parameters: dict[str, str]
    defines: dict[str, str]
    includes: list[Path]
    clocks: Sequence[str] | None
    resets: Sequence[str] | None

    def reference(self, path: Path, named: str) -> Design:
        design = with_top(read_design(path, self.sources, self.defines, self.includes), path, self.top or named)
        if self.top and design.top != self.top:
            raise InputError(f'{path}: there is no module "{self.top}".{suggest(self.top, hdl.names(design).modules)}')
        known = interface.parameters if (interface := hdl.interface(design)) else ()
        for name in self.parameters.keys() - set(known):
            raise InputError(f'`{design.top}` has no parameter "{name}".{suggest(name, known)}')
        return self._configured(design)

    def _configured(self, design: Design) -> Design:
        design = structs.replace(design, parameters=tuple(self.parameters.items()))
        design = design.with_clocking(self.clocks, self.resets)
        hdl.check_clocking(design)
        return design

    def drafts(self, paths: Sequence[Path], named: str) -> dict[str, Design | str]:
        """A draft that cannot be read as a design only loses its vote."""
        found: dict[str, Design | str] = {}
        for path in paths:
            design = read_design(path, self.sources, self.defines, apart=paths)
            try:
                found[str(path)] = self._configured(with_top(design, path, self.top or named))
            except InputError as error:
                found[str(path)] = str(error).partition("\n")[0]
        return found


def write_testbench(
    specification: Path | str | None = None,
    *,
    out: Path | str,
    reference: Path | str | None = None,
    drafts: Sequence[Path | str] = (),
    model: str = "",
    base_url: str = "",
    effort: str = "",
    direct: bool = False,
    top: str = "",
    sources: Sequence[Path | str] = (),
    parameters: Mapping[str, str] | None = None,
    defines: Mapping[str, str] | None = None,
    includes: Sequence[Path | str] = (),
    clocks: Sequence[str] | None = None,
    resets: Sequence[str] | None = None,
    compare: Compare | str = Compare.CYCLES,
    handshakes: Sequence[str] = (),
    language: Language | str = Language.SYSTEMVERILOG,
    seconds: float = SECONDS,
    tokens: int = TOKENS,
) -> Written:
    """Write `testbench.sv` and its report into the folder `out`.

    Without a model, a specification only names the module and its ports. With one, `drafts` join those that it writes.
    `sources` are compiled with the reference and with each draft. `seconds` limits all of the work, or, with
    a model, the strengthening. By transaction, `language` may be "cocotb".
    """
    _check(specification, reference, drafts, model, base_url, direct, seconds)
    by_transaction = comparison_mode(compare, handshakes) is Compare.TRANSACTIONS
    if language not in tuple(Language):
        raise InputError(f'A testbench is written in "systemverilog" or for "cocotb", not "{language}".')
    language = Language(language)
    if language is Language.COCOTB and not by_transaction:
        raise InputError("Only a testbench that compares by transaction has a cocotb form. Add --compare transactions.")
    if direct and by_transaction:
        raise InputError("With --direct the model writes the whole testbench, so --compare has no use.")
    if direct and (clocks or resets):
        raise InputError("With --direct the model drives the design, so --clock and --reset have no use.")
    out = Path(out)
    if out.exists() and not out.is_dir():
        raise InputError(f"{out}: this is a file. --out takes a folder, and {NAME} is written into it.")
    text = read_harness(Path(specification)).goal if specification else ""
    if specification and not text:
        raise InputError(f"{specification}: the specification is empty.")
    reader = _Reader(
        top,
        list(map(Path, sources)),
        dict(parameters or {}),
        dict(defines or {}),
        list(map(Path, includes)),
        clocks,
        resets,
    )
    header = find_header(text, top, tuple(reader.parameters.items()))
    named = header.interface.top if header else ""
    designs = reader.drafts(list(map(Path, drafts)), named)
    inputs = {Path(path).resolve() for path in (specification, reference, *drafts, *sources) if path}
    if (out / NAME).resolve() in inputs:
        raise InputError(f"{out / NAME} is an input, and would be overwritten. Choose another folder for --out.")
    check_outputs(
        out, [*(cocotb.FILES if language is Language.COCOTB else [NAME]), _REPORT, *(_WITH_MODEL if model else ())]
    )
    out.mkdir(parents=True, exist_ok=True)  # so that a folder that cannot be written is found before anything is paid
    if reference:
        with time_limit(with_overrun(seconds)):
            golden = reader.reference(Path(reference), named)
            made = (
                writing.from_reference(golden, seconds, handshakes, language)
                if by_transaction
                else from_reference(golden, seconds)
            )
    elif not model:
        with time_limit(with_overrun(seconds)):
            if by_transaction:
                made = writing.from_drafts(designs, seconds, handshakes, language)
            else:
                made = from_drafts(designs, seconds, header.interface if header else None)
    else:
        from ..testbench.generate import Brief, by_direct_prompt, from_specification
        from ..testbench.transactions import drafting

        client = Client(model, base_url, MemoryJournal(), Limit(tokens=tokens), effort)
        brief = Brief(text, top, parameters=tuple(reader.parameters.items()), clocks=clocks, resets=resets)
        try:
            if direct:
                made = by_direct_prompt(brief, client)
            elif by_transaction:
                made = drafting.from_specification(brief, client, seconds, designs, handshakes, language)
            else:
                made = from_specification(brief, client, seconds, designs).testbench
        finally:
            _save_conversations(out, client)
    return _save(out, made, [out / _TRANSCRIPT] if model else [])


def _check(
    specification: object,
    reference: object,
    drafts: Sequence[object],
    model: str,
    url: str,
    direct: bool,
    seconds: float,
) -> None:
    if not seconds > 0:
        raise InputError("The time limit must be more than 0 seconds.")
    if reference and (drafts or model):
        raise InputError(
            "A reference settles what is right, so --drafts and --model have no use. Give one or the other."
        )
    if (url or direct) and not model:
        raise InputError(f"{'--direct' if direct else '--base-url'} needs --model.")
    if model and not specification:
        raise InputError("--model needs a specification to read.")
    if direct and drafts:
        raise InputError("--direct validates nothing, so --drafts has no use.")
    if not (reference or drafts or model):
        raise InputError(
            "Give a specification and --model, a trusted design with --reference, or several with --drafts."
        )


def _save(out: Path, made: Testbench, more: Sequence[Path]) -> Written:
    files = made.files | {_REPORT: msgspec.json.format(msgspec.json.encode(made.report)) + b"\n"}
    write_outputs(out, files)
    return Written(**structs.asdict(made.report), files=(*(out / name for name in files), *more))


def _save_conversations(out: Path, client: Client) -> None:
    entries = sorted(client.journal.entries(), key=lambda entry: entry.conversation)
    parts = [
        f"## {entry.conversation}: {message.role}\n\n{fence(message.text)}\n"
        for entry in entries
        for message in entry.messages
    ]
    if parts:
        write_outputs(out, {_TRANSCRIPT: "\n".join(parts).encode(errors="replace")})
