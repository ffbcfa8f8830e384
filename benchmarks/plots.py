"""Line plots of a benchmark's figures."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, NullFormatter


class Point(NamedTuple):
    x: float
    y: float
    low: float  # the ends of its error bar
    high: float


Lines = Mapping[str, Sequence[Point]]  # by label


def plot(panels: Mapping[str, Lines], x_label: str, y_label: str, path: Path) -> None:
    """Draw the panels side by side, by title, each with a logarithmic x axis."""
    figure = Figure(figsize=(4.5 * len(panels), 3.6), layout="constrained")
    for number, (title, lines) in enumerate(panels.items(), start=1):
        axes = figure.add_subplot(1, len(panels), number)
        for label, points in lines.items():
            x, y, low, high = zip(*points, strict=True)
            (line,) = axes.plot(x, y, marker="o", label=label)
            axes.vlines(x, low, high, color=line.get_color())
        axes.set(title=title, xlabel=x_label, ylabel=y_label, xscale="log")
        axes.xaxis.set_major_formatter(EngFormatter())
        axes.xaxis.set_minor_formatter(NullFormatter())
        axes.grid(alpha=0.3)
        axes.legend(fontsize="small")
    figure.savefig(path, dpi=90)
