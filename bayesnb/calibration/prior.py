"""The priors of δ and of the log weights, and the update that learns δ's scales."""

from typing import NamedTuple, Self

import numpy as np

from bayesnb.calibration.arrays import Floats, Ints
from bayesnb.calibration.design import Design

# What a group of each kind is expected to add to the log odds, as a standard deviation, in a table of weak signals.
MAIN, DETAIL = 0.25, 0.09
GUESSES = {"bias": 5.0, "line": MAIN, "levels": MAIN, "curve": DETAIL, "cross": DETAIL, "step": 2.0, "groups": 0.5}
# The guessed variances grow by their own size for each this much variance in the scores.
SIGNAL = 2.0
# They shrink towards zero as that variance falls below this, as it does where the labels are noise.
FAINT = 0.15
# How many coefficients' worth a kind's scale is to its groups, and the guess to that scale.
FREEDOM = 3.0
# The median weight of a reading: of a whole column, and of finer tables that mostly repeat one.
WEIGHT, FINE_WEIGHT, FINE = 0.7, 0.05, ("fine table", "joint table")
# The standard deviation of a family's log weight, and of a term's about that.
SHARED_SD, OWN_SD = 0.7, 1.25


class Prior(NamedTuple):
    group: Ints  # (coefficient)
    kind: Ints  # (group), in GUESSES
    relevance: Floats  # (group)
    variance: Floats  # (group)
    shared: Floats  # (kind): the variance that its groups are drawn around
    family: Ints  # (term): the terms of a family are pulled to a shared weight
    centre: Floats  # (term): the prior mean of the log weight
    unit: float = 1.0  # by how much the table's signal has raised the guessed variances

    @classmethod
    def of(cls, design: Design, earlier: Self | None = None) -> Self:
        """`earlier` is the prior of the design's first effects."""
        kinds, sizes = zip(*(group for effect in design.effects for group in effect.groups), strict=True)
        kind = np.array([list(GUESSES).index(name) for name in kinds])
        shared = earlier.shared if earlier else _guessed_variances()
        relevance = np.array([effect.relevance for effect in design.effects for _ in effect.groups])
        variance = shared[kind] * relevance
        if earlier:
            variance[: len(earlier.variance)] = earlier.variance
        names = [name for effect in design.effects for name, _ in effect.readings]
        family = np.unique(names, return_inverse=True)[1].astype(int)
        centre = np.log([FINE_WEIGHT if name in FINE else WEIGHT for name in names])
        centre += np.log([effect.relevance for effect in design.effects for _ in effect.readings])
        group = np.repeat(np.arange(len(kind)), sizes)
        return cls(group, kind, relevance, variance, shared, family, centre, earlier.unit if earlier else 1.0)

    def pooling(self) -> Floats:
        """Without the shared weight, a family's log weights have precision (I − pooling · 11ᵀ) / OWN_SD²."""
        return 1 / (np.bincount(self.family) + (OWN_SD / SHARED_SD) ** 2)

    def weight_pull(self, log_weight: Floats) -> Floats:
        """Minus the gradient of the log prior."""
        offset = log_weight - self.centre
        return (offset - (self.pooling() * np.bincount(self.family, offset))[self.family]) / OWN_SD**2

    def weight_precision(self, terms: slice) -> Floats:
        own = self.family[terms]
        return (np.eye(len(own)) - (own[:, None] == own) * self.pooling()[own]) / OWN_SD**2

    def updated(self, delta: Floats, determined: Floats, signal: float) -> Self:
        """MacKay's update. `determined` is each coefficient's degrees of freedom, and `signal` the scores' variance."""
        squares, freedom = np.bincount(self.group, (delta**2).sum(axis=1)), np.bincount(self.group, determined)
        unit = (1 + signal / SIGNAL) * (signal + FAINT**2) / (signal + FAINT)

        def variance(shared: Floats) -> Floats:
            return (squares + FREEDOM * shared[self.kind] * self.relevance) / (freedom + FREEDOM)

        # A group counts by its squares relative to its own variance, so one strong column cannot raise the rest.
        pulled = np.bincount(self.kind, squares * self.shared[self.kind] / variance(self.shared), len(GUESSES))
        counted = np.bincount(self.kind, freedom, len(GUESSES))
        shared = (pulled + FREEDOM * unit * _guessed_variances()) / (counted + FREEDOM)
        # The first group is the bias, whose prior is fixed.
        return self._replace(variance=np.append(self.variance[0], variance(shared)[1:]), shared=shared, unit=unit)


def _guessed_variances() -> Floats:
    return np.array(list(GUESSES.values())) ** 2
