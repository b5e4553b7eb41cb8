"""Aids to a decision: the score card as a picture, and the net benefit of acting on a model."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.special import logit

from bayesnb.analysis.scorecard import Scorecard
from bayesnb.backend.arrays import Array
from bayesnb.data.weights import Weighting
from bayesnb.errors import InputError
from bayesnb.plots import style
from bayesnb.plots.held_out import HeldOut, held_out
from bayesnb.priors.options import check_whole

_RISKS = np.array([0.001, 0.003, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 0.8, 0.9, 0.95, 0.99, 0.999])
# The share of a ruler's length that one character of a label takes.
_CHARACTER = 0.0115


def nomogram(card: Any, outcome: Hashable = None, *, most: int = 20, figure: Figure | None = None) -> Figure:
    """A ruler for each column of a model or of its `scorecard()`, and one from the total points to the probability.

    Of more than `most` columns the widest are shown. A label that has no room is left out, so use the card's own table
    to add up a case exactly.
    """
    check_whole("most", most, 1)
    if hasattr(type(card), "scorecard"):
        card = card.scorecard(outcome)
    if not isinstance(card, Scorecard):
        raise InputError(f"This plot takes a model or its scorecard(), not a {type(card).__name__}.")
    if outcome is not None and outcome != card.outcome:
        raise InputError(f"This card is for {card.outcome!r}. Pass outcome= to scorecard instead.")
    columns = [own for _, own in card.points.groupby("column", sort=False) if own["points"].any()]
    shown = sorted(columns, key=lambda own: -np.ptp(own["points"].to_numpy()))[:most]
    height = 0.52 * max(len(shown), 1)
    figure = figure or style.new_figure(8.5, height + 2.3)
    rulers, risks = figure.subplots(2, height_ratios=[height, 0.55])
    ends = np.array([0, *(end for own in shown for end in own["points"].agg(["min", "max"]))])
    span = np.ptp(ends) or 1
    for place, own in enumerate(shown):
        _ruler(rulers, place, own, 1.2 * span)
    style.name_rows(rulers, [style.label(own["column"].iloc[0], 22) for own in shown])
    rest = f" ({len(columns) - len(shown)} lesser columns are not shown)" if len(columns) > len(shown) else ""
    rulers.set(xlim=(ends.min() - span / 10, ends.max() + span / 10), xlabel=f"points{rest}")
    rulers.xaxis.set(ticks_position="top", label_position="top")
    rulers.locator_params(axis="x", nbins=14, integer=True)
    rulers.spines[["left", "right", "bottom"]].set_visible(False)
    _risk_ruler(risks, card)
    return figure


def _ruler(ax: Axes, place: int, lines: pd.DataFrame, span: float) -> None:
    points = lines["points"].to_numpy()
    ax.plot([points.min(), points.max()], [place, place], color=style.SKY, linewidth=2)
    ax.plot(points, np.full(len(points), place), "|", color=style.GREY, markersize=4)
    # Labels go above or below, wherever there is room, and the ends come first.
    taken: dict[int, list[tuple[float, float]]] = {-1: [], 1: []}
    for line in dict.fromkeys([int(points.argmin()), int(points.argmax()), *range(len(points))]):
        text = _mark(lines["value"].iloc[line])
        reach = (len(text) + 2) * _CHARACTER * span / 2
        for side, others in taken.items():
            if all(abs(points[line] - centre) > reach + own for centre, own in others):
                others.append((points[line], reach))
                ax.plot([points[line]] * 2, [place, place + 0.15 * side], color=style.INK, linewidth=1)
                ax.text(points[line], place + 0.3 * side, text, ha="center", va="center", size=8)
                break


def _mark(value: Hashable) -> str:
    """A range with two ends is marked by the roundest number near its middle."""
    if isinstance(value, pd.Interval) and isinstance(value.length, float) and np.isfinite(value.length):
        roundings = (float(f"{value.mid:.{digits}g}") for digits in range(1, 18))
        value = next(number for number in roundings if number in value)
    return style.value_label(value, 20)


def _risk_ruler(ax: Axes, card: Scorecard) -> None:
    total, risk = card.risks["points"].to_numpy(), card.risks["probability"].to_numpy()
    shown = (risk > _RISKS[0] / 1.2) & (risk < 1 - _RISKS[0] / 1.2)
    total, risk = (total[shown], risk[shown]) if shown.sum() > 1 else (total, risk)
    marks = _RISKS[(risk[0] <= _RISKS) & (risk[-1] >= _RISKS)]
    marks = marks if len(marks) > 1 else np.array([float(f"{end:.3g}") for end in risk[[0, -1]]])
    ax.set(
        xlim=(total[0] - 0.5, total[-1] + 0.5), yticks=[], xlabel=f"probability of {style.class_label(card.outcome)}"
    )
    ax.set_xticks(np.interp(logit(marks), logit(risk), total), list(map(style.percent, marks)), size=8)
    ax.grid(axis="x", color=style.PALE)
    above = ax.secondary_xaxis("top")
    above.set_xlabel("total points")
    above.locator_params(axis="x", nbins=14, integer=True)


def decision_curve(
    predictions: Any,
    y: Any = None,
    *,
    outcome: Hashable = None,
    thresholds: Sequence[float] | None = None,
    sample_weight: Any = None,
    weights: Weighting | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The net benefit of acting wherever the probability of `outcome` reaches a threshold, with its standard error.

    That is the share of rows rightly acted on, less the share wrongly acted on times the threshold's odds. A model is
    of use where it beats acting on all and on none. The arguments are as for `reliability`.
    """
    rows = held_out(predictions, y, sample_weight, weights)
    index = rows.outcome_index(outcome)
    share = np.average(rows.outcome == index, weights=rows.weight)
    cuts = np.linspace(0, np.clip(8 * share, 0.02, 0.95), 101)[1:] if thresholds is None else _checked(thresholds)
    ax, top = style.axes(ax, 3.8), share
    ax.axhline(0, color=style.INK, linewidth=0.8, label="act on none")
    ax.plot(cuts, share - (1 - share) * cuts / (1 - cuts), "--", color=style.GREY, linewidth=1, label="act on all")
    # The base rate acts on all or on none.
    named = {name: proba for name, proba in rows.named.items() if name != "base rate"}
    for (name, proba), look in zip(named.items(), style.series_styles(named).values(), strict=True):
        benefit, error = _net_benefit(proba[:, index], rows.outcome == index, rows, cuts)
        ax.fill_between(cuts, benefit - error, benefit + error, color=look["color"], alpha=0.15, linewidth=0)
        ax.plot(cuts, benefit, label=style.label(name, 18), markevery=0.15, markersize=4, **look)
        top = max(top, (benefit + error).max())
    ax.set(ylim=np.array([-0.2, 1.05]) * (top or 1.0), ylabel="net benefit, ± one standard error")
    ax.set_xlabel(f"threshold: the probability of {style.class_label(rows.classes[index], 24)} at which to act")
    ax.margins(x=0)
    ax.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return ax


