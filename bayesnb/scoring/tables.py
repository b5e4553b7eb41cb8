"""The densities of levels: one lookup for each cell."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bayesnb.backend.arrays import Array, Real, Scores, Terms, Values, append_zero, namespace
from bayesnb.backend.threads import in_cache
from bayesnb.conjugate.factor import Parameters
from bayesnb.encoding.flags import Indicators
from bayesnb.scoring.base import Scorer


@dataclass(frozen=True)
class Lookup(Scorer):
    table: Array  # (cell, class), with a last row of zeros for whatever drops out

    def terms(self, cells: Values) -> Terms:
        return namespace(self.table, cells).take(self.table, cells, axis=0)

    def on_host(self, cells: Values) -> Scores:
        width = cells.shape[1] * self.table.shape[1]
        return in_cache(lambda part: self.table.take(part.T, axis=0).sum(axis=0), cells, width)


class TableKernel(NamedTuple):
    log_offset: Real = 0.0

    def at(self, parameters: Parameters) -> Lookup:
        return Lookup(append_zero(parameters["log_prob"] + self.log_offset).T.copy())


@dataclass(frozen=True)
class FlagLookup(Scorer):
    """Tables of two cells, for sparse rows."""

    log_prob: Array  # (cell, class)

    def terms(self, cells: Indicators) -> Terms:
        return append_zero(self.log_prob, axis=0).take(cells.as_cells(self.log_prob.shape[1]), axis=0)

    def total(self, cells: Indicators) -> Scores:
        def summed(zero: Array, one: Array) -> Scores:
            """Start from a row of zeros, and correct it at the stored entries."""
            return zero.sum(axis=0) + cells.ones @ (one - zero) - cells.gaps @ zero

        log_zero, log_one = self.log_prob[0::2], self.log_prob[1::2]
        xp = namespace(log_zero)
        if xp is np and np.isfinite(log_zero).all():
            return summed(log_zero, log_one)
        # Under MLE a zero can be impossible, and ∞ − ∞ has no value, so those cells are counted apart.
        never = xp.isinf(log_zero)
        impossible = summed(never.astype(float), xp.zeros(never.shape)) > 0
        return xp.where(impossible, -np.inf, summed(xp.where(never, 0.0, log_zero), log_one))


class FlagKernel(NamedTuple):
    def at(self, parameters: Parameters) -> FlagLookup:
        return FlagLookup(parameters["log_prob"].T.copy())
