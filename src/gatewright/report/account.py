"""The account of a change to one module, as the blocks of a page and as text."""

from collections.abc import Iterator, Sequence

from msgspec import structs

from ..formal.account import Account
from ..formal.by_output import Difference
from ..sim import Column, Waves, show
from ..testing.mismatches import cycles, table
from .page import Block, Text
from .waveform import Waveform, waveform

_MOST_SHOWN, _MOST_ROWS, _MOST_COLUMNS, _MOST_NAMES, _MOST_STEPS = 4, 6, 2, 12, 24


def account_blocks(found: Account, with_tables: bool = True) -> Iterator[Block]:
    yield from filter(None, (found.reason, *found.ports))
    for place, difference in enumerate(found.differences):
        waves = _focused(difference)
        yield _summary(difference)
        if with_tables and place < _MOST_SHOWN:
            yield Text(_table(waves))
            yield _waveform(waves)
    if found.unchanged:
        yield f"Proved unchanged: {_names(found.unchanged)}."
    if found.undecided:
        yield f"Not decided: {_names(found.undecided)}."
    yield from (f"Lost ({loss.kind}): {loss}" for loss in found.losses)
    if found.losses_unknown and found.losses_unknown != found.reason:
        yield f"Losses were not all looked for. {found.losses_unknown}"
    if scope := str(found.scope):
        yield scope


def account_text(found: Account, with_tables: bool = True) -> str:
    lines = []
    for block in account_blocks(found, with_tables):
        if isinstance(block, Text):
            lines += [f"    {line}" for line in block.text.splitlines()]
        elif isinstance(block, str):
            lines += [f"  {line}" for line in block.splitlines()]
    return "\n".join(lines)


def _names(names: Sequence[str]) -> str:
    more = f" and {len(names) - _MOST_NAMES} more" if names[_MOST_NAMES:] else ""
    return ", ".join(f"`{name}`" for name in names[:_MOST_NAMES]) + more


def _focused(difference: Difference) -> Waves:
    waves, names = difference.waves, difference.outputs
    return structs.replace(
        waves,
        expected={name: waves.expected[name] for name in names},
        outputs={name: waves.outputs[name] for name in names},
    )


def _rows(waves: Waves) -> list[tuple[int, int]]:
    """Each cycle with the step before its edge, and the last step."""
    last = len(waves) - 1
    return list(enumerate([*(step for step in cycles(waves) if step < last), last]))


def _summary(difference: Difference) -> str:
    waves, names = difference.waves, difference.outputs
    when = f" at cycle {_rows(waves)[-1][0]}" if waves.clocks else ""
    was, now = show(waves.expected[names[0]][-1]), show(waves.outputs[names[0]][-1])
    values = f": `{names[0]}` was {was}, and is {now}" if names[1:] else f": it was {was}, and is {now}"
    return f"{_names(names)} {'differ' if names[1:] else 'differs'}{when}{values}."


def _table(waves: Waves) -> str:
    columns: dict[str, Column] = {}
    for name in list(waves.outputs)[:_MOST_COLUMNS]:
        columns |= {f"{name} before": waves.expected[name], f"{name} after": waves.outputs[name]}
    shown = structs.replace(waves, expected={}, outputs=columns)
    return table(shown, _rows(waves)[-_MOST_ROWS:], list(columns), len(waves) - 1, "cycle" if waves.clocks else "step")


def _waveform(waves: Waves) -> Waveform:
    return waveform(waves.window(max(0, len(waves) - _MOST_STEPS), len(waves)), expected="before")
