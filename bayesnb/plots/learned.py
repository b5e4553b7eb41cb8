"""What the model learned of one column, in a panel for each class."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from pandas.api.types import is_list_like
from scipy.ndimage import gaussian_filter1d

from bayesnb.analysis.conditional import Conditional, conditional
from bayesnb.analysis.parameter import belief_about
from bayesnb.analysis.summary import interval_prob
from bayesnb.analysis.variables import require_among
from bayesnb.backend.arrays import Array
from bayesnb.encoding.source import Column
from bayesnb.errors import InputError
from bayesnb.plots import style
from bayesnb.plots.protocols import Estimator, generative_fit

_MOST_PANELS, _DENSITY_BINS = 40, 400
_POINT_LINES = {"MLE": (style.VERMILION, "--"), "MAP": (style.INK, ":")}


def parameter(
    model: Estimator,
    column: Column | None = None,
    name: str | None = None,
    *,
    level: Any = ...,
    outcomes: Sequence[Hashable] | None = None,
    figure: Figure | None = None,
) -> Figure:
    """A parameter's prior and posterior, with its MLE and MAP marked.

    `name` is as in `summary()`, such as "mean" or "sd", and is by default the column's first. `level` is by
    default its last. Without a column, this shows the class probabilities.
    """
    fit, schema = generative_fit(model)
    belief = belief_about(fit, schema, column, name, level)
    titles = {0: "all classes"} if belief.shared else _titles(fit.classes, outcomes)
    shown, is_few = list(titles), len(titles) <= 3
    figure, panels = style.panels(figure, len(titles), 2.2 if is_few else 1.5, sharex=is_few)
    for ax, (index, title) in zip(panels, titles.items(), strict=True):
        among = shown if is_few else [index]
        prior = None if belief.prior is None else belief.prior[:, among]
        edges = _window(belief.posterior[:, among], prior, [point[among] for point in belief.points.values()])
        x, posterior = (edges[1:] + edges[:-1]) / 2, _density(belief.posterior[:, index], edges)
        ax.fill_between(x, posterior, facecolor=(style.BLUE, 0.3), edgecolor=style.BLUE, label="posterior")
        if belief.prior is not None:
            ax.plot(x, _density(belief.prior[:, index], edges), color=style.GREY, label="prior")
        for method, point in belief.points.items():
            colour, dashes = _POINT_LINES[method]
            ax.axvline(point[index], color=colour, linestyle=dashes, label=method)
        ax.set_ylim(bottom=0)
        _finish_panel(ax, title)
    subject = "the class" if column is None else style.label(column, 40)
    subject += "".join(f" = {style.label(level)}" for level in belief.level)
    figure.supxlabel(f"{'probability' if belief.name == 'prob' else style.label(belief.name)} of {subject}", size=11)
    figure.supylabel("density", size=11)
    style.legend_above(figure, panels)
    return figure


def distributions(
    model: Estimator,
    column: Column,
    X: Any = None,
    y: Any = None,
    *,
    sample_weight: Any = None,
    prob: float | None = None,
    outcomes: Sequence[Hashable] | None = None,
    figure: Figure | None = None,
) -> Figure:
    """A column's distribution within each class, with a credible band, over the rows X and y if given."""
    fit, schema = generative_fit(model)
    if (X is None) != (y is None):
        raise InputError("To draw the data, distributions needs both X and y.")
    prob, titles = interval_prob(fit, prob), _titles(fit.classes, outcomes)
    found = conditional(fit, schema, column, None if X is None else model._labelled(X, y, sample_weight), prob)
    height = (2.2 if len(titles) <= 3 else 1.5) if found.levels is None else 0.6 + 0.22 * len(found.levels)
    figure, panels = style.panels(
        figure, len(titles), height, sharex=True, sharey=found.levels is not None or len(titles) <= 3
    )
    band = None if prob is None else f"{style.percent(prob)} credible {'band' if found.levels is None else 'interval'}"
    for ax, (index, title) in zip(panels, titles.items(), strict=True):
        (_draw_number if found.levels is None else _draw_levels)(ax, found, index, band)
        _finish_panel(ax, title)
    name = style.label(found.term, 60)
    if found.levels is None:
        figure.supxlabel(name, size=11)
        figure.supylabel("probability" if found.is_whole else "density", size=11)
    else:
        part = f" (the {len(found.levels)} commonest of {found.n_levels:,})" * (found.n_levels > len(found.levels))
        figure.supxlabel(f"{name}: probability within the class{part}", size=11)
    style.legend_above(figure, panels)
    return figure


