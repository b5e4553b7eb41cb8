"""What one column, or one pair, adds to the calibrated model's scores."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bayesnb.errors import InputError
from bayesnb.plots import style
from bayesnb.plots.protocols import require_table

_MOST_PANELS, _MOST_LEVELS, _MOST_TICKS = 12, 30, 8


def effect(table: pd.DataFrame, *, outcomes: Sequence[Hashable] | None = None, figure: Figure | None = None) -> Figure:
    """The table that `effect()` returns, in a panel for each outcome: a curve or levels with bands, or a surface."""
    require_table(table, ["estimate", "lower", "upper", "rows"], "effect()")
    if table.index.nlevels not in (2, 3):
        raise InputError("This plot shows one column or two. For more, pass a slice of the table, as from table.xs().")
    labels = table.index.get_level_values(-1)
    shown = list(labels.unique()[:_MOST_PANELS] if outcomes is None else outcomes)
    figure, panels = style.panels(figure, len(shown), 2.4)
    for ax, outcome in zip(panels, shown, strict=True):
        own = table[labels == outcome].droplevel(-1)
        if own.empty:
            raise InputError(f"The table has no outcome {outcome!r}. It has {labels.unique().tolist()}.")
        (_band if own.index.nlevels == 1 else _surface)(ax, own)
        ax.set_title(f"score of {style.label(outcome)}")
    return figure


def _name(value: Any) -> str:
    return "(gap)" if pd.isna(value) else f"{value:.4g}" if isinstance(value, float) else style.label(value, 20)


def _band(ax: Axes, table: pd.DataFrame) -> None:
    if table.index.dtype.kind in "fM" and len(table) > 3:
        table = table[table.index.notna()]
        ax.fill_between(table.index, table["lower"], table["upper"], color=style.SKY, alpha=0.4, linewidth=0)
        ax.plot(table.index, table["estimate"], color=style.BLUE)
        ax.axhline(0, color=style.PALE, zorder=0)
        ax.set_xlabel(style.label(table.index.name))
        return
    table = table[table["rows"].rank(ascending=False, method="first") <= _MOST_LEVELS]
    places = np.arange(len(table))[::-1]
    ax.hlines(places, table["lower"], table["upper"], color=style.SKY, linewidth=3)
    ax.plot(table["estimate"], places, "o", color=style.BLUE)
    ax.axvline(0, color=style.PALE, zorder=0)
    ax.set_yticks(places, list(map(_name, table.index)))
    ax.set_ylabel(style.label(table.index.name))


def _surface(ax: Axes, table: pd.DataFrame) -> None:
    (down, rows), (across, columns) = (table.index.get_level_values(i).factorize(use_na_sentinel=False) for i in (0, 1))
    grid = np.full((len(rows), len(columns)), np.nan)
    grid[down, across] = table["estimate"]
    reach = np.nanmax(abs(grid)) or 1.0
    ax.figure.colorbar(ax.imshow(grid, cmap="PuOr_r", vmin=-reach, vmax=reach, aspect="auto", origin="lower"), ax=ax)
    for axis, values in (ax.yaxis, rows), (ax.xaxis, columns):
        ticks = np.arange(0, len(values), -(-len(values) // _MOST_TICKS))
        axis.set_ticks(ticks, [_name(values[tick]) for tick in ticks])
    ax.set(ylabel=style.label(table.index.names[0]), xlabel=style.label(table.index.names[1]))
    ax.grid(False)
