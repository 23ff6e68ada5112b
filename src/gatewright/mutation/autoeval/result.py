"""A testbench's grade, as data and in words."""

from msgspec import Struct, structs

from ... import hdl
from ...hdl import Design
from .. import Counts, Fate, Mutant, text
from .evaluation import AGREEMENT, Agreement, Evaluation


class Grade(Struct, frozen=True):
    eval0: bool
    """It compiles and runs against an empty design."""
    eval1: bool
    """It passes the golden design."""
    eval2: bool
    """After Eval1, its verdict is the judge's on at least 80% of the mutants."""
    eval2_strict: bool
    """The same, on all of them."""
    agreement: float
    eval2b: bool | None
    """As Eval2, on the other designs. None if none was given."""
    design_agreement: float | None
    undecided: bool
    """Whether it falls short only because proofs ran out of time."""
    mutants: Counts
    score: float | None
    """The percentage killed, of the mutants not proved equivalent."""
    survivors: tuple[Mutant, ...]
    """Those not killed and not proved equivalent."""
    feedback: str
    sources: dict[str, str]
    """The text of each file that has a survivor."""

    @property
    def passes(self) -> bool:
        return self.eval2 and self.eval2b is not False


def graded(found: Evaluation, golden: Design, has_designs: bool) -> Grade:
    survivors = tuple(mutant for mutant in found.mutants if mutant.fate in (Fate.SURVIVED, Fate.UNKNOWN))
    marked = {survivor.path for survivor in survivors if survivor.line}
    counts, on_designs = found.counts, found.on_designs
    short = [agreement for agreement in (found.on_mutants, on_designs) if agreement and agreement.share < AGREEMENT]
    return Grade(
        eval0=found.eval0,
        eval1=found.eval1,
        eval2=found.eval2,
        eval2_strict=found.agreement == 1,
        agreement=found.agreement,
        eval2b=bool(on_designs and on_designs.share >= AGREEMENT) if has_designs else None,
        design_agreement=on_designs.share if on_designs else None,
        undecided=bool(short)
        and all(structs.replace(agreement, undecided=()).share >= AGREEMENT for agreement in short),
        mutants=counts,
        score=counts.score,
        survivors=survivors,
        feedback=_feedback(found, set(map(text.name, survivors)), hdl.interface(golden)),
        sources={source.path: source.text for source in golden.sources if source.path in marked},
    )


def _feedback(found: Evaluation, missed: set[str], interface: hdl.Interface | None) -> str:
    not_passed = found.feedback if found.eval0 else ""
    lines = [
        f"Eval0: {_word(found.eval0)}. " + ("It compiles and runs." if found.eval0 else found.feedback),
        f"Eval1: {_word(found.eval1)}. " + ("It passes the golden design." if found.eval1 else not_passed),
    ]
    if not found.on_mutants:
        return "\n".join([*map(str.rstrip, lines), "Eval2: fail."])
    lines.append(f"Eval2: {_agreed(found.on_mutants, 'mutants', missed)}")
    if found.on_designs:
        lines.append(f"Eval2b: {_agreed(found.on_designs, 'designs', set())}")
    lines.append(f"Mutation score: {text.summary(found.counts)}")
    if missed:
        lines += ["The testbench still passes with:", text.missed(found.mutants, interface, 40, 5)]
    return "\n".join(lines)


def _word(passes: bool) -> str:
    return "pass" if passes else "fail"


def _agreed(agreement: Agreement, what: str, shown: set[str]) -> str:
    right = round(agreement.share * agreement.total)
    said = f"{_word(agreement.share >= AGREEMENT)}. It gives the right verdict on {right} of {agreement.total} {what}."
    return "\n  Not on ".join([said, *[name for name in agreement.differing if name not in shown][:20]])
