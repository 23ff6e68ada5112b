"""Compares each changed module, and then names every changed token that no comparison read."""

import itertools
import re
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence

from msgspec import structs

from .. import hdl
from ..formal import Equivalence
from ..formal.account import Account, account
from ..hdl import Design, Refusal, Reset
from ..hdl.changed_code import OUTSIDE, TokenChanges, line_numbers
from ..hdl.dead_branches import without_dead_branches
from ..hdl.footprint import Footprint, footprint, instantiates_by_position, reaches_into, untaken_branches
from ..hdl.missing_modules import with_black_boxes
from ..hdl.parameter_values import effective_values, is_meant_for
from ..hdl.scope import ParameterSet
from ..tools import InputError, step
from .attributes import with_attributes
from .branch_values import moving_named_parameters, other_values
from .files import Changes, Unit
from .records import Diff, ModuleDiff, Presence, overall
from .trees import Tree

_SETS_ONCE_DIFFERENT = 3
"""A module that differs under one set of values is compared under no more than this many."""
_BUDGETS_A_MODULE = 3
_MOST_OTHER_VALUES, _MOST_NAMED = 60, 3


def review(
    before: Tree,
    after: Tree,
    seconds: float,
    watch: Callable[[str], None] = lambda _: None,
    only: Collection[str] | None = None,
) -> Diff:
    """`seconds` are for each comparison. `watch` is told of each module as its turn comes. `only` limits the files."""
    changes = Changes(before, after, only)
    reviewer = _Reviewer(before, after, seconds)
    compared: dict[Unit, list[ModuleDiff]] = {}
    testbenches = []
    pending = changes.modules()
    for unit in pending:
        if reviewer.is_testbench(unit):
            testbenches += [unit] if (own := changes.tokens.get(unit)) and (own.removed or own.added) else []
        else:
            watch(unit.name)
            with step(unit.name):
                compared[unit] = reviewer.compare(unit, changes.tokens.get(unit, TokenChanges()))
            pending += reviewer.affected_parents(unit, compared[unit], pending)
    modules, not_compared = [], list(changes.unread())
    not_compared += [
        f"{path}: no module that was compared loads this."
        for path in changes.data
        if changes.is_asked(path) and reviewer.missed(path)
    ]
    asked = {
        unit: tokens
        for unit, tokens in changes.tokens.items()
        if unit in compared or changes.is_asked(unit.old_path, unit.new_path)
    }
    accounted = {path for unit in testbenches for path in (unit.old_path, unit.new_path)}
    accounted -= {path for unit in compared for path in (unit.old_path, unit.new_path)}
    accounted |= {unit.old_path or unit.new_path for unit in compared if not (unit.old_path and unit.new_path)}
    for unit in dict.fromkeys([*compared, *asked]):
        found = compared.get(unit, [])
        places = reviewer.unread(unit, changes.tokens.get(unit, TokenChanges()))
        if unit in compared and places and unit.old_path and unit.new_path:
            found = [_partial(entry, places) for entry in found or [_entry(unit, Equivalence.EQUIVALENT)]]
        elif unit.name == OUTSIDE and places and (unit.new_path or unit.old_path) not in accounted:
            not_compared.append(f"{', '.join(places)}: no module that was compared elaborates this.")
        modules += found
    lines = defaultdict(set)
    for unit, tokens in asked.items():
        if (edited := [*tokens.added, *tokens.trimmed]) and unit not in testbenches:
            lines[unit.new_path].update(line_numbers(after.files[unit.new_path], edited))
    return Diff(
        verdict=overall([*(entry.verdict for entry in modules), *(Equivalence.UNKNOWN for _ in not_compared)]),
        modules=tuple(modules),
        not_compared=tuple(not_compared),
        testbenches=tuple(dict.fromkeys(unit.name for unit in testbenches)),
        left_out=tuple(
            path
            for path in (*changes.verilog, *changes.data)
            if not changes.is_asked(path) and not any(path in (unit.old_path, unit.new_path) for unit in asked)
        ),
        changed_lines={path: tuple(sorted(numbers)) for path, numbers in lines.items()},
    )


def _entry(unit: Unit, verdict: Equivalence, reason: str = "") -> ModuleDiff:
    return ModuleDiff(name=unit.name, path=unit.new_path or unit.old_path, verdict=verdict, reason=reason)


