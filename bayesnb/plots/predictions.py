"""Predictions of single rows: how sure they are, and why. These work for every estimator."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from scipy.special import softmax

from bayesnb.analysis import rows
from bayesnb.analysis.intervals import DEFAULT_PROB
from bayesnb.analysis.outcomes import outcome_index
from bayesnb.analysis.variables import require_among
from bayesnb.backend.arrays import Array
from bayesnb.data.table import Table
from bayesnb.errors import InputError
from bayesnb.inference.predictor import probabilities
from bayesnb.plots import style
from bayesnb.plots.protocols import Estimator
from bayesnb.priors.options import check_whole

# Up to this many rows are named. Of more, at most so many are drawn, evenly spaced in their order.
_NAMED_ROWS, _DRAWN_ROWS = 30, 400
# Risks that are typically below the first get a logarithmic axis, which ends at this share of the greatest.
_RARE, _SMALLEST_SHOWN = 0.1, 1e-5


def intervals(
    model: Estimator, X: Any, outcome: Hashable = None, *, prob: float = DEFAULT_PROB, ax: Axes | None = None
) -> Axes:
    """Each row's probability of `outcome`, with its credible interval.

    By default that is the rarer of two classes, and among more the row's own most probable one. Where most risks are
    small, the axis is logarithmic.
    """
    predictor, table = model._read(X)
    classes, proba = predictor.classes, probabilities(predictor, table, predictor.log_joint(table))
    if outcome is None and len(classes) == 2:
        outcome = classes[outcome_index(None, classes, model._class_sizes)]
    if outcome is None:
        chosen, quantity = proba.argmax(axis=1), "probability of the predicted class"
    else:
        chosen = np.full(table.n_rows, classes.index(require_among("class", outcome, classes)))
        quantity = f"probability of {style.class_label(outcome)}"
    predicted, is_few = proba[np.arange(table.n_rows), chosen], table.n_rows <= _NAMED_ROWS
    ranks = np.linspace(0, table.n_rows - 1, min(table.n_rows, _DRAWN_ROWS)).round().astype(int)
    shown = ranks if is_few else np.argsort(predicted, kind="stable")[ranks]
    bounds = rows.predict_interval(predictor, table.take(shown), prob).to_numpy().reshape(len(shown), -1, 3)
    lower, _, upper = bounds[np.arange(len(shown)), chosen[shown]].T
    ax, band = style.axes(ax, style.list_height(len(shown)) if is_few else 3.6), f"{style.percent(prob)} interval"
    if is_few:
        ax.hlines(ranks, lower, upper, color=style.SKY, linewidth=4, label=band)
        ax.plot(predicted, ranks, "o", color=style.INK, markersize=4, label="prediction")
        names = [style.label(name, 24) for name in table.index]
        if outcome is None:
            names = [f"{name}: {style.label(classes[c], 24)}" for name, c in zip(names, chosen, strict=True)]
        style.name_rows(ax, names)
        ax.set(xlim=(-0.02, 1.02), xlabel=quantity, ylabel="row")
    else:
        ax.vlines(ranks + 1, lower, upper, color=style.SKY, linewidth=np.clip(300 / len(ranks), 1, 4), label=band)
        ax.plot(ranks + 1, predicted[shown], color=style.INK, linewidth=1.2, label="prediction")
        ax.set(ylim=(-0.02, 1.02), xlabel="rows, in order of their prediction", ylabel=quantity)
    if np.median(predicted) < _RARE and upper.max() > 0:
        top = max(upper.max(), predicted.max())
        bottom = max(min(lower.min(), predicted.min()), top * _SMALLEST_SHOWN)
        name = "x" if is_few else "y"
        ax.set(**{f"{name}scale": "log", f"{name}lim": (bottom / 1.5, top * 1.5)})
        style.percent_ticks(ax.xaxis if is_few else ax.yaxis, top / bottom)
    style.legend_above(ax, [ax])
    return ax


def explanation(
    model: Estimator,
    X: Any,
    outcome: Hashable = None,
    against: Hashable = None,
    *,
    most: int = 12,
    ax: Axes | None = None,
) -> Axes:
    """What each term of one row adds to the log odds of `outcome` against another class.

    By default those are the two most probable classes. Beyond the `most` largest terms, the rest share a bar.
    """
    check_whole("most", most, 1)
    predictor, table = model._read(X)
    if table.n_rows != 1:
        raise InputError(f"An explanation is of one row, but X has {table.n_rows:,}. Pass for example X.iloc[[0]].")
    explained, classes = rows.explain(predictor, table)[0], predictor.classes
    terms, proba = explained.to_numpy(), softmax(explained.to_numpy().sum(axis=0))
    first, second = _rivals(classes, proba, outcome, against)
    # A term that rules out both classes speaks for neither.
    with np.errstate(invalid="ignore"):
        odds = np.nan_to_num(terms[:, first] - terms[:, second], posinf=np.inf, neginf=-np.inf)
        order = np.argsort(-np.abs(odds), kind="stable")
        shown, rest = np.split(order, [most + (len(order) == most + 1)])
        names, values = [_term_name(term, table) for term in explained.indexes["term"][shown]], odds[shown]
        if len(rest):
            names, values = [*names, f"{len(rest):,} other terms"], np.append(values, odds[rest].sum())
    ax = style.axes(ax, style.list_height(len(names)) + 0.2)
    _signed_bars(ax, values)
    style.name_rows(ax, names)
    favoured, rival = style.class_label(classes[first]), style.class_label(classes[second])
    ax.set_xlabel(f"log odds (nats), towards {style.class_label(classes[first], 22)}")
    ax.set_title(f"{favoured}: {_chance(proba[first])}\nagainst {rival}: {_chance(proba[second])}", size=10)
    return ax


def _rivals(classes: tuple[Hashable, ...], proba: Array, outcome: Hashable, against: Hashable) -> tuple[int, int]:
    if len(classes) < 2 or (outcome is not None and outcome == against):
        raise InputError(f"An explanation weighs one class against another. Choose two of {list(classes)}.")
    given = [None if c is None else classes.index(require_among("class", c, classes)) for c in (outcome, against)]
    likeliest = (int(index) for index in np.argsort(-proba, kind="stable") if index not in given)
    first, second = (next(likeliest) if index is None else index for index in given)
    return first, second


def _chance(prob: float) -> str:
    """Rounding must not claim a certainty."""
    return "under 0.1%" if 0 < prob < 0.001 else "over 99.9%" if 0.999 < prob < 1 else f"{prob:.1%}"


def _signed_bars(ax: Axes, values: Array) -> None:
    """An infinite value, which an unsmoothed estimate can give, outruns the others and says so."""
    reach = 1.3 * np.abs(values[np.isfinite(values)]).max(initial=0) or 1.0
    lengths = np.nan_to_num(values, posinf=reach, neginf=-reach)
    bars = ax.barh(np.arange(len(values)), lengths, color=np.where(lengths > 0, style.BLUE, style.ORANGE))
    texts = [f"{value:+.2f}".replace("inf", "∞").replace("-", "−") if value else "0" for value in values]
    ax.bar_label(bars, texts, padding=3, size=9)
    ax.axvline(0, color=style.INK, linewidth=0.8)
    low, high = min(lengths.min(), 0), max(lengths.max(), 0)
    margin = 0.17 * (high - low or 1.0)
    ax.set_xlim(low - margin, high + margin)


def _term_name(term: Hashable, table: Table) -> str:
    """With the row's value, where the term is a column."""
    if term not in table.position_of:
        return style.label(term, 40)
    value = table.series(table.position_of[term]).iloc[0]
    text = None if pd.isna(value) is True else f"{value:.5g}" if isinstance(value, float) else value
    return f"{style.label(term, 24)} = {style.label(text, 18)}"
