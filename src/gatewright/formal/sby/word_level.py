"""A word-level model unrolled for Bitwuzla, which keeps words and memories whole."""

from collections.abc import Sequence
from typing import Any

import bitwuzla
from bitwuzla import Kind

from ...tools import OutOfTimeError, check_deadline, seconds_left, stopping
from .btor import Model, Node, Trace
from .solver import Found, Solver

Term = Any
_WORDS = {
    "not": Kind.BV_NOT, "neg": Kind.BV_NEG, "redor": Kind.BV_REDOR, "redand": Kind.BV_REDAND, "redxor": Kind.BV_REDXOR,
    "and": Kind.BV_AND, "or": Kind.BV_OR, "xor": Kind.BV_XOR, "xnor": Kind.BV_XNOR, "iff": Kind.BV_XNOR,
    "nand": Kind.BV_NAND, "nor": Kind.BV_NOR, "concat": Kind.BV_CONCAT, "add": Kind.BV_ADD, "sub": Kind.BV_SUB,
    "mul": Kind.BV_MUL, "udiv": Kind.BV_UDIV, "urem": Kind.BV_UREM, "sdiv": Kind.BV_SDIV, "srem": Kind.BV_SREM,
    "smod": Kind.BV_SMOD, "sll": Kind.BV_SHL, "srl": Kind.BV_SHR, "sra": Kind.BV_ASHR, "read": Kind.ARRAY_SELECT,
    "write": Kind.ARRAY_STORE,
}  # fmt: skip
_RELATIONS = {
    "eq": Kind.EQUAL, "neq": Kind.DISTINCT, "ult": Kind.BV_ULT, "ulte": Kind.BV_ULE, "ugt": Kind.BV_UGT,
    "ugte": Kind.BV_UGE, "slt": Kind.BV_SLT, "slte": Kind.BV_SLE, "sgt": Kind.BV_SGT, "sgte": Kind.BV_SGE,
    "implies": Kind.BV_ULE,
}  # fmt: skip


class WordLevel(Solver):
    def reach(self, goals: Sequence[int], steps: int, *, every: bool = False) -> Found:
        unrolling, pending = _Unrolling(self.model, goals), list(goals)
        traces: dict[int, Trace] = {}
        for step in range(steps):
            try:
                unrolling.extend()
                while pending and unrolling.can_set(pending):
                    traces |= dict.fromkeys(unrolling.are_set(pending), unrolling.trace())
                    pending = [goal for goal in pending if every and goal not in traces]
            except OutOfTimeError:
                return Found(traces, step)
            if not pending:
                return Found(traces, step)
            unrolling.forbid(pending)
        return Found(traces, steps)

    def is_inductive(self, goals: Sequence[int], steps: int) -> bool:
        unrolling = _Unrolling(self.model, goals, anywhere=True)
        for step in range(steps + 1):
            unrolling.extend()
            is_worth_asking = step == steps or step.bit_count() == 1
            if is_worth_asking and not unrolling.can_set(goals):
                return True
            unrolling.forbid(goals)
        return False


class _Unrolling:
    """Steps from power-up or, with `anywhere`, from any state. The assumptions hold in each step that is added."""

    def __init__(self, model: Model, roots: Sequence[int], *, anywhere: bool = False) -> None:
        self._model, self._anywhere, self._needed = model, anywhere, model.cone([*model.assumptions, *roots])
        self._terms = terms = bitwuzla.TermManager()
        options = bitwuzla.Options()
        options.set(bitwuzla.Option.PRODUCE_MODELS, not anywhere)
        self._solver = bitwuzla.Bitwuzla(terms, options)
        self._solver.configure_terminator(lambda: seconds_left() <= 0 or stopping.is_set())
        self._one, self._zero = (terms.mk_bv_value(terms.mk_bv_sort(1), bit) for bit in (1, 0))
        self.steps: list[dict[int, Term]] = []
        self._free: list[list[int]] = []

    def extend(self) -> None:
        check_deadline()
        model, free = self._model, []
        now: dict[int, Term] = {}
        for number in self._needed:
            node = model.nodes[number]
            if node.operator not in ("input", "state"):
                now[number] = self._term(node, [now[operand] for operand in node.operands])
            elif self.steps and number in model.following:
                now[number] = self.steps[-1][model.following[number]]
            elif not self.steps and not self._anywhere and number in model.initial:
                start = now[model.initial[number]]
                is_one_word = node.address and not model.nodes[model.initial[number]].address
                now[number] = self._terms.mk_const_array(self._sort(node), start) if is_one_word else start
            else:
                now[number] = self._terms.mk_const(self._sort(node))
                free.append(number)
        self.steps.append(now)
        self._free.append(free)
        for number in model.assumptions:
            self._solver.assert_formula(self._is_set(now[number]))

    def forbid(self, nodes: Sequence[int]) -> None:
        for node in nodes:
            self._solver.assert_formula(self._terms.mk_term(Kind.EQUAL, [self.steps[-1][node], self._zero]))

    def can_set(self, nodes: Sequence[int]) -> bool:
        """Whether any of the nodes can be set in the last step."""
        options = [self._is_set(self.steps[-1][node]) for node in nodes]
        return self._check(self._terms.mk_term(Kind.OR, [self._terms.mk_false(), *options]))

    def are_set(self, nodes: Sequence[int]) -> list[int]:
        """After a check that was true, those that are set in the last step."""
        return [node for node in nodes if self._value(self._solver.get_value(self.steps[-1][node]))]

    def _check(self, condition: Term) -> bool:
        result = self._solver.check_sat(condition)
        if result == bitwuzla.Result.UNKNOWN:
            check_deadline()
            raise OutOfTimeError
        return bool(result == bitwuzla.Result.SAT)

    def trace(self) -> Trace:
        """After a check that was true."""
        return Trace(
            [
                {number: self._value(self._solver.get_value(now[number])) for number in free}
                for now, free in zip(self.steps, self._free, strict=True)
            ]
        )

    def _value(self, term: Term) -> int | dict[int, int]:
        if not term.sort().is_array():
            return int(term.value(16), 16)
        words: dict[int, int] = {}
        while term.kind() == Kind.ARRAY_STORE:
            term, address, word = term.children()
            words.setdefault(int(address.value(16), 16), int(word.value(16), 16))
        return words | {-1: int(term.children()[0].value(16), 16)}

    def _sort(self, node: Node) -> Term:
        word = self._terms.mk_bv_sort(node.width)
        return self._terms.mk_array_sort(self._terms.mk_bv_sort(node.address), word) if node.address else word

    def _is_set(self, bit: Term) -> Term:
        return self._terms.mk_term(Kind.EQUAL, [bit, self._one])

    def _term(self, node: Node, operands: list[Term]) -> Term:
        make, operator = self._terms.mk_term, node.operator
        if operator in _WORDS:
            return make(_WORDS[operator], operands)
        if operator in _RELATIONS:
            return make(Kind.ITE, [make(_RELATIONS[operator], operands), self._one, self._zero])
        if operator == "ite":
            return make(Kind.ITE, [self._is_set(operands[0]), *operands[1:]])
        if operator == "slice":
            return make(Kind.BV_EXTRACT, operands, [node.number + node.width - 1, node.number])
        if operator == "const":
            return self._terms.mk_bv_value(self._sort(node), f"{node.number:x}", 16)
        added = node.width - self._model.nodes[node.operands[0]].width
        return make(Kind.BV_SIGN_EXTEND if operator == "sext" else Kind.BV_ZERO_EXTEND, operands, [added])