def _draw_number(ax: Axes, found: Conditional, index: int, band: str | None) -> None:
    lower, median, upper = found.bounds[index].T
    if found.observed is not None:
        ax.stairs(found.observed[index], found.edges, fill=True, color=style.PALE, label="data")
    ax.plot(found.points, median, "o" if found.is_whole else "-", markersize=4, color=style.BLUE, label="model")
    if band and found.is_whole:
        ax.vlines(found.points, lower, upper, color=style.BLUE, label=band)
    elif band:
        ax.fill_between(found.points, lower, upper, color=style.BLUE, alpha=0.3, linewidth=0, label=band)
    ax.update_datalim([(found.points[0], 0)])
    ax.margins(y=0.05)
    ax.xaxis.set_major_locator(MaxNLocator(4, integer=found.is_whole))


def _draw_levels(ax: Axes, found: Conditional, index: int, band: str | None) -> None:
    lower, median, upper = found.bounds[index].T
    places = np.arange(len(median))
    if found.observed is not None:
        ax.barh(places, found.observed[index], color=style.PALE, label="data")
    ax.plot(median, places, "o", markersize=4, color=style.BLUE, label="model")
    if band:
        ax.hlines(places, lower, upper, color=style.BLUE, label=band)
    ax.update_datalim([(0, 0)])
    style.name_rows(ax, [style.label(level, 24) for level in found.levels or ()])


def _finish_panel(ax: Axes, title: str) -> None:
    ax.set_title(title, size=10)
    ax.locator_params(axis="x", nbins=4)
    ax.tick_params(labelsize=9)


def _titles(classes: Sequence[Hashable], outcomes: Sequence[Hashable] | None) -> dict[int, str]:
    """By the class's index."""
    chosen = classes if outcomes is None else list(outcomes) if is_list_like(outcomes) else [outcomes]
    if not 0 < len(chosen) <= _MOST_PANELS:
        raise InputError(
            f"A figure holds 1 to {_MOST_PANELS} classes, not {len(chosen):,}. Choose with outcomes=[...]."
        )
    return {classes.index(require_among("class", c, classes)): style.class_label(c, 24, lines=2) for c in chosen}


def _window(posterior: Array, prior: Array | None, points: list[Array]) -> Array:
    """Bin edges around the posterior and the point estimates, as far out as the prior reaches."""
    low, high = np.quantile(posterior, [0.002, 0.998])
    least, most = (-np.inf, np.inf) if prior is None else (min(prior.min(), low), max(prior.max(), high))
    margin = (high - low) / 3 or 0.5
    ends = np.concatenate([[max(low - margin, least), min(high + margin, most)], *points])
    return np.linspace(ends.min(), ends.max() + (margin if np.ptp(ends) == 0 else 0), _DENSITY_BINS + 1)


def _density(draws: Array, edges: Array) -> Array:
    """A kernel estimate within a window, of which a vague prior may fill very little."""
    inside, width = draws[(draws >= edges[0]) & (draws <= edges[-1])], edges[1] - edges[0]
    bandwidth = 1.06 * inside.std() * len(inside) ** -0.2 if len(inside) > 1 else edges[-1] - edges[0]
    return gaussian_filter1d(np.histogram(inside, edges)[0] / (len(draws) * width), max(bandwidth / width, 0.5))
