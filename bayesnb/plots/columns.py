"""The columns side by side: what each tells of the class, and how they depend on each other."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from bayesnb.errors import InputError
from bayesnb.plots import style
from bayesnb.plots.protocols import require_table
from bayesnb.priors.options import check_whole


def ranking(table: pd.DataFrame, *, most: int = 15, ax: Axes | None = None) -> Axes:
    """The `most` informative columns and words of `model.ranking()`, with their credible intervals."""
    require_table(table, ["information"], "model.ranking()")
    check_whole("most", most, 1)
    table = table.head(most)
    ax, places = style.axes(ax, style.list_height(len(table)) - 0.4), np.arange(len(table))
    if "lower" in table:
        ax.hlines(places, table["lower"], table["upper"], color=style.SKY, linewidth=4)
    ax.plot(table["information"], places, "o", color=style.INK, markersize=4, clip_on=False)
    favoured = table.get("favours", [""] * len(table))
    hints = ["" if label == "" else f" → {style.class_label(label, 16)}" for label in favoured]
    style.name_rows(ax, [style.label(term) + hint for term, hint in zip(table.index, hints, strict=True)])
    ax.set_xlim(left=0)
    ax.set_xlabel("information about the class (nats)" + "\nwith credible intervals" * ("lower" in table))
    return ax


def dependence(table: pd.DataFrame, *, most: int = 15, ax: Axes | None = None) -> Axes:
    """The `most` dependent pairs of columns, from the table of `model.dependence(X, y)`."""
    require_table(table, ["first", "second", "strength", "dependent"], "model.dependence(X, y)")
    check_whole("most", most, 1)
    if table.empty:
        raise InputError("There is no pair of columns to plot. The check needs two columns that are not words.")
    table = table.head(most)
    ax, places = style.axes(ax, style.list_height(len(table))), np.arange(len(table))
    is_dependent, strength = table["dependent"].to_numpy(bool), table["strength"].to_numpy()
    for rows, colour, meaning in (is_dependent, style.BLUE, "dependent"), (~is_dependent, style.PALE, "weak or unsure"):
        if rows.any():
            bars = ax.barh(places[rows], strength[rows], color=colour, label=meaning)
            ax.bar_label(bars, fmt="%.2f", padding=3, size=9)
    pairs = zip(table["first"], table["second"], strict=True)
    style.name_rows(ax, [f"{style.label(first, 20)} & {style.label(second, 20)}" for first, second in pairs])
    ax.set(xlim=(0, 1.12), xticks=np.linspace(0, 1, 6), xlabel="dependence within the classes (Cramér's V)")
    style.legend_above(ax, [ax])
    return ax