def _partial(entry: ModuleDiff, places: tuple[str, ...]) -> ModuleDiff:
    if entry.verdict == Equivalence.UNKNOWN and not entry.parameters and not str(entry.scope):
        return entry  # nothing of it was elaborated, and its reason says why
    entry = structs.replace(entry, scope=structs.replace(entry.scope, not_elaborated=places))
    if entry.verdict != Equivalence.EQUIVALENT:
        return entry
    reason = "What was elaborated is equivalent, but these defines and parameters leave out part of the change."
    return structs.replace(entry, verdict=Equivalence.UNKNOWN, reason=reason)


class _Reviewer:
    def __init__(self, before: Tree, after: Tree, seconds: float) -> None:
        self._trees, self._seconds = (before, after), seconds
        self._read: tuple[dict[str, list[bytearray]], ...] = defaultdict(list), defaultdict(list)
        """For each side and file, the bytes that each comparison read."""
        self._reordered: dict[Unit, set[str]] = {}
        """The modules whose ports or parameters changed places, each with the parameters that it lost."""
        self._loaded: set[bytes] = set()
        self._forced: set[Unit] = set()
        """The modules that are compared even though their own code is the same."""

    def is_testbench(self, unit: Unit) -> bool:
        return all(tree.is_testbench(path, unit.name) for tree, path in self._sides(unit) if path)

    def affected_parents(self, unit: Unit, entries: Sequence[ModuleDiff], pending: Sequence[Unit]) -> list[Unit]:
        """More modules to compare. A comparison goes by ports' names. A parent may go by position, or look inside."""
        after, known = self._trees[1], {(other.new_path, other.name): other for other in pending}
        if not entries or any(entry.verdict == Equivalence.DIFFERENT for entry in entries):
            return []
        parents = [
            known.get((path, name), Unit(name, path, path))
            for path in after.users(unit.name)
            for name in after.modules(path)
            if name != unit.name
        ]
        parents = [parent for parent in parents if parent not in self._forced and self._may_notice(parent, unit)]
        self._forced.update(parents)
        return parents

    def _may_notice(self, parent: Unit, child: Unit) -> bool:
        try:
            design = self._trees[1].design(parent.new_path, parent.name, below=())
        except InputError:
            return child in self._reordered
        if reaches_into(design, child.name):
            return True
        if (lost := self._reordered.get(child)) is None:
            return False
        return instantiates_by_position(design, child.name) or not lost.isdisjoint(hdl.names(design).words)

    def missed(self, data_file: str) -> bool:
        """Whether more than testbenches name it, and no module that was compared loads it."""
        tree = self._trees[1] if self._trees[1].project.exists(data_file) else self._trees[0]
        users = [(path, name) for path in tree.dependents(data_file) for name in tree.modules(path)]
        return tree.project.read(data_file) not in self._loaded and not all(tree.is_testbench(*user) for user in users)

    def unread(self, unit: Unit, changed: TokenChanges) -> tuple[str, ...]:
        """Where the changed tokens stand that no comparison read. Old lines are given only if no new ones are."""
        places: list[list[str]] = []
        for (tree, path), read, tokens in zip(
            self._sides(unit), self._read, (changed.removed, changed.added), strict=True
        ):
            missed = [
                token
                for token in tokens
                if not any(mask[token.offset : token.offset + 1] == b"\1" for mask in read[path])
            ]
            places.append(list(_ranges(path, line_numbers(tree.files.get(path, b""), missed))))
        return tuple(places[1] or (f"{place} (before)" for place in places[0]))

    def compare(self, unit: Unit, changed: TokenChanges) -> list[ModuleDiff]:
        """Nothing, if a compiler reads the same code on both sides."""
        if not unit.old_path or not unit.new_path:
            presence = Presence.ADDED if unit.new_path else Presence.REMOVED
            return [
                structs.replace(_entry(unit, Equivalence.DIFFERENT, f"The module was {presence}."), presence=presence)
            ]
        try:
            alone = [tree.design(path, unit.name, below=()) for tree, path in self._sides(unit)]
            if fault := _first_fault(alone, hdl.syntax_errors):
                return [_entry(unit, Equivalence.UNKNOWN, fault)]
            old, new = map(footprint, alone)
            if old is None and new is None:
                return []  # any change to it is then named as not elaborated
            if old is None or new is None:
                reason = f"Under these defines, the module is {'now' if new else 'no longer'} compiled."
                return [_entry(unit, Equivalence.DIFFERENT, reason)]
            if old.code == new.code and unit not in self._forced:
                self._note(old, new)
                return []
            designs = with_black_boxes([tree.design(path, unit.name) for tree, path in self._sides(unit)])
            entries = self._under_each_set(unit, changed, alone, designs)
            return [with_attributes(entry, *alone) for entry in entries]
        except InputError as error:
            return [_entry(unit, Equivalence.UNKNOWN, str(error))]

    def _under_each_set(
        self, unit: Unit, changed: TokenChanges, alone: Sequence[Design], designs: Sequence[Design]
    ) -> list[ModuleDiff]:
        has_parameters = any(map(hdl.parameter_names, alone))
        sets = self._trees[1].parameter_sets(unit.new_path, unit.name) if has_parameters else []
        entries: list[ModuleDiff] = []
        untaken: list[list[set[int]]] = [[], []]
        cuts: list[list[set[tuple[str, int]]]] = []
        tried, deadline = set[object](), time.monotonic() + _BUDGETS_A_MODULE * self._seconds
        defaults = [dict(effective_values(design)) if hdl.interface(design) else {} for design in alone]
        former_names = _former_names(*map(hdl.parameter_names, alone))

        def named_sets() -> Iterator[ParameterSet]:
            """Nobody is known to use these values, so they are listed only if they are decided."""
            for values in itertools.islice(moving_named_parameters(designs, changed), _MOST_NAMED) if tried else ():
                count, elaborated = len(entries), len(untaken[0])
                yield values
                if any(entry.verdict == Equivalence.UNKNOWN for entry in entries[count:]):
                    del entries[count:], untaken[0][elaborated:], untaken[1][elaborated:]

        def more_sets() -> Iterator[ParameterSet]:
            """While all is equivalent, values that take a changed branch, and then others that the change names."""
            more = itertools.chain(self._taking_changed_branches(unit, changed, alone, designs, untaken), named_sets())
            while all(entry.verdict == Equivalence.EQUIVALENT for entry in entries) and time.monotonic() < deadline:
                if not (values := next(more, None)):
                    return
                yield values

        for given in itertools.chain(dict.fromkeys([(), *sets]), more_sets()):
            if len(entries) >= _SETS_ONCE_DIFFERENT and any(
                entry.verdict == Equivalence.DIFFERENT for entry in entries
            ):
                break
            values = tuple((name, _as_text(value, defaults[1].get(name, ""))) for name, value in given)
            former = tuple((former_names.get(name, name), value) for name, value in values)
            builds = with_black_boxes([self._with_values(designs[0], former), self._with_values(designs[1], values)])
            builds, dead = map(list, zip(*map(without_dead_branches, builds), strict=True))
            sealed = [hdl.seal(build) for build in builds]
            old, new = sealed
            faults = [side.reasons if isinstance(side, Refusal) else hdl.errors(side) for side in sealed]
            if all(faults) and sets and () not in sets and not values:
                continue  # its defaults are not meant to be used
            overrides = {
                name: value
                for name, value in values
                if defaults[1].get(name) != value or defaults[0].get(name, value) != value
            }
            entry = structs.replace(_entry(unit, Equivalence.UNKNOWN), overrides=overrides, parameters=dict(values))
            if any(faults) or isinstance(old, Refusal) or isinstance(new, Refusal):
                refusal = structs.replace((faults[1] or faults[0])[0], excerpt="")
                reason = _first_fault(builds, hdl.errors) or str(refusal)
                entries += (
                    [] if any(other.reason == reason for other in entries) else [structs.replace(entry, reason=reason)]
                )
                continue
            parameters = dict(values) | dict(effective_values(new))
            key = frozenset(parameters.items()), effective_values(old)
            if key in tried:
                continue
            tried.add(key)
            if _signature(old) != _signature(new):
                self._reordered[unit] = set(hdl.parameter_names(old)) - set(hdl.parameter_names(new))
            for found, side in zip(untaken, (old, new), strict=True):
                found.append(untaken_branches(side))
            seconds = min(self._seconds, round(deadline - time.monotonic(), 1))
            result = Account(
                verdict=Equivalence.UNKNOWN, reason="The module's other parameter values used up its time."
            )
            result = account(old, new, seconds) if seconds > self._seconds / 10 else result
            cuts += [dead] if result.verdict != Equivalence.UNKNOWN else []
            defines = tuple(f"{name}={value}" for name, value in builds[1].defines)
            proved = (tuple(parameters.items()),) if parameters and result.verdict == Equivalence.EQUIVALENT else ()
            scope = structs.replace(result.scope, defines=defines, parameters=proved)
            entries.append(structs.replace(entry, **structs.asdict(result) | {"scope": scope}, parameters=parameters))
        if tried:
            self._loaded.update(file.data for design in alone for file in design.data)
            read = [footprint(design, set.intersection(*own)) for design, own in zip(alone, untaken, strict=True)]
            for side_read, *cut in zip(read, *cuts, strict=True):
                for path, offset in set.intersection(*cut) if side_read and cut else ():
                    side_read.read.get(path, bytearray(offset + 1))[offset] = 0
            self._note(*read)
        return entries

    def _taking_changed_branches(
        self,
        unit: Unit,
        changed: TokenChanges,
        alone: Sequence[Design],
        designs: Sequence[Design],
        untaken: Sequence[Sequence[set[int]]],
    ) -> Iterator[ParameterSet]:
        """Values that are legal on both sides. The caller adds to `untaken` the branches that each comparison left."""

        def unread(branches: Sequence[set[int]]) -> int:
            reads = (footprint(design, left) for design, left in zip(alone, branches, strict=True))
            sides = zip(reads, (unit.old_path, unit.new_path), (changed.removed, changed.added), strict=True)
            return sum(not found.read[path][token.offset] for found, path, own in sides if found for token in own)

        if not all(untaken) or not any(own[0] for own in untaken):
            return
        shared, least = set(hdl.parameter_names(alone[0])), unread([set(), set()])
        left = [set.intersection(*own) for own in untaken]
        missed = unread(left)
        for values in itertools.islice(other_values(designs[1], unit.new_path), _MOST_OTHER_VALUES):
            if missed == least:
                return
            if values[0][0] not in shared or not all(is_meant_for(design, values) for design in designs):
                continue
            sealed = [
                side for design in designs if isinstance(side := hdl.seal(self._with_values(design, values)), Design)
            ]
            fewer = [own & untaken_branches(side) for own, side in zip(left, sealed, strict=False)]
            if len(sealed) == len(designs) and fewer != left and unread(fewer) < missed:
                yield values
                left = [set.intersection(*own) for own in untaken]
                missed = unread(left)

    def _with_values(self, design: Design, values: ParameterSet) -> Design:
        names, settings = hdl.parameter_names(design), self._trees[1].settings
        design = structs.replace(design, parameters=tuple(pair for pair in values if pair[0] in names))
        if settings.clocks is None and settings.resets is None:
            return design
        interface = hdl.interface(design)
        inputs = {port.name for port in interface.inputs} if interface else set()
        clocks = settings.clocks if inputs.issuperset(settings.clocks or ()) else None
        resets = (
            settings.resets if inputs.issuperset(Reset.given(word).name for word in settings.resets or ()) else None
        )
        return design.with_clocking(clocks, resets)

    def _sides(self, unit: Unit) -> Iterator[tuple[Tree, str]]:
        return zip(self._trees, (unit.old_path, unit.new_path), strict=True)

    def _note(self, *footprints: Footprint | None) -> None:
        for found, read in zip(footprints, self._read, strict=True):
            for path, mask in found.read.items() if found else ():
                if path in self._trees[0].changed:
                    read[path].append(mask)