def _checked(thresholds: Any) -> Array:
    cuts = np.ravel(thresholds)
    if cuts.dtype.kind not in "iuf" or not len(cuts) or not ((cuts >= 0) & (cuts < 1)).all():
        raise InputError(f"thresholds must be probabilities from 0 to under 1, not {thresholds!r:.80}.")
    return np.sort(cuts)


def _net_benefit(risk: Array, is_positive: Array, rows: HeldOut, cuts: Array) -> tuple[Array, Array]:
    """A row is worth 1 or minus the odds where it is acted on, and else 0."""
    share, odds, passed = rows.weight / rows.weight.sum(), cuts / (1 - cuts), np.searchsorted(cuts, risk, "right")

    def acted_on(values: Array) -> list[Array]:
        sums = (np.bincount(passed, values * side, len(cuts) + 1) for side in (is_positive, ~is_positive))
        return [own[::-1].cumsum()[::-1][1:] for own in sums]

    squares = share**2 / rows.observations
    (hits, alarms), (of_hits, of_alarms) = acted_on(share), acted_on(squares)
    benefit = hits - odds * alarms
    others = (squares.sum() - of_hits - of_alarms).clip(0)
    return benefit, np.sqrt(of_hits * (1 - benefit) ** 2 + of_alarms * (odds + benefit) ** 2 + others * benefit**2)
