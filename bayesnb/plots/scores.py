"""How well methods predict rows that they were not fitted on."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from bayesnb.analysis.outcomes import wilson
from bayesnb.backend.arrays import Array
from bayesnb.data.weights import Weighting
from bayesnb.errors import InputError
from bayesnb.plots import style
from bayesnb.plots.held_out import held_out
from bayesnb.plots.protocols import Comparison, require_table
from bayesnb.priors.options import check_whole

_SCORES = {
    "log_loss": "log loss (nats)\nlower is better",
    "calibration_error": "calibration error\nlower is better",
    "accuracy": "accuracy\nhigher is better",
    "roc_auc": "ROC AUC\nhigher is better",
}
_LEAST_ROWS_A_BIN = 10


def comparison(result: Comparison, *, figure: Figure | None = None) -> Figure:
    """Draw the scores that `compare` returned, each with one standard error to either side."""
    if not isinstance(result, Comparison):
        raise InputError(f"This plot takes what compare(X, y) returns, not a {type(result).__name__}.")
    table = result.table
    looks = style.series_styles(table.index)
    figure, panels = style.panels(figure, len(_SCORES), 0.3 * len(table) + 0.4, columns=len(_SCORES), sharey=True)
    for ax, (score, heading) in zip(panels, _SCORES.items(), strict=True):
        for place, (method, row) in enumerate(table.iterrows()):
            if np.isfinite(row[score]):
                ax.errorbar(row[score], place, xerr=np.nan_to_num(row[f"{score}_se"]), **looks[method])
            else:
                count = int(row["infinite_rows"])
                text = "n/a" if np.isnan(row[score]) else f"infinite ({count:,} row{'s' * (count > 1)})"
                ax.text(0.98, place, text, transform=ax.get_yaxis_transform(), ha="right", va="center", size=9)
        style.name_rows(ax, [style.label(method) for method in table.index])
        ax.set_title(heading, size=10)
        ax.locator_params(axis="x", nbins=4)
    figure.supxlabel(f"{result.observations.sum():,.0f} held-out rows, ± one standard error", size=10)
    return figure


def reliability(
    predictions: Any,
    y: Any = None,
    *,
    outcome: Hashable = None,
    sample_weight: Any = None,
    weights: Weighting | None = None,
    bins: int = 10,
    ax: Axes | None = None,
) -> Axes:
    """Predicted probabilities of `outcome` against how often they came true, in bins of equally many rows.

    Pass the result of `compare` or `evaluate`; or held-out probabilities (row, class), or a mapping from name to such,
    with the labels `y`. By default two classes show the rarer, and more show the predicted class.
    `sample_weight` and `weights` are as for the estimators.
    """
    check_whole("bins", bins, 1)
    rows = held_out(predictions, y, sample_weight, weights)
    index = rows.outcome_index(outcome) if outcome is not None or len(rows.classes) == 2 else None
    ax, reach = style.axes(ax, 4.4, 5.8), 0.0
    for (name, proba), look in zip(rows.named.items(), style.series_styles(rows.named).values(), strict=True):
        chosen = proba.argmax(axis=1) if index is None else np.full(len(proba), index)
        claimed, came_true, error = _binned(
            proba[np.arange(len(proba)), chosen], chosen == rows.outcome, rows.weight, rows.observations, bins
        )
        line: dict[str, Any] = {"linewidth": 1.2, "elinewidth": 0.7, "markersize": 5, "markerfacecolor": "none"}
        ax.errorbar(claimed, came_true, error, label=style.label(name, 18), **line, **look)
        reach = max(reach, claimed.max(), (came_true + error[1]).max())
    ax.axline((0, 0), slope=1, color=style.GREY, linestyle="--", linewidth=1, zorder=0)
    subject = "the predicted class" if index is None else style.class_label(rows.classes[index], 24)
    # Rare risks would crowd into a corner of the whole square.
    limits = np.array([-0.03, 1.03]) * (1.0 if reach > 0.7 else 1.05 * reach or 1.0)
    ax.set(xlim=limits, ylim=limits, aspect="equal")
    ax.set(xlabel=f"probability given to {subject}", ylabel="share that came true, ± one standard error")
    ax.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return ax


def learning_curves(curves: pd.DataFrame, *, figure: Figure | None = None) -> Figure:
    """Draw the scores that `nb.learning_curves` returned. An infinite log loss is marked above the panel."""
    require_table(curves, ["method", "rows", "log_loss", "accuracy"], "learning_curves(X, y)")
    figure, (loss, accuracy) = style.panels(figure, 2, 2.8, sharex=True)
    n_infinite = 0
    for method, look in style.series_styles(curves["method"].unique()).items():
        own = curves[curves["method"] == method].sort_values("rows")
        for ax, score in (loss, "log_loss"), (accuracy, "accuracy"):
            mean, error = own[score].where(np.isfinite(own[score])), own[f"{score}_se"]
            ax.plot(own["rows"], mean, markersize=5, markerfacecolor="none", label=style.label(method), **look)
            ax.fill_between(own["rows"], mean - error, mean + error, color=look["color"], alpha=0.2, linewidth=0)
        if len(sizes := own["rows"][np.isinf(own["log_loss"])]):
            height, n_infinite = 1.04 + 0.06 * n_infinite, n_infinite + 1
            above: dict[str, Any] = {
                "transform": loss.get_xaxis_transform(),
                "clip_on": False,
                "linestyle": "none",
                "markersize": 5,
            }
            loss.plot(sizes, np.full(len(sizes), height), **above, **look)
            loss.text(-0.02, height, "∞", transform=loss.transAxes, ha="right", va="center", size=12)
    loss.set(xscale="log", ylabel="held-out log loss (nats)")
    accuracy.set_ylabel("held-out accuracy")
    if len(finite := curves["log_loss"][curves["log_loss"].between(0, np.inf, "neither")]):
        _log_scale_if_wide(loss, finite.max() / finite.min())
    loss.xaxis.set(major_formatter=StrMethodFormatter("{x:,.0f}"), minor_formatter=NullFormatter())
    loss.xaxis.set_major_locator(
        LogLocator(subs=(1, 2, 5) if curves["rows"].max() < 100 * curves["rows"].min() else (1,))
    )
    figure.supxlabel("training rows (bands are ± one standard error)", size=10)
    style.legend_above(figure, [accuracy])
    return figure


def _log_scale_if_wide(ax: Axes, span: float) -> None:
    """One wild method would otherwise flatten the differences between the others."""
    if span > 30:
        ax.set_yscale("log")
        ax.yaxis.set_major_formatter(StrMethodFormatter("{x:g}"))


def _binned(
    claimed: Array, came_true: Array, weight: Array, observations: Array, bins: int
) -> tuple[Array, Array, Array]:
    """For each bin: the mean claim, the share that came true, and its Wilson errors (below, above)."""
    # Equal claims stay together.
    rank = np.unique(claimed, return_inverse=True)[1]
    count = np.bincount(rank, observations)
    bins = int(np.clip(count.sum() // _LEAST_ROWS_A_BIN, 1, bins))
    place = ((count.cumsum() - count / 2) / count.sum() * bins).astype(int)
    place = np.unique(place, return_inverse=True)[1][rank]
    mass = np.bincount(place, weight)
    n, share = mass**2 / np.bincount(place, weight**2 / observations), np.bincount(place, weight * came_true) / mass
    lower, upper = wilson(share, n, 1.0)
    return np.bincount(place, weight * claimed) / mass, share, np.abs([share - lower, upper - share])
