"""Which rows train and which are tested. A count of k is k rows, which may fall into different folds."""

import warnings
from collections.abc import Iterator
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold, check_cv

from bayesnb.backend.arrays import Array
from bayesnb.counting import Membership
from bayesnb.errors import InputError
from bayesnb.priors.options import check_whole

# Counts are written out for a splitter up to this many rows.
MOST_COPIES = 2**22


class Part(NamedTuple):
    """Some rows, and how much of each."""

    rows: Array
    weight: Array

    @classmethod
    def of(cls, weight: Array) -> Self:
        """From a weight for every row."""
        return cls(np.flatnonzero(weight), weight[weight > 0])

    def where(self, kept: Array) -> Self:
        return type(self)(self.rows[kept], self.weight[kept])


type Fold = tuple[Part, Part]


class Units(NamedTuple):
    """What is held out whole: a row with a sampling weight, or one copy of a counted row."""

    row: Array
    weight: Array

    @classmethod
    def of(cls, rows: Part, *, whole: bool) -> Self:
        copies = np.ones(len(rows.rows)) if whole else np.ceil(rows.weight)
        if copies.sum() > max(MOST_COPIES, len(copies)):
            raise InputError(
                f"The counts stand for {copies.sum():,.0f} rows, and this splits at most {MOST_COPIES:,}. "
                "Pass smaller counts, or compare with a number of folds as cv=."
            )
        return cls(*(np.repeat(values, copies.astype(np.intp)) for values in (rows.rows, rows.weight / copies)))

    def part(self, units: Array) -> Part:
        return Part.of(np.bincount(self.row[units], self.weight[units]))


def split(membership: Membership, cv: Any, group: Array | None, seed: int | None) -> list[Fold]:
    """Folds of the rows that have a label."""
    usable = Part.of(membership.copies * (membership.outcome >= 0))
    is_whole = membership.is_sampled or group is not None
    if cv is None or isinstance(cv, int | float | str | np.number):
        check_whole("cv", cv := 5 if cv is None else cv, 2)
        if not is_whole and usable.weight.sum() > max(MOST_COPIES, len(usable.rows)):
            return list(_dealt(usable, cv, seed))
        cv = (StratifiedKFold if group is None else StratifiedGroupKFold)(cv, shuffle=True, random_state=seed)
    elif not hasattr(cv, "split") or hasattr(cv, "test_fold"):
        # These folds are positions among all the user's rows.
        everything = Part(np.arange(len(membership.outcome)), membership.copies)
        pairs = ((everything.where(train), everything.where(test)) for train, test in check_cv(cv).split())
        has_label = membership.outcome >= 0
        return [(train.where(has_label[train.rows]), test.where(has_label[test.rows])) for train, test in pairs]
    units = Units.of(usable, whole=is_whole)
    try:
        pairs = cv.split(units.row[:, None], membership.outcome[units.row], None if group is None else group[units.row])
        # scikit-learn warns of a class with fewer rows than folds, which the comparison's notes cover.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            return [(units.part(train), units.part(test)) for train, test in pairs]
    except ValueError as error:
        raise InputError(f"The {len(units.row):,} rows do not make these folds. {error} Try a lower cv=.") from None


def _dealt(rows: Part, n_folds: int, seed: int | None) -> Iterator[Fold]:
    """Each copy goes to a fold at random. Among so many, the classes come out even by themselves."""
    copies = np.ceil(rows.weight).clip(max=2**53)
    dealt = np.random.default_rng(seed).multinomial(copies.astype(np.int64), np.full(n_folds, 1 / n_folds))
    for tested in dealt.T:
        train, test = (Part(rows.rows, rows.weight * k / copies).where(k > 0) for k in (copies - tested, tested))
        yield train, test
