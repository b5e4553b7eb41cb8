"""Draws of the weights, by NUTS or from the curvature at their mode, and draws of the tables."""

from typing import NamedTuple, Self

import numpy as np
from scipy import linalg

from bayesnb.backend.arrays import Array, namespace
from bayesnb.calibration.newton import Mode
from bayesnb.calibration.weights import Evidence, WeightPrior
from bayesnb.conjugate.dirichlet import Dirichlet
from bayesnb.conjugate.factor import Factor, Parameters
from bayesnb.inference.fit import Fit
from bayesnb.inference.nuts import Run, Sampler, sample
from bayesnb.inference.target import Plan, Target

# The name that begins the weight model's NumPyro sites.
WEIGHTS = "term"


def spread_of(mode: Mode) -> Array:
    """A square root of the covariance that the curvature implies."""
    return linalg.cholesky(linalg.inv(mode.curvature), lower=True)


def normal_draws(mode: Mode, z: Array) -> Parameters:
    """Weights may fall below zero here: cutting them off would undo how correlated terms offset each other."""
    shift, n_terms = z @ spread_of(mode).T, len(mode.weight)
    return {"weight": mode.weight + shift[:, :n_terms], "bias": mode.bias + shift[:, n_terms:]}


def table_draws(tables: Fit, name: str, count: int, batch: slice) -> Parameters:
    """A batch among `count` draws of a block's parameters.

    The weights were fitted to the logarithms of mean probabilities. A Dirichlet's own draws of a rare cell lie
    far below that, so these are log-normal around it, with the Dirichlet's relative variance.
    """
    factors = list(tables.model.blocks[name].factors.values())
    belief = factors[0].posterior
    if len(factors) > 1 or not isinstance(belief, Dirichlet):
        return {key: values[batch] for key, values in tables.draws(name, count).items()}
    alpha = belief.concentration
    total = belief.tables.spread(belief.tables.sum(alpha))
    sd = np.sqrt(np.log1p((total - alpha) / (alpha * (total + 1))))
    rng = np.random.default_rng([tables.sampler.seed, batch.start, *name.encode()])
    return {"log_prob": np.log(alpha / total) + sd * rng.standard_normal((batch.stop - batch.start, *alpha.shape))}


class Chart(NamedTuple):
    """Coordinates that are nearly standard normal. A softplus keeps the weights positive."""

    centre: Array
    spread: Array
    softness: Array  # (term)

    @classmethod
    def of(cls, mode: Mode) -> Self:
        spread = spread_of(mode)
        # Half a standard deviation bends gently at zero, and leaves a weight far from zero as it is.
        softness = np.linalg.norm(spread[: len(mode.weight)], axis=1) / 2
        return cls(np.concatenate([mode.weight, mode.bias]), spread, softness)

    @property
    def dimension(self) -> int:
        return len(self.centre)

    def from_standard(self, z: Array) -> tuple[Parameters, Array]:
        xp, point = namespace(z, self.centre), self.centre + z @ self.spread.T
        raw, bias = point[..., : len(self.softness)] / self.softness, point[..., len(self.softness) :]
        return {"weight": self.softness * xp.logaddexp(0.0, raw), "bias": bias}, -xp.logaddexp(0.0, -raw).sum(axis=-1)


def target_of(evidence: Evidence, prior: WeightPrior, mode: Mode) -> Target:
    return Target(
        {WEIGHTS: Factor(prior, evidence._replace(terms=evidence.terms.astype(float)))}, {WEIGHTS: Chart.of(mode)}
    )


def sample_weights(evidence: Evidence, prior: WeightPrior, mode: Mode, sampler: Sampler) -> Run:
    target = target_of(evidence, prior, mode)
    return sample(Plan(target, lambda z, _: {WEIGHTS: target.charts[WEIGHTS].from_standard(z)[0]}), sampler)
