"""The look that all plots share. Nothing here touches matplotlib's global settings."""

import math
import textwrap
from collections.abc import Hashable, Iterable, Sequence
from itertools import cycle
from typing import Any

import matplotlib.pyplot as plt
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from bayesnb.analysis.names import as_text
from bayesnb.analysis.ranges import in_words
from bayesnb.model.names import escaped

# Okabe and Ito's colours, which colour-blind readers can tell apart. Classes get panels, never colours.
BLUE, ORANGE, GREEN, VERMILION, PURPLE, SKY = "#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9"
INK, GREY, PALE = "#222222", "#777777", "#D4D4D4"
# Each method has a marker of its own too, so that colour is never the only cue.
_METHODS = {
    "mle": (VERMILION, "v"),
    "map": (ORANGE, "s"),
    "exact": (BLUE, "o"),
    "nuts": (SKY, "x"),
    "svi": (PURPLE, "^"),
    "calibrated": (GREEN, "D"),
    "base rate": (GREY, "P"),
}
_OTHERS = [(BLUE, "o"), (VERMILION, "v"), (GREEN, "D"), (ORANGE, "s"), (PURPLE, "^"), (SKY, "x"), (INK, "*")]
WIDTH = 7.0


def label(value: Hashable, width: int = 32, lines: int = 1) -> str:
    """A user's name as plain text that fits. Its middle gives way, since long names often differ at the end."""
    text = " ".join(as_text(value).split())
    wrapped = textwrap.wrap(text, width)
    if len(wrapped) > lines:
        rest = " ".join(wrapped[lines - 1 :]) if lines > 1 else text
        head = (width - 1) // 2
        wrapped = [*wrapped[: lines - 1], f"{rest[:head]}…{rest[head + 1 - width :]}"]
    return escaped("\n".join(wrapped))


def value_label(value: Hashable, width: int = 24) -> str:
    """A level, or a range of numbers or dates in words."""
    return label(in_words(value), width)


def class_label(value: Hashable, width: int = 32, lines: int = 1) -> str:
    """A bare number would not say what it is."""
    return label(value if isinstance(value, str) else f"class {value}", width, lines)


def series_styles(names: Iterable[Hashable]) -> dict[Hashable, dict[str, Any]]:
    """A method looks the same in every plot."""
    names = list(names)
    looks = [_METHODS[name] for name in names if isinstance(name, str) and name in _METHODS]
    pairs = zip(names, looks if len(looks) == len(names) else cycle(_OTHERS), strict=False)
    return {name: {"color": colour, "marker": marker} for name, (colour, marker) in pairs}


def new_figure(width: float, height: float) -> Figure:
    return plt.figure(figsize=(width, height), layout="constrained")


def axes(ax: Axes | None, height: float, width: float = WIDTH) -> Axes:
    if ax is None:
        ax = new_figure(width, height).add_subplot()
    ax.spines[["top", "right"]].set_visible(False)
    ax.set_axisbelow(True)
    return ax


def panels(
    figure: Figure | None, count: int, height: float, columns: int | None = None, **sharing: Any
) -> tuple[Figure, list[Axes]]:
    """A grid of panels, each `height` inches tall if the figure is new."""
    columns = columns or (count if count <= 3 else 2 if count == 4 else 3 if count <= 9 else 4)
    rows = math.ceil(count / columns)
    if figure is None:
        figure = new_figure(max(WIDTH, 2.2 * columns + 1.4), rows * height + 1.0)
    grid = list(figure.subplots(rows, columns, squeeze=False, **sharing).flat)
    for place in range(count, len(grid)):
        grid[place].remove()
        grid[place - columns].xaxis.set_tick_params(labelbottom=True)
    return figure, [axes(ax, height) for ax in grid[:count]]


def list_height(n_rows: int) -> float:
    """Inches for a plot with a line of text for each row."""
    return 1.5 + 0.25 * n_rows


def name_rows(ax: Axes, labels: Sequence[str]) -> None:
    """Put the labels at y = 0, 1, …, from the top down."""
    ax.set_yticks(range(len(labels)), labels)
    ax.set_ylim(max(len(labels), 1) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)
    ax.grid(axis="x", color="#EEEEEE")


def legend_above(target: Figure | Axes, sources: Iterable[Axes]) -> None:
    """One line of legend, outside the panels, where it can cover nothing."""
    entries = {text: handle for ax in sources for handle, text in zip(*ax.get_legend_handles_labels(), strict=True)}
    options: dict[str, Any] = {"ncols": min(len(entries), 5), "frameon": False, "columnspacing": 1.2}
    if isinstance(target, Axes):
        target.legend(entries.values(), entries, loc="lower left", bbox_to_anchor=(0, 1), borderaxespad=0, **options)
    else:
        is_constrained = target.get_figure(root=True).get_constrained_layout()
        target.legend(entries.values(), entries, loc="outside upper center" if is_constrained else 9, **options)


def percent(prob: float) -> str:
    return f"{100 * prob:g}%"


def percent_ticks(axis: Axis, span: float) -> None:
    """For a logarithmic axis whose ends differ by the factor `span`."""
    axis.set_major_locator(LogLocator(subs=(1, 2, 5) if span < 300 else (1,)))
    axis.set(major_formatter=lambda value, _: percent(value), minor_formatter=NullFormatter())
