"""What one column, or one pair, does to the odds."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from bayesnb.analysis.variables import require_among
from bayesnb.errors import InputError, listed
from bayesnb.plots import style
from bayesnb.plots.protocols import require_table

_MOST_PANELS, _MOST_LEVELS, _MOST_TICKS = 12, 30, 8
# An unsmoothed ratio of 0 or ∞ is drawn here.
_MOST_RATIO = 1e6


def effect(
    table: Any,
    column: Hashable = None,
    *,
    outcome: Hashable = None,
    outcomes: Sequence[Hashable] | None = None,
    figure: Figure | None = None,
) -> Figure:
    """One `column`'s likelihood ratios with their intervals, from a model or from its `likelihood_ratios()`.

    The table of the calibrated model's `effect()` gives a panel for each of its `outcomes`: a curve or levels with
    bands, or a surface.
    """
    if hasattr(type(table), "likelihood_ratios"):
        table = table.likelihood_ratios(outcome)
    elif outcome is not None:
        outcomes = [outcome]
    if isinstance(table, pd.DataFrame) and "ratio" in table:
        return _ratios(table, column, outcomes, figure)
    require_table(table, ["estimate", "lower", "upper", "rows"], "likelihood_ratios() or effect()")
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


def _ratios(table: pd.DataFrame, column: Hashable, outcomes: Any, figure: Figure | None) -> Figure:
    require_table(table, ["column", "value", "lower", "ratio", "upper", "rows"], "likelihood_ratios()")
    outcome, names = table.attrs.get("outcome"), table["column"].drop_duplicates().tolist()
    if outcomes is not None and list(outcomes) != [outcome]:
        raise InputError(f"These ratios are for {outcome!r}. Pass outcome= to likelihood_ratios instead.")
    if column is None and len(names) != 1:
        raise InputError(f"This plot shows one column. Name it, from {listed(names)}.")
    column = names[0] if column is None else require_among("column", column, names)
    table = table[[name == column for name in table["column"]]]
    # Of many levels or words, those that are surest to matter are shown.
    if len(table) > _MOST_LEVELS:
        sure = np.fmax(table["lower"], 1 / table["upper"]) if table["lower"].notna().any() else table["rows"]
        table = table[sure.rank(ascending=False, method="first") <= _MOST_LEVELS].sort_values("ratio", ascending=False)
    figure, (ax,) = style.panels(figure, 1, style.list_height(len(table)) - 1.2)
    lower, ratio, upper = table[["lower", "ratio", "upper"]].to_numpy(float).clip(1 / _MOST_RATIO, _MOST_RATIO).T
    ax.hlines(np.arange(len(table)), lower, upper, color=style.SKY, linewidth=4)
    ax.plot(ratio, np.arange(len(table)), "o", color=style.INK, markersize=4)
    ax.axvline(1, color=style.GREY, linewidth=0.8, zorder=1)
    style.name_rows(
        ax, [f"{style.value_label(v)} ({n:,.0f})" for v, n in zip(table["value"], table["rows"], strict=True)]
    )
    ax.set(xscale="log", ylabel=f"{style.label(column)} (rows)")
    low, high = ax.get_xlim()
    ax.set_xlim(low := min(low, 0.45), high := max(high, 2.2))
    ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if high / low < 500 else (1,)))
    ax.xaxis.set(major_formatter="×{x:g}", minor_formatter=NullFormatter())
    ax.set_xlabel("likelihood ratio" if outcome is None else f"likelihood ratio for {style.class_label(outcome)}")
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
