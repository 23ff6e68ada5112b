"""Where a design's area and depth come from, by source line."""

import itertools
from collections import Counter, defaultdict

from ..hdl import Design
from ..hdl.queries import module_extents
from .flow import Synthesis
from .gate_netlist import Place

_KINDS, _BLOCKS, _LINES, _STEPS = 8, 4, 5, 8


def explain(design: Design, result: Synthesis) -> list[str]:
    """ABC keeps no source lines, so shares and paths are those of the gates before it."""
    places = result.outline.places()
    sizes: dict[Place, float] = defaultdict(float)
    for name, place in places.items():
        sizes[place] += result.outline.cells[name].estimate or 0
    lines = [_cells(result), *_blocks(design, sizes), *_statements(design, sizes)] if sum(sizes.values()) else []
    if (path := result.mapped.longest()) and path.gates:
        same = result.outline.longest(path.start, path.end) or result.outline.longest(end=path.end)
        steps = [
            place
            for place, _ in itertools.groupby(places[name] for name in (same.gates if same else ()) if name in places)
        ]
        shown = [_where(design, place) for place in dict.fromkeys(steps)]
        shown = shown if len(shown) <= _STEPS else [*shown[: _STEPS // 2], "...", *shown[-_STEPS // 2 :]]
        start, end = (f"`{names[0]}`" if names else "a register" for names in (path.start, path.end))
        through = f", through {' > '.join(shown)}" if shown else ""
        lines.append(f"Critical path: {len(path.gates)} gates from {start} to {end}{through}.")
    return lines


def _cells(result: Synthesis) -> str:
    counts = Counter((cell.type.strip("$_"), cell.estimate) for cell in result.mapped.cells.values())
    largest = sorted(counts, key=lambda kind: counts[kind] * (kind[1] or 1), reverse=True)[:_KINDS]
    listed = ", ".join(f"{counts[name, area]} {name}{f' ({area:g} each)' if area else ''}" for name, area in largest)
    return f"Cells: {listed or 'none'}{', ...' * (len(counts) > _KINDS)}."


def _where(design: Design, place: Place) -> str:
    return f"{design.sources[place[0]].path}:{place[1]}"


def _blocks(design: Design, sizes: dict[Place, float]) -> list[str]:
    """Each module's own share, over all of its instances."""
    total, shares = sum(sizes.values()), {}
    for module in module_extents(design):
        own = (
            size
            for (index, line), size in sizes.items()
            if design.sources[index].path == module.path and module.first_line <= line <= module.last_line
        )
        if share := sum(own) / total:
            copies = f", {module.instances} instances" if module.instances > 1 else ""
            shares[f"`{module.name}` {share:.0%} ({module.path}:{module.first_line}{copies})"] = share
    largest = sorted(shares, key=shares.__getitem__, reverse=True)[:_BLOCKS]
    return [f"Largest blocks: {', '.join(largest)}."] if len(shares) > 1 else []


def _statements(design: Design, sizes: dict[Place, float]) -> list[str]:
    total, lines = sum(sizes.values()), ["Largest lines, by their share before optimisation:"]
    notable = (place for place in sizes if sizes[place] >= total / 100)
    for place in sorted(notable, key=sizes.__getitem__, reverse=True)[:_LINES]:
        text = b"".join(design.sources[place[0]].clean.splitlines()[place[1] - 1 : place[1]]).decode()
        lines.append(f"{sizes[place] / total:5.0%}  {_where(design, place)}  {' '.join(text.split())[:80]}")
    return lines
