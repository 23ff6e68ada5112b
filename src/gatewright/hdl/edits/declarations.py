"""Edits to declarations: widths, signs, power-up values, and signals that nothing drives."""

import itertools
from collections.abc import Iterator

from .context import OperandPool, Proposal, TextChange
from .edit import Kind
from .number import sized
from .timing import redeclared
from .tree import Module, Role, Shape, Signal, Timing


def appended(module: Module, text: str) -> TextChange:
    """The change that adds an item at the end of a module, below any comment on its last line."""
    anchor = max([0, *(process.start for process in module.processes), *(own.start for own in module.declarations)])
    return module.last, module.last, module.new_line(anchor) + text


def widths(pool: OperandPool) -> Iterator[Proposal]:
    module = pool.module
    known = sorted({signal.width for signal in module.signals.values() if signal.varies and signal.width > 1})
    for declaration in (
        declaration for declaration in module.declarations if declaration.signals and not declaration.signals[0].enum
    ):
        first = declaration.signals[0]
        extra = 2 * (first.role != Role.INTERNAL)
        after_keyword = declaration.type_start + len(declaration.keyword)
        if not declaration.bounds:
            is_bit = first.width == 1 and first.role != Role.INPUT and declaration.keyword in ("reg", "wire", "logic")
            for width in dict.fromkeys([2, *known] if is_bit else ()):
                yield Proposal(Kind.WIDTH, 4.5 + extra, [(after_keyword, after_keyword, f" [{width - 1}:0]")])
            continue
        left, right = declaration.bounds
        if left.shape == Shape.NUMBER and left.value is not None:
            costs = {width - 1: 4.5 for width in known if width - 1 > left.value}
            costs |= {left.value + 2: 4, left.value - 1: 4}
            for value, cost in (costs | {left.value + 1: 2.8}).items():
                if value >= 0:
                    yield Proposal(Kind.WIDTH, cost + extra, [(left.start, left.end, str(value))])
        elif left.op == "-" and left.parts[-1].value is not None:
            yield Proposal(Kind.WIDTH, 2.8 + extra, [(left.parts[0].end, left.end, "")])
            smaller = str(abs(left.parts[-1].value - 1))
            yield Proposal(Kind.WIDTH, 3 + extra, [(left.parts[-1].start, left.end, smaller)])
        else:
            for op, cost in (("+", 3.8), ("-", 3.5)):
                yield Proposal(Kind.WIDTH, cost + extra, [(left.start, left.end, f"{left.bracketed(9)}{op}1")])
        if right.value:
            yield Proposal(Kind.WIDTH, 3.5 + extra, [(right.start, right.end, "0")])
        yield Proposal(Kind.WIDTH, 5.5, [(left.start, left.end, right.text), (right.start, right.end, left.text)])
        opening = module.text.rindex("[", 0, left.start)
        if not first.signed:
            yield Proposal(Kind.WIDTH, 5.5, [(opening, opening, "signed ")])
        elif (at := module.text.rfind("signed", declaration.start, opening)) >= 0:
            yield Proposal(Kind.WIDTH, 4, [(at, opening, "")])


def directions(pool: OperandPool) -> Iterator[Proposal]:
    for declaration in pool.module.declarations:
        for old, new in (("input", "output"), ("output", "input")):
            if pool.module.text.startswith(old, declaration.start) and declaration.keyword != "reg":
                yield Proposal(Kind.DECLARATION, 9.5, [(declaration.start, declaration.start + len(old), new)])


def initial_values(pool: OperandPool) -> Iterator[Proposal]:
    module = pool.module
    given = {signal for signal, _ in module.constants}
    given.update(module.written_by(Timing.INITIAL))
    registers = (signal for signal in module.written_by(Timing.CLOCKED) if signal.varies and not signal.is_array)
    bare = [register for register in registers if register not in given and register.name_end]

    def start(signal: Signal, value: int) -> TextChange:
        states = pool.states(signal)
        text = states[min(value, len(states) - 1)].name if signal.enum else sized(signal.width, value)
        return signal.name_end, signal.name_end, f" = {text}"

    # With a reset, a register that starts unknown more likely lacks that than a power-up value.
    extra = 1.5 * bool(module.resets)
    yield Proposal(Kind.INITIAL, 2.5 + extra, [start(signal, 0) for signal in bare])
    for signal, value in itertools.product(bare, (0, 1)):
        yield Proposal(Kind.INITIAL, 2.4 + extra + value + len(bare) / 10, [start(signal, value)])


def missing_driver(pool: OperandPool) -> Iterator[Proposal]:
    module = pool.module
    for signal in (signal for signal in module.undriven if signal.is_plain_vector):
        values = {sized(signal.width, 0): 1.0, sized(signal.width, 1): 1.2}
        atoms = pool.atoms(None, [signal], signal.width, 4)
        values |= {atom.text: atom.cost for atom in atoms} | {f"~{atom.bracketed(12)}": atom.cost + 1 for atom in atoms}
        declared = redeclared(module, signal)
        for value, cost in values.items():
            yield Proposal(Kind.STATEMENT, 3 + cost, [appended(module, f"assign {signal.name} = {value};")])
            for clock, edge in itertools.product(module.clocks if declared is not None else (), ("posedge", "negedge")):
                block = appended(module, f"always @({edge} {clock.name}) {signal.name} <= {value};")
                yield Proposal(Kind.STATEMENT, 3.5 + cost + (edge == "negedge"), [*(declared or ()), block])


def crossed_ports(pool: OperandPool) -> Iterator[Proposal]:
    links = pool.module.links
    for index, first in enumerate(links):
        for second in links[index + 1 : index + 8]:
            if (first.module, first.is_input, first.width) == (second.module, second.is_input, second.width):
                yield Proposal(Kind.SWAP, 3.5, pool.module.swap(first.expr, second.expr))
