"""Majority voting among draft designs: clusters them by their outputs, and masks the outputs that they dispute."""

import math
import time
from collections.abc import Mapping, Sequence

import numpy as np
from msgspec import Struct, structs
from numpy.typing import NDArray

from .. import hdl
from ..formal import compare, observe, port_difference
from ..hdl import Design, Interface
from ..netlist import netlist
from ..sim import Column, Failure, Simulator, Waves, replay
from ..tools import digest, in_parallel
from .golden import after_reset
from .plan import Scenario, scenario
from .report import Votes

_PLAUSIBLE_SHARE = 0.2
_MOST_SPLITS = 4
_X = ord("x")


class Draft(Struct, frozen=True):
    name: str
    design: Design
    """Sealed."""
    interface: Interface
    assumptions: tuple[str, ...] = ()
    """What its author says that the specification left to choose."""


class Cluster(Struct, frozen=True):
    """The drafts that give the same outputs."""

    drafts: tuple[Draft, ...]
    outputs: Mapping[str, Column]

    def __len__(self) -> int:
        return len(self.drafts)

    def against(self, waves: Waves) -> Waves:
        return structs.replace(waves, outputs=self.outputs)

    def passes(self, waves: Waves) -> bool:
        return not any(self.against(waves).mismatches())


def as_draft(name: str, design: Design | str) -> Draft | str:
    """The design as a draft, or why it cannot be one. Text in its place is such a reason already."""
    if isinstance(design, str):
        return design
    sealed = hdl.seal(design)
    if isinstance(sealed, hdl.Refusal):
        return str(sealed.reasons[0])
    if faults := hdl.errors(sealed) or hdl.driven_inputs(sealed):
        return str(faults[0])
    interface = hdl.interface(sealed)
    return Draft(name, sealed, interface) if interface else f"There is no module `{design.top}`."


class DraftPool:
    """The drafts that have a vote: those that have the ports of `interface`, and run."""

    def __init__(self, interface: Interface, named: bool = True) -> None:
        """Unless the module is `named`, a draft may call it anything."""
        self.interface, self._named = interface, named
        self.drafts: list[Draft] = []
        self.excluded: dict[str, str] = {}
        """Why each of the others has none."""
        self._seen: tuple[str, dict[str, Waves | Failure]] = ("", {})

    def add(self, name: str, draft: Draft | str) -> None:
        if isinstance(draft, str):
            self.excluded[name] = draft
        elif self._named and draft.interface.top != self.interface.top:
            self.excluded[name] = f"Its module is `{draft.interface.top}`, and must be `{self.interface.top}`."
        elif reason := port_difference(self.interface, draft.interface):
            self.excluded[name] = reason
        else:
            self.drafts.append(draft)

    def exclude(self, cluster: Cluster, reason: str) -> None:
        for draft in cluster.drafts:
            self.drafts.remove(draft)
            self.excluded[draft.name] = reason

    def clusters(self, waves: Waves) -> list[Cluster]:
        """The most common first. Of equally common ones, the nearest to all others comes first."""
        if self._seen[0] != (stimulus := digest(waves.inputs, len(waves))):
            self._seen = stimulus, {}
        seen, texts = self._seen[1], [_text(draft.design) for draft in self.drafts]
        new = {text: draft.design for text, draft in zip(texts, self.drafts, strict=True) if text not in seen}
        seen.update(zip(new, in_parallel(lambda design: _run(design, waves), list(new.values())), strict=True))
        groups: dict[str, Cluster] = {}
        for text, draft in zip(texts, list(self.drafts), strict=True):
            if isinstance(result := seen[text], Failure):
                self.drafts.remove(draft)
                self.excluded[draft.name] = result.message
                continue
            named = {port.name: result.outputs[port.name] for port in self.interface.outputs}
            outputs = after_reset(Waves({}, expected=named), self.interface).expected
            others = groups[key].drafts if (key := digest(outputs)) in groups else ()
            groups[key] = Cluster((*others, draft), outputs)
        found = list(groups.values())
        bits = [_bits(cluster.outputs) for cluster in found]

        def rank(index: int) -> tuple[int, int]:
            distances = (
                len(other) * np.count_nonzero(bits[index] != theirs) for other, theirs in zip(found, bits, strict=True)
            )
            return -len(found[index]), int(sum(distances))

        return [found[index] for index in sorted(range(len(found)), key=rank)]

    def votes(self, waves: Waves) -> Votes:
        clusters = self.clusters(waves)
        passing = sum(len(cluster) for cluster in clusters if cluster.passes(waves))
        return Votes(len(self.drafts) + len(self.excluded), len(self.drafts), len(clusters), passing)


