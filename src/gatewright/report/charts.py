"""A chart's geometry. The template draws it as SVG."""

import math
from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

WIDTH, HEIGHT, LEFT, BOTTOM = 380, 170, 58, 182


class Series(Struct, frozen=True):
    name: str
    style: Literal["steps", "dots", "bars"]
    points: Sequence[tuple[float, float]]
    tone: str = "fresh"


class Axis(Struct, frozen=True):
    label: str
    ticks: Sequence[float]

    def at(self, value: float) -> float:
        """From 0 to 1."""
        return (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])


class Chart(Struct, frozen=True):
    title: str
    x: Axis
    y: Axis
    series: Sequence[Series]

    def place(self, x: float, y: float) -> tuple[float, float]:
        return round(LEFT + 12 + self.x.at(x) * (WIDTH - 24), 1), round(BOTTOM - self.y.at(y) * HEIGHT, 1)

    def path(self, series: Series) -> str:
        (x, y), *rest = (self.place(*point) for point in series.points)
        return f"M{x} {y}" + "".join(f"H{x}V{y}" for x, y in rest)

    @property
    def bar_width(self) -> float:
        return max(1, min(20, 0.7 * WIDTH / (self.x.ticks[-1] - self.x.ticks[0] + 1)))


def chart(title: str, x_label: str, y_label: str, series: Sequence[Series], *, from_zero: bool = True) -> Chart:
    """Bars are drawn over each other in order, so a stack is given as totals, the tallest first."""
    series = [curve for curve in series if curve.points]
    xs, ys = ([point[index] for curve in series for point in curve.points] for index in (0, 1))
    return Chart(title, _axis(x_label, xs), _axis(y_label, [*ys, 0] if from_zero else ys), series)


def _axis(label: str, values: Sequence[float]) -> Axis:
    low, high = min(values, default=0), max(values, default=1)
    rough = (high - low or abs(high) or 1) / 4
    power = 10 ** math.floor(math.log10(rough))
    step = next(factor * power for factor in (1, 2, 5, 10) if factor * power >= rough)
    step = max(step, 1) if all(value == int(value) for value in values) else step
    first = math.floor(low / step)
    return Axis(label, [round(index * step, 9) for index in range(first, max(math.ceil(high / step), first + 1) + 1)])
