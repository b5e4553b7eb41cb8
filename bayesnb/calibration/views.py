"""The ways in which each column may be read. The weights then choose among them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from bayesnb.backend.arrays import Array
from bayesnb.calibration.cuts import class_cuts
from bayesnb.calibration.derived import CURVES, GRIDS, Axis, Bins, Levels, Scale
from bayesnb.calibration.survey import Profile, Survey
from bayesnb.calibration.terms import Reading, Term
from bayesnb.counting import Membership
from bayesnb.data.schema import Features
from bayesnb.encoding.bins import even_edges
from bayesnb.encoding.source import Column
from bayesnb.families.base import Family
from bayesnb.families.tabular import TableFamily
from bayesnb.families.text import Text

_EVEN_BINS = 8
# A column joins a pair with at most this many bins, or with its commonest levels.
_PAIR_BINS, _PAIR_LEVELS = 4, 12
# The words of a document are far from independent, so their evidence may grow more slowly than their number.
_DAMPINGS = {"words": 0.0, "words / √length": 0.5}


class Candidate(NamedTuple):
    """A column's own terms, and the forms in which it can pair with another."""

    terms: list[Term]
    axis: Axis | None = None
    scale: Scale | None = None


def candidates_of(survey: Survey, features: Features, membership: Membership) -> list[Candidate]:
    """A family that was inferred or only named takes the settings that suit weighting. An object keeps its own."""
    # Terms share a block when they share a family object.
    families = [bag.family for bag in survey.bags] + [profile.family for profile in survey.profiles]
    tuned = {key: _tuned(family) for key, family in {id(family): family for family in families}.items()}

    def stated(column: Column) -> Any:
        return features.get(column) if isinstance(features, Mapping) else features

    def family_of(column: Column, family: Family) -> Family:
        return family if isinstance(stated(column), Family) else tuned[id(family)]

    candidates = [_bag(family_of(columns[0], family), columns) for family, columns in survey.bags]
    for profile in survey.profiles:
        if not profile.family.numeric:
            candidates.append(_levels(profile, family_of(profile.column, profile.family)))
        elif stated(profile.column) is None:
            candidates.append(_free_number(profile, membership, len(survey.profiles)))
        else:
            candidates.append(_number(profile, [_plain(profile, family_of(profile.column, profile.family))]))
    return [candidate for candidate in candidates if candidate.terms]


def _tuned(family: Family) -> Family:
    if isinstance(family, Text):
        return replace(family, concentration="auto", presence=True)
    # A count matrix may have any number of empty columns, as hashed words do, which would mislead the evidence.
    if isinstance(family, TableFamily) and not family.bag_of_words:
        return family if family.name == "kernel" else replace(family, concentration="auto", base="pooled")
    return family


def _bag(family: Family, columns: Sequence[Column]) -> Candidate:
    name, reading = (columns[0] if len(columns) == 1 else "counts",), Reading(family, columns, whole=True)
    views = _DAMPINGS if family.bag_of_words else {family.name: 0.0}
    return Candidate([Term(name, view, reading, damping=damping) for view, damping in views.items()])


def _plain(profile: Profile, family: Family) -> Term:
    return Term((profile.column,), family.name, Reading(family, profile.column))


def _table(view: str, axis: Axis) -> Term:
    return Term((axis.column,), view, Reading(GRIDS, (axis,)))


def _levels(profile: Profile, family: Family) -> Candidate:
    terms = [_plain(profile, family)]
    if profile.has_gaps and getattr(family, "missing", None) != "level":
        terms.append(_table("gap", Levels(profile.column, (None,))))
    commonest = [index for index in np.argsort(-profile.mass[:-1], kind="stable")[:_PAIR_LEVELS] if profile.mass[index]]
    axis = Levels(profile.column, tuple(profile.values[index] for index in commonest))
    return Candidate(terms, axis if np.count_nonzero(profile.mass) > 1 else None)


def _even_cuts(profile: Profile, bins: int) -> tuple[float, ...]:
    return tuple(even_edges(profile.values, profile.mass[:-1], bins)[1:-1].tolist())


def _number(profile: Profile, terms: list[Term], scale: Scale | None = None) -> Candidate:
    gap = [_table("gap", Bins(profile.column, (), counts_gap=True))] * profile.has_gaps
    axis = Bins(profile.column, _even_cuts(profile, _PAIR_BINS), counts_gap=True) if len(profile.values) > 1 else None
    return Candidate(terms + gap, axis, scale)


def _free_number(profile: Profile, membership: Membership, n_columns: int) -> Candidate:
    column, values, n_classes = profile.column, profile.values, membership.n_classes
    if len(values) < 2:
        return _number(profile, [])
    scale = _straightest_scale(profile)
    terms = [Term((column,), "gaussian" if scale.shift is None else "lognormal", Reading(CURVES, ((1.0, scale),)))]
    counts = np.bincount(
        profile.place * n_classes + membership.outcome, membership.copies, len(profile.mass) * n_classes
    )
    even, chosen = _even_cuts(profile, _EVEN_BINS), class_cuts(values, counts.reshape(-1, n_classes)[:-1].T, n_columns)
    terms.append(_table("even bins", Bins(column, even, counts_gap=False)))
    if chosen and chosen != even:
        term = _table("class bins", Bins(column, chosen, counts_gap=False))
        # Schwarz's charge for each parameter that was fitted to the labels.
        terms.append(term._replace(optimism=len(chosen) * float(np.log(len(values))) / 2))
    return _number(profile, terms, scale)


def _straightest_scale(profile: Profile) -> Scale:
    """The number itself, or its logarithm if that is less skewed."""
    values = profile.values
    scales = [Scale(profile.column, float(values[0]), float(values[-1]))]
    if values[0] >= 0:
        # Zeros have no logarithm, so all are shifted by the least value above them.
        scales.append(scales[0]._replace(shift=0.0 if values[0] else float(values[1])))
    return min(scales, key=lambda scale: _skew(scale.apply(values), profile.mass[:-1]))


def _skew(x: Array, mass: Array) -> float:
    """The size of the skewness of sorted values."""
    unit = (x - x[0]) / (x[-1] - x[0] or 1.0)
    centred = unit - np.average(unit, weights=mass)
    return abs(np.average(centred**3, weights=mass)) / (np.average(centred**2, weights=mass) ** 1.5 or 1.0)
