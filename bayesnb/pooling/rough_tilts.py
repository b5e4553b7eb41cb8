"""A quick fit of tilted tables by EM, with each tilt's posterior taken as normal."""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from bayesnb.backend.arrays import Array, ClassByCell, log, ratio
from bayesnb.pooling.variation import ROUGH_ROUNDS

if TYPE_CHECKING:
    from bayesnb.pooling.tilts import Tilts

# Newton's step is for each direction alone, but all move at once.
_DAMPING = 0.7


class RoughTilts(NamedTuple):
    prior: "Tilts"
    n: Array  # (group, class, cell)
    concentration: ClassByCell
    shared: ClassByCell
    tilt: Array  # (group, direction)
    sd: Array  # (table)

    @classmethod
    def of(cls, prior: "Tilts", n: Array, smooth: Callable[[ClassByCell], ClassByCell] | None = None) -> Self:
        """`smooth` makes the shared prior anew from the counts as they would be without the tilts."""
        concentration, tables = prior.shared
        start, tilt = tables.normalise(concentration + n.sum(axis=0)), np.zeros((len(n), len(prior.basis)))
        fit = cls(prior, n, concentration, start, tilt, prior.mean_sd[0])
        for _ in range(ROUGH_ROUNDS):
            fit = fit._with_tilts()._with_shared(smooth)
        return fit

    def expected(self) -> Array:
        """The counts that this fit expects."""
        theta, tables = (
            {"log_prob": log(self.shared), "group_sd": np.ones_like(self.prior.mean_sd)},
            self.prior.shared.tables,
        )
        return self.prior.expected(theta, self.tilt) * tables.spread(tables.sum(self.n))

    def information(self, counts: Array) -> Array:
        """What counts (..., class, cell) say of each direction."""
        basis, totals = self.prior.basis, self.prior.shared.tables.sum(counts)[..., self.prior.table]
        return (counts @ basis.T**2 - ratio((counts @ basis.T) ** 2, totals)).clip(0)

    def score(self, expected: Array) -> Array:
        return (self.n - expected).sum(axis=1) @ self.prior.basis.T

    def _with_tilts(self) -> Self:
        table, expected = self.prior.table, self.expected()
        precision = self.information(expected).sum(axis=1) + self.sd[table] ** -2
        tilt = self.tilt + _DAMPING * np.clip(
            (self.score(expected) - self.tilt / self.sd[table] ** 2) / precision, -1, 1
        )
        squares = np.bincount(table, (tilt**2 + 1 / precision).sum(axis=0), len(self.sd)) + self.prior.mean_sd[0] ** 2
        return self._replace(
            tilt=tilt, sd=np.sqrt(squares / (len(tilt) * np.bincount(table, minlength=len(self.sd)) + 1))
        )

    def _with_shared(self, smooth: Callable[[ClassByCell], ClassByCell] | None) -> Self:
        tables, n, expected = self.prior.shared.tables, self.n.sum(axis=0), self.expected().sum(axis=0)
        concentration = self.concentration
        if smooth:
            concentration = smooth(tables.normalise(ratio(n * self.shared, expected)) * tables.spread(tables.sum(n)))
        worth = tables.spread(tables.sum(concentration))
        shared = tables.normalise(self.shared * (concentration + n) / (worth * self.shared + expected))
        return self._replace(concentration=concentration, shared=shared)