def _as_text(value: str, default: str) -> str:
    """A string that was handed down through a parameter arrives as a number."""
    number = re.fullmatch(r"(\d+)'([dh])([0-9a-f]+)", value if "'" in value else f"32'd{value}")
    if not default.startswith('"') or not number or int(number[1]) % 8:
        return value
    text = int(number[3], 10 if number[2] == "d" else 16).to_bytes(int(number[1]) // 8).decode("latin-1")
    return f'"{text}"' if re.fullmatch(r"[\w ./-]+", text, re.ASCII) else value


def _former_names(old: Sequence[str], new: Sequence[str]) -> dict[str, str]:
    """A parameter that is new, in the place of one that is gone, has been renamed."""
    pairs = zip(new, old, strict=True) if len(old) == len(new) else ()
    return {name: former for name, former in pairs if name not in old and former not in new}


def _signature(design: Design) -> object:
    interface = hdl.interface(design)
    return interface and ([port.name for port in interface.ports], interface.parameters)


def _first_fault(designs: Sequence[Design], faults_of: Callable[[Design], Sequence[hdl.Diagnostic]]) -> str:
    for when, design in (("After", designs[1]), ("Before", designs[0])):
        if faults := faults_of(design):
            return f"{when} the change it does not compile: {structs.replace(faults[0], excerpt='')}"
    return ""


def _ranges(path: str, lines: Collection[int]) -> Iterator[str]:
    for _, run in itertools.groupby(enumerate(lines), key=lambda numbered: numbered[1] - numbered[0]):
        first, *rest = (line for _, line in run)
        yield f"{path}:{first}-{rest[-1]}" if rest else f"{path}:{first}"
