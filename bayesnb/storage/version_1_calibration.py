"""A calibrated model of format 1 as one of format 2: each of its terms is a density, and only the bias has a δ."""

from typing import Any

import numpy as np

from bayesnb.backend.arrays import Array, append_zero, log
from bayesnb.storage.values import Section

# The release held each log density within ±1e12, so no class lies further behind than this.
_LIMIT = 1e13
# The release's prior has no counterpart here. These are today's for the bias and for a weight.
_BIAS_VARIANCE, _WEIGHT = 25.0, 0.5


def migrate(fit: Any, classes: Section, run: Section | None) -> Section:
    """`classes` is that section of the document."""
    labels, mode = classes["labels"], fit.mode
    # From the biases of the classes that were weighed, to the outputs.
    own = [fit.weighed_classes.index(label) if label in fit.weighed_classes else -1 for label in labels]
    by_class = append_zero(np.eye(len(fit.weighed_classes)))[:, own]
    outputs = by_class[:, 1:] - by_class[:, :1] if len(labels) == 2 else by_class - by_class.mean(axis=1, keepdims=True)
    draws = fit.run and fit.run.draws["term"]
    weight, bias = (draws[name].mean(axis=0) if draws else getattr(mode, name) for name in ("weight", "bias"))
    kept, n_outputs = np.flatnonzero(weight > 0), outputs.shape[1]
    terms = [fit.layout.terms[index] for index in kept]

    shares = classes["probability"]
    shares = classes["count"] + classes["concentration"] if shares is None else shares
    reading = Section(type="density", scores=np.zeros((n_outputs, 1)))
    views = np.unique([term.view for term in terms], return_inverse=True)[1].astype(int)
    prior = Section(group=np.zeros(1, int), kind=np.zeros(1, int), relevance=np.ones(1), unit=1.0, family=views)
    point = Section(delta=(bias @ outputs)[None], log_weight=np.log(weight[kept]))
    variance = np.full(1, _BIAS_VARIANCE)
    return Section(
        measures=[],
        axes=[],
        bags=[],
        densities=_densities(fit.layout, kept),
        effects=[
            _effect(np.ones((1, 1)), [["bias", 1]], []),
            *(_effect(np.ones((1, 0)), [], [Section(reading, view=t.view, term=i)]) for i, t in enumerate(terms)),
        ],
        spread=np.full(1 + len(kept), np.nan),
        log_shares=log(shares / shares.sum()),
        fitted_log_shares=log(classes["count"] / classes["count"].sum()),
        prior=Section(prior, variance=variance, shared=variance, centre=np.full(len(kept), np.log(_WEIGHT))),
        **point,
        mean=point,
        panels=[_panel(mode.curvature, kept, weight, outputs)],
        draws=draws and Section(weight=draws["weight"][:, kept], delta=(draws["bias"] @ outputs)[:, None]),
        run=run,
        rows=fit.n_rows,
    )


def _densities(layout: Any, kept: Array) -> list[Section]:
    """The release numbered its densities through the blocks, of which one that is summed has a single one."""
    places = [
        (block, column)
        for block, (group, is_summed) in enumerate(zip(layout.groups, layout.whole, strict=True))
        for column in ([-1] if is_summed else range(len(group.columns)))
    ]
    densities = []
    for index in kept:
        term, (own, *parts) = layout.terms[index], layout.places[index]
        less = tuple(places[part] for part in parts if part >= 0)
        densities.append(
            Section(columns=tuple(term.columns), place=places[own], limit=_LIMIT, less=less, damping=term.damping)
        )
    return densities


def _effect(basis: Array, groups: list[Any], readings: list[Section]) -> Section:
    return Section(
        axes=[], merged=[], basis=basis, groups=groups, readings=readings, relevance=1.0, observations=np.ones(1)
    )


def _panel(curvature: Array, kept: Array, weight: Array, outputs: Array) -> Section:
    """The release's normal approximation of its weights and biases, given that a weight of zero stays so."""
    free, size = np.append(kept, np.arange(len(weight), len(curvature))), len(kept)
    covariance = np.linalg.inv(curvature[np.ix_(free, free)])
    of_weights, between = covariance[:size, :size], outputs.T @ covariance[size:, :size]
    slope = np.linalg.solve(of_weights, between.T).T
    rest = np.diag(outputs.T @ covariance[size:, size:] @ outputs - slope @ between.T)
    return Section(
        effects=1 + size,
        root=np.sqrt(np.maximum(rest, 0))[:, None, None],
        tie=-(slope * weight[kept])[:, None],
        weight_root=np.linalg.cholesky(of_weights).T / weight[kept],
    )
