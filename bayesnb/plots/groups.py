"""How far pooling moved each group towards the others."""

from collections.abc import Hashable
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from bayesnb.analysis import groups
from bayesnb.analysis.intervals import DEFAULT_PROB, quantile_levels
from bayesnb.analysis.names import MISSING
from bayesnb.analysis.variables import require_among
from bayesnb.encoding.source import Column
from bayesnb.plots import style
from bayesnb.plots.protocols import Estimator, generative_fit

_MOST_GROUPS = 30


def shrinkage(
    model: Estimator,
    column: Column | None = None,
    outcome: Hashable = None,
    *,
    level: Any = ...,
    prob: float = DEFAULT_PROB,
    ax: Axes | None = None,
) -> Axes:
    """Each group's estimate from its own rows, beside its pooled one, from the largest group to the smallest.

    It shows the probability of `outcome`, which is by default the rarest class. With a `column` it shows that class's
    mean there, or its probability of a `level`. Of more than 30 groups, it shows 30 of all sizes.
    """
    (fit, schema), _ = generative_fit(model), quantile_levels(prob)
    chosen = fit.classes[int(np.argmin(model._class_sizes))] if outcome is None else outcome
    index = fit.classes.index(require_among("outcome", chosen, fit.classes))
    name, levels, table, typical = groups.shrinkage(fit, schema, column, index, level, prob)
    shown = table.sort_values("rows", ascending=False, kind="stable")
    shown = shown.iloc[np.linspace(0, len(table) - 1, min(len(table), _MOST_GROUPS)).round().astype(int)]
    ax, y = style.axes(ax, style.list_height(len(shown))), np.arange(len(shown))
    ax.axvline(typical, color=style.GREY, linestyle="--", linewidth=1, label="typical group")
    ax.hlines(y, shown["alone"], shown["pooled"], color=style.VERMILION, linewidth=0.8, linestyle=":")
    ax.plot(shown["alone"], y, "o", color=style.VERMILION, fillstyle="none", label="own rows alone")
    if fit.has_posterior:
        ax.hlines(y, shown["lower"], shown["upper"], color=style.BLUE, linewidth=2)
    ax.plot(
        shown["pooled"],
        y,
        "o",
        color=style.BLUE,
        label="pooled" + f", with {style.percent(prob)} interval" * fit.has_posterior,
    )
    names = (style.label(MISSING if group is None else group, 24) for group in shown.index)
    style.name_rows(ax, [f"{group} ({rows:,.0f})" for group, rows in zip(names, shown["rows"], strict=True)])
    some = f", {len(shown)} of {len(table):,}" * (len(shown) < len(table))
    ax.set_ylabel(f"{style.label(schema.pool_by)} (rows){some}")
    subject = style.class_label(chosen)
    if column is not None:
        subject = f"{style.label(column)}{''.join(f' = {style.value_label(one)}' for one in levels)}, given {subject}"
    ax.set_xlabel(f"{'probability' if name.endswith('prob') else name} of {subject}")
    style.legend_above(ax, [ax])
    return ax
