"""Draws of the weights, by NUTS or from the curvature at their mode, and draws of the tables."""

from typing import NamedTuple, Self

import numpy as np
from scipy import linalg, optimize

from bayesnb.backend.arrays import Array, namespace
from bayesnb.calibration.newton import Mode
from bayesnb.calibration.weights import Evidence, WeightPrior
from bayesnb.conjugate.dirichlet import Dirichlet
from bayesnb.conjugate.factor import Factor, Name, Parameters
from bayesnb.inference.fit import Fit
from bayesnb.inference.nuts import Run, Sampler, sample
from bayesnb.inference.target import Plan, Target

# The name that begins the weight model's NumPyro sites.
WEIGHTS = Name("term")


def spread_of(mode: Mode) -> Array:
    """A square root of the covariance that the curvature implies."""
    return linalg.cholesky(linalg.inv(mode.curvature), lower=True)


def normal_draws(mode: Mode, z: Array) -> Parameters:
    """Draws from the curvature, each moved to the nearest point at which no weight is negative.

    Nearness is measured by the curvature, so that correlated terms still offset each other.
    """
    spread, n_terms = spread_of(mode), len(mode.weight)
    if n_terms:
        # The root is triangular, so the weights depend on their own coordinates alone.
        whiten = linalg.solve_triangular(spread[:n_terms, :n_terms], np.eye(n_terms), lower=True)
        centre = whiten @ mode.weight
        weight = np.array([optimize.nnls(whiten, centre + own, maxiter=30 * n_terms)[0] for own in z[:, :n_terms]])
        z = np.hstack([weight @ whiten.T - centre, z[:, n_terms:]])
    shift = z @ spread.T
    return {"weight": np.maximum(mode.weight + shift[:, :n_terms], 0), "bias": mode.bias + shift[:, n_terms:]}


def table_draws(tables: Fit, name: str, count: int, batch: slice) -> Parameters:
    """A batch among `count` draws of a block's parameters.

    The weights were fitted to the logarithms of mean probabilities, and a Dirichlet's draws of an empty cell lie
    far below that. So these are the mean probabilities with the rows reweighted: a Bayesian bootstrap.
    """
    (prior, counts), *others = tables.joint.likelihoods[name].factors.values()
    if others or not isinstance(prior, Dirichlet):
        return {key: values[batch] for key, values in tables.draws(name, count).items()}
    rng = np.random.default_rng([tables.sampler.seed, batch.start, *name.encode()])
    reweighted = rng.standard_gamma(counts.n, (batch.stop - batch.start, *counts.n.shape))
    return prior.update(counts._replace(n=reweighted)).mean()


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
    return Target.of(
        {WEIGHTS: Factor(prior, evidence._replace(terms=evidence.terms.astype(float)))}, {WEIGHTS: Chart.of(mode)}
    )


def sample_weights(evidence: Evidence, prior: WeightPrior, mode: Mode, sampler: Sampler) -> tuple[Parameters, Run]:
    target = target_of(evidence, prior, mode)
    draws, run = sample(Plan(target, lambda z, _: {WEIGHTS.stem: target.charts[WEIGHTS].from_standard(z)[0]}), sampler)
    return draws[WEIGHTS.stem], run