def distinguishing_input(interface: Interface, first: Draft, second: Draft, seconds: float) -> Waves | None:
    """The shortest input from power-up on which the second draft is not as the first."""
    found = compare(interface.clocking.imposed_on(first.design), second.design, seconds=seconds).counterexample
    # No testbench looks at what comes before the first reset has acted.
    return found if found and any(after_reset(found, interface).mismatches()) else None


def distinguishing_scenarios(interface: Interface, cluster: Cluster, seconds: float) -> list[Scenario]:
    """Scenarios that tell apart drafts that have seemed alike. A few comparisons show whether the first is odd."""
    first, *others = {_text(draft.design): draft for draft in cluster.drafts}.values()
    deadline = time.monotonic() + seconds

    def split(other: Draft) -> Waves | None:
        left = min(deadline - time.monotonic(), seconds / 3)
        return distinguishing_input(interface, first, other, left) if left > 0 else None

    found = {repr(waves.inputs): waves for waves in in_parallel(split, others[:_MOST_SPLITS]) if waves}
    return [scenario("a case on which drafts differ", waves) for waves in found.values()]


def undisputed(waves: Waves, clusters: Sequence[Cluster], own: int = 0) -> Waves:
    """The waves, with nothing expected wherever enough drafts give something else. `own` are votes from no draft.

    Enough is a fifth of all, and at least two, or as many as agree. Against a majority only drafts that are alike
    count together, since scattered mistakes are no reading of the specification.
    """
    rivals = [cluster for cluster in clusters if not cluster.passes(waves)]
    voters = own + sum(map(len, clusters))
    support = voters - sum(map(len, rivals))
    enough = max(min(2, voters - voters // 2), math.ceil(_PLAUSIBLE_SHARE * voters))
    counted = [rival for rival in rivals if len(rival) >= enough or 2 * support <= voters]
    if not counted:
        return waves
    expected = _bits(waves.expected)
    dissent = sum(len(rival) * (_bits(rival.outputs) != expected) for rival in counted)
    return structs.replace(waves, expected=_columns(np.where(dissent >= enough, _X, expected), waves.expected))


def outvoted(waves: Waves, clusters: Sequence[Cluster]) -> tuple[int, Waves] | None:
    """Where two thirds of the drafts, and at least two, agree on something other than what is expected.

    It is how many do at the first such step, and the waves with their outputs, which are wrong only in such places.
    """
    expected, voters = _bits(waves.expected), sum(map(len, clusters))
    outputs, most = expected.copy(), np.zeros(expected.shape, int)
    for digit in b"01xz" if clusters else b"":
        count = sum(len(cluster) * (_bits(cluster.outputs) == digit) for cluster in clusters)
        wins = (count >= max(2, 2 * voters / 3)) & (expected != digit) & (expected != _X)
        outputs[wins], most = digit, np.where(wins, count, most)
    if not (steps := np.flatnonzero(most.any(axis=1))).size:
        return None
    return int(most[steps[0]].max()), structs.replace(waves, outputs=_columns(outputs, waves.expected))


def _text(design: Design) -> str:
    return digest(design.top, design.data, [source.data.split() for source in design.sources])


def _run(design: Design, waves: Waves) -> Waves | Failure:
    seen = replay(design, waves, Simulator.ICARUS, 5 + len(waves) / 500)
    if isinstance(seen, Waves) or seen.timed_out:
        return seen
    return observe(design, netlist(design, waves.clocks), waves)


def _bits(columns: Mapping[str, Column]) -> NDArray[np.uint8]:
    """A row for each step, with the digits of all ports side by side, in the order of their names."""
    arrays = (np.frombuffer("".join(columns[name]).encode(), np.uint8) for name in sorted(columns))
    return np.hstack([digits.reshape(len(next(iter(columns.values()))), -1) for digits in arrays])


def _columns(bits: NDArray[np.uint8], like: Mapping[str, Column]) -> dict[str, Column]:
    found, start = {}, 0
    for name in sorted(like):
        width = len(like[name][0])
        text = bits[:, start : start + width].astype(np.uint8).tobytes().decode()
        found[name], start = [text[at : at + width] for at in range(0, len(text), width)], start + width
    return {name: found[name] for name in like}
