"""Coordinates in which the posterior of tilted tables is nearly standard normal, whatever its scales are.

The scales come first. They decide how much the groups' rows say of the shared tables, which come next, and then
how far each tilt can lie from its group's own estimate. All of this only places the sampler.
"""

from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from bayesnb.backend.arrays import Array, ClassByCell, special
from bayesnb.backend.deferred import jnp
from bayesnb.conjugate.factor import Parameters
from bayesnb.conjugate.sticks import Sticks
from bayesnb.pooling.directions import curvature
from bayesnb.pooling.rough_tilts import RoughTilts
from bayesnb.pooling.variation import Effects, Position, scale_at

if TYPE_CHECKING:
    from bayesnb.pooling.tilts import Tilted, Tilts

_LEAST_ANGLE = 1e-9


class TiltChart(NamedTuple):
    prior: "Tilts"
    totals: Array  # (group, class, table)
    rough: ClassByCell  # the shared tables of a rough fit
    estimate: Array  # (group, direction)
    information: Array  # (group, class, direction)
    prior_information: Array  # (direction)
    prior_pull: Array  # (direction)
    # (direction, class, cell): finds the offset that all classes have in common, from their log probabilities.
    projection: Array

    @classmethod
    def of(cls, tilted: "Tilted") -> Self:
        prior, n, totals = tilted
        (alpha, tables), basis, table = prior.shared, prior.basis, prior.table
        fit = RoughTilts.of(prior, n)
        rough, worth, by_class = (
            fit.shared,
            tables.spread(tables.sum(alpha)),
            fit.information(expected := fit.expected()),
        )
        estimate = fit.tilt + fit.score(expected) / (by_class.sum(axis=1) + 1e-6)
        weight, projection = rough * (worth + tables.spread(totals.sum(axis=0))), np.zeros((len(basis), *rough.shape))
        for index in np.unique(table):
            own, cells = table == index, tables.cells(index)
            bent = curvature(weight[:, cells], basis[own, cells])
            projection[own, :, cells] = np.linalg.solve(bent.sum(axis=0) @ basis[own, cells].T, bent).swapaxes(0, 1)
        pull = (alpha - worth * rough).sum(axis=0) @ basis.T
        return cls(
            prior, totals, rough, estimate, by_class, fit.information(worth * rough).sum(axis=0), pull, projection
        )

    @property
    def dimension(self) -> int:
        return self.prior.dimension

    def _scales(self, z: Array) -> tuple[Parameters, Array]:
        """The data often tell how far the groups differ in all, but not by which scale. So these are polar."""
        mean = self.prior.mean_sd
        radius, log_jacobian = scale_at(z[: mean.size], mean)
        if self.prior.mean_class_sd is None:
            return {"group_sd": radius}, log_jacobian
        z = z[mean.size :].reshape(mean.shape)
        own, by_class = (jnp.sin(np.pi / 2 * special(z).ndtr(side * z) + _LEAST_ANGLE) for side in (1, -1))
        sites = {"group_sd": radius * own, "class_sd": radius * by_class}
        return sites, log_jacobian + (jnp.log(radius) - z**2 / 2).sum()

    def at(self, z: Array) -> Position:
        prior, (alpha, tables) = self.prior, self.prior.shared
        sites, log_jacobian = self._scales(z[: (used := len(prior.scales) * prior.mean_sd.size)])
        z = z[used:]

        # Rows of one group and class share their departure from the tilted table, and so count for less.
        kept = jnp.ones_like(self.totals)
        if "class_sd" in sites:
            kept = (prior.worth(sites) + 1) / (prior.worth(sites) + jnp.maximum(self.totals, 1))
        rows = tables.sum(alpha) + (kept * self.totals).sum(axis=0)
        sticks = Sticks(*(share * rows[:, tables.owner[tables.sticks]] + 1e-9 for share in tables.split(self.rough)))
        narrow, of_shared = sticks.from_standard(z[: prior.shared.dimension])
        log_prob = tables.break_sticks(narrow["logit"])

        effects = Effects(self.estimate, (self.information * kept[..., prior.table]).sum(axis=1))
        sd, common = sites["group_sd"][0, prior.table], jnp.tensordot(self.projection, log_prob - jnp.log(self.rough))
        offset, of_offset = effects.widened(common, sd, self.prior_information, self.prior_pull)
        log_prob += (offset - common) @ prior.basis
        sites["log_prob"] = log_prob - jnp.log(tables.spread(tables.sum(jnp.exp(log_prob))))

        mean, variance = effects.less(offset).standardised(sd)
        sites["group_z"] = mean + jnp.sqrt(variance) * z[prior.shared.dimension :].reshape(mean.shape)
        log_jacobian += of_offset + 0.5 * jnp.log(variance).sum()
        # A stick's logit and a difference of log probabilities have the same volume, which Π θ turns into θ's own.
        return Position(sites, log_jacobian - sites["log_prob"].sum(), of_shared + sites["log_prob"].sum())
