"""Replacing all the logic that drives some outputs, for when no small edit repairs it."""

from collections.abc import Collection, Mapping

from ..design import Design
from .context import Proposal, TextChange
from .declarations import appended
from .edit import Edit, Kind
from .space import module_edits
from .timing import removals
from .tree import Assign, Timing


def replace_drivers(design: Design, paths: Collection[str], values: Mapping[str, str], cost: float) -> Edit | None:
    """The edit that makes each of the top's outputs a combinational expression. None if one is not plainly driven."""
    listing = next((listing for listing in module_edits(design, paths) if listing.module.name == design.top), None)
    if listing is None:
        return None
    module, changes = listing.module, list[TextChange]()
    group = [module.signals[name] for name in values]
    if any(signal in link.expr.targets() for link in module.links if not link.is_input for signal in group):
        return None
    missing = dict(values)
    for process in module.processes:
        body = process.body
        if set(group).isdisjoint(body.writers):
            continue
        writers = (assignment for signal in group for assignment in body.writers.get(signal, ()))
        if any(not set(assignment.targets()) <= set(group) for assignment in writers):
            return None
        if process.timing == Timing.CONTINUOUS and isinstance(body, Assign) and body.target.text in missing:
            changes.append((body.value.start, body.value.end, missing.pop(body.target.text)))
        elif not process.keyword:
            return None
        elif set(body.writers) <= set(group):
            gap = module.new_line(process.start)
            starts_line = module.text.endswith(gap, 0, process.start)
            changes.append((process.start - len(gap) if starts_line else process.start, process.end, ""))
        else:
            changes += removals(module, body, None, group)
    changes += [appended(module, f"assign {name} = {value};") for name, value in missing.items()]
    return listing.edit(Proposal(Kind.LOGIC, cost, changes), None)


def bit_names(design: Design) -> dict[str, list[str]]:
    """How the top writes each bit of each of its plain vectors, the most significant first."""
    found = {}
    for listing in (listing for listing in module_edits(design, None) if listing.module.name == design.top):
        for name, signal in listing.module.signals.items():
            left, right = signal.bounds or (0, 0)
            indices = range(left, right - 1, -1) if left >= right else range(left, right + 1)
            if not signal.is_array and len(indices) == signal.width and name.isidentifier():
                found[name] = [f"{name}[{index}]" for index in indices] if signal.bounds else [name]
    return found
