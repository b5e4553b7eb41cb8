"""The ways in which each column may be read. The weights then choose among them."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayesnb.backend.arrays import Array
from bayesnb.calibration.derived import Axis, Bins, Curves, Grids, Levels, Scale
from bayesnb.calibration.terms import Reading, Term
from bayesnb.data.matrices import SparseTable
from bayesnb.data.schema import Features, Schema
from bayesnb.data.table import Table, as_levels
from bayesnb.families.base import Family
from bayesnb.families.binned import even_edges
from bayesnb.families.multinomial import Multinomial
from bayesnb.families.source import Column
from bayesnb.families.tabular import TableFamily
from bayesnb.families.text import Text

CURVES = Curves()
GRIDS = Grids(concentration="auto", base="pooled")
_RESOLUTIONS = (4, 16, 64)
# A column enters a cross with at most this many bins, or its commonest levels.
_CROSS_BINS, _CROSS_LEVELS = 4, 12
_DAMPINGS = {"words": 0.0, "words / √length": 0.5}
TEXT = {}
CURVE_KINDS = ("gaussian", "lognormal")
ROWS_PER_BIN = 8


class Candidate(NamedTuple):
    """A column's own terms, and the forms in which it can join another's."""

    terms: list[Term]
    axis: Axis | None = None
    scale: Scale | None = None


class Survey(NamedTuple):
    candidates: list[Candidate]
    # The columns that only repeat another, with that other.
    copies: dict[Column, Column]
    # The log probability of each row's values, were the columns independent.
    log_chance: Array


class _Profile(NamedTuple):
    """A column's distinct values, and each row's place among them. The gap's place is the last."""

    values: Any
    place: Array
    mass: Array

    @property
    def has_gaps(self) -> bool:
        return bool(self.mass[-1])


def survey(table: Table, schema: Schema, features: Features) -> Survey:
    """The candidate terms of every column of a weighted table."""
    candidates, copies, originals, log_chance = [], {}, {}, np.zeros(table.n_rows)
    for family, columns in schema.groups:
        # A family that was only named takes the settings that suit weighting, and an object keeps its own.
        chosen = {column: features.get(column) if isinstance(features, Mapping) else features for column in columns}
        tuned = _tuned(family)
        if isinstance(family, Multinomial) or isinstance(table, SparseTable):
            is_stated = any(isinstance(choice, Family) for choice in chosen.values())
            candidates.append(_together(family if is_stated else tuned, columns))
            log_chance += _log_chance_together(table, family, columns)
            continue
        for column, profile in zip(columns, _profiles(table, family, columns), strict=True):
            pattern = profile.place if family.numeric else pd.factorize(profile.place)[0]
            original = originals.setdefault((family.numeric, profile.has_gaps, pattern.tobytes()), column)
            if original != column:
                copies[column] = original
                continue
            log_chance += np.log(profile.mass[profile.place] / profile.mass.sum())
            own = family if isinstance(chosen[column], Family) else tuned
            is_free = chosen[column] is None
            candidates.append(
                _number(column, profile, None if is_free else own) if family.numeric else _level(column, profile, own)
            )
    return Survey(candidates, copies, log_chance)


def _tuned(family: Family) -> Family:
    if isinstance(family, Text):
        return replace(family, **{"presence": True} | TEXT)
    if isinstance(family, TableFamily) and not isinstance(family, Multinomial):
        return replace(family, concentration=GRIDS.concentration, base=GRIDS.base)
    return family


def _together(family: Family, columns: Any) -> Candidate:
    name, reading = (columns[0] if isinstance(family, Text) else "counts",), Reading(family, columns, whole=True)
    views = _DAMPINGS if isinstance(family, Multinomial) else {family.name: 0.0}
    return Candidate([Term(name, view, reading, damping=damping) for view, damping in views.items()])


def _log_chance_together(table: Table, family: Family, columns: Any) -> Array:
    """Each word or non-zero cell is taken to be as surprising as a choice among ten."""
    if isinstance(table, SparseTable):
        words = np.diff(table.data.indptr)
    elif family.numeric:
        words = np.count_nonzero(table.numbers(columns)(slice(0, table.n_rows)), axis=1)
    else:
        words = table.series(table.position_of[columns[0]]).astype("str").str.len().fillna(0).to_numpy(float) / 5
    return -np.log(10) * words


def _profiles(table: Table, family: Family, columns: Any) -> Iterator[_Profile]:
    if family.numeric:
        for x in table.numbers(columns)(slice(0, table.n_rows)).T:
            values, place = np.unique(x, return_inverse=True)
            values = values[~np.isnan(values)]
            yield _Profile(values, place, np.bincount(place, table.weight, len(values) + 1))
        return
    for codes, distinct in table.factorise_all(table.positions(columns)):
        place = (codes.astype(np.intp) - 1) % (len(distinct) + 1)
        yield _Profile(as_levels(distinct), place, np.bincount(place, table.weight, len(distinct) + 1))


def _grid_term(view: str, axis: Axis) -> Term:
    return Term((axis.column,), view, Reading(GRIDS, (axis,)))


def _level(column: Column, profile: _Profile, family: Family) -> Candidate:
    terms = [Term((column,), family.name, Reading(family, column))]
    if profile.has_gaps and getattr(family, "missing", None) != "level":
        terms.append(_grid_term("gap", Levels(column, (None,))))
    commonest = np.argsort(-profile.mass[:-1], kind="stable")[:_CROSS_LEVELS]
    return Candidate(terms, Levels(column, tuple(profile.values[index] for index in commonest)))


def _number(column: Column, profile: _Profile, family: Family | None) -> Candidate:
    values, mass = profile.values, profile.mass[:-1]
    terms = [_grid_term("gap", Bins(column, (), counts_gap=True))] if profile.has_gaps else []
    if family is not None:
        terms.append(Term((column,), family.name, Reading(family, column)))
    if len(values) < 2:
        return Candidate(terms)

    def cuts(bins: int) -> tuple[float, ...]:
        return tuple(even_edges(values, mass, bins)[1:-1].tolist())

    axis = Bins(column, cuts(_CROSS_BINS), counts_gap=True)
    if family is not None:
        return Candidate(terms, axis)
    scales = {"gaussian": Scale(column, float(values[0]), float(values[-1]))}
    if values[0] >= 0:
        scales["lognormal"] = scales["gaussian"]._replace(shift=0.0 if values[0] else float(values[1]))
    terms += [
        Term((column,), view, Reading(CURVES, ((1.0, scale),))) for view, scale in scales.items() if view in CURVE_KINDS
    ]
    resolutions = [
        bins for bins in _RESOLUTIONS if bins == _RESOLUTIONS[0] or bins * ROWS_PER_BIN <= len(profile.place)
    ]
    for own in dict.fromkeys(map(cuts, resolutions)):
        terms.append(_grid_term(f"{len(own) + 1} bins", Bins(column, own, counts_gap=False)))
    return Candidate(terms, axis, [*scales.values()][-1])
