"""The mode of the weights, and score tests of further terms, from the weight model's slopes and curvature."""

from typing import NamedTuple, Self

import numpy as np
from scipy import linalg, optimize

from bayesnb.backend.arrays import Array
from bayesnb.calibration.weights import Evidence, WeightPrior
from bayesnb.conjugate.factor import Parameters
from bayesnb.errors import ConvergenceWarning, warn

_MAX_STEPS, _MAX_HALVINGS = 100, 30
# Added to the curvature, this share outweighs the rounding of single precision, which could leave it indefinite.
_ROUNDING = 1e-5
# A term with less variance than this says nothing, whatever its slope.
_LEAST_VARIANCE = 1e-3


class Mode(NamedTuple):
    weight: Array
    bias: Array
    # Of the negative log posterior, over the weights and then the biases.
    curvature: Array

    @property
    def parameters(self) -> Parameters:
        return {"weight": self.weight, "bias": self.bias}

    def among(self, terms: Array) -> Self:
        free = np.append(terms, len(self.weight) + np.arange(len(self.bias)))
        return type(self)(self.weight[terms], self.bias, self.curvature[np.ix_(free, free)])


class _Local(NamedTuple):
    """The log likelihood's first two derivatives along some terms."""

    slope: Array  # (term)
    # Products of these rows with each other are the curvature among the terms.
    root: Array  # (term, cell)
    with_bias: Array  # (term, class)

    @classmethod
    def of(cls, evidence: Evidence, terms: Array, prob: Array) -> Self:
        flat = terms.reshape(len(terms), prob.size)
        slope = flat @ evidence.residuals(prob).astype(terms.dtype).ravel()
        first = np.maximum(1 - prob.sum(axis=0), 0)
        if len(prob) == 1:
            spread = np.sqrt(prob[0] * first * evidence.copies).astype(terms.dtype)
            root = flat * spread
            return cls(slope, root, _by_class((root @ spread)[:, None]))
        mass, mean = (
            (prob * evidence.copies).astype(terms.dtype),
            np.einsum("tcr,cr->tr", terms, prob.astype(terms.dtype)),
        )
        with_bias = np.einsum("tcr,cr->tc", terms, mass) - mean @ mass.T
        # The covariance diag(p) − ppᵀ has a square root in closed form.
        root = terms - (mean / (1 + np.sqrt(first)).astype(terms.dtype))[:, None]
        root *= np.sqrt(mass)
        return cls(slope, root.reshape(flat.shape), _by_class(with_bias))


def _by_class(derivatives: Array) -> Array:
    """From (..., class − 1) to (..., class): the likelihood sees each bias only as its difference from the first."""
    derivatives = derivatives.astype(float)
    return np.concatenate([-derivatives.sum(axis=-1, keepdims=True), derivatives], axis=-1)


def z_scores(evidence: Evidence, terms: Array, prob: Array, mode: Mode | None = None) -> Array:
    """How many standard errors each further term's slope lies above zero, allowing for the terms of a mode."""
    new = _Local.of(evidence, terms, prob)
    variance = np.einsum("tc,tc->t", new.root, new.root).astype(float)
    if mode is not None:
        shared = np.hstack([new.root @ _Local.of(evidence, evidence.terms, prob).root.T, new.with_bias])
        variance -= (shared * np.linalg.solve(mode.curvature, shared.T).T).sum(axis=1)
    return new.slope / np.sqrt(np.maximum(variance, 0) + _LEAST_VARIANCE)


def find_mode(evidence: Evidence, prior: WeightPrior, start: Parameters, tolerance: float) -> Mode:
    """Newton's method, each step of which solves its quadratic exactly under weight ≥ 0."""
    n_terms, precision = len(prior.sd), np.append(prior.sd, prior.bias_sd) ** -2

    def split(point: Array) -> Parameters:
        return {"weight": point[:n_terms], "bias": point[n_terms:]}

    def height(point: Array) -> float:
        return float(evidence.log_likelihood(split(point)) + prior.log_kernel(split(point)))

    point = np.concatenate([start["weight"], start["bias"]])
    reached = height(point)
    for _ in range(_MAX_STEPS):
        slope, curvature = _derivatives(evidence, evidence.probabilities(split(point)))
        slope -= precision * point
        slope[:n_terms] -= prior.cost
        curvature = _with_prior(curvature, precision)
        goal = _bounded_peak(curvature, slope + curvature @ point, n_terms)
        if (goal - point) @ (slope - curvature @ (goal - point) / 2) < tolerance:
            return Mode(**split(goal), curvature=curvature)
        for _ in range(_MAX_HALVINGS):
            if (higher := height(goal)) > reached:
                break
            goal = (point + goal) / 2
        else:
            # What is left to gain is lost in rounding.
            return Mode(**split(point), curvature=curvature)
        point, reached = goal, higher
    warn("The search for the weights did not settle. Check the probabilities on held-back rows.", ConvergenceWarning)
    return Mode(**split(point), curvature=curvature)


def _derivatives(evidence: Evidence, prob: Array) -> tuple[Array, Array]:
    """The slope and the negative curvature of the log likelihood, over the weights and then the biases."""
    local, mass = _Local.of(evidence, evidence.terms, prob), prob * evidence.copies
    among_biases = _by_class(_by_class(np.diag(mass.sum(axis=1)) - mass @ prob.T).T)
    curvature = np.block([[local.root @ local.root.T, local.with_bias], [local.with_bias.T, among_biases]])
    return np.concatenate([local.slope, _by_class(evidence.residuals(prob).sum(axis=1))]), curvature


def _with_prior(curvature: Array, precision: Array) -> Array:
    """The posterior's curvature, positive definite whatever rounding did to the likelihood's."""
    prior = np.diag(precision + _ROUNDING * np.abs(curvature.diagonal()))
    try:
        np.linalg.cholesky(curvature + prior)
    except np.linalg.LinAlgError:
        # Rows of huge weight and near certainty cancel by more than that share.
        sizes, directions = np.linalg.eigh(curvature)
        return directions * np.abs(sizes) @ directions.T + prior
    return curvature + prior


def _bounded_peak(curvature: Array, pull: Array, n_bounded: int) -> Array:
    """The x that maximises pull·x − x·curvature·x / 2, with its first `n_bounded` entries at least zero."""
    # With the free entries first, the triangular factor separates the bounded ones from them.
    root = linalg.cholesky(curvature[::-1, ::-1], check_finite=False)
    target = linalg.solve_triangular(root, pull[::-1], trans="T", check_finite=False)
    n_free, bounded = len(pull) - n_bounded, np.zeros(0)
    if n_bounded:
        bounded = optimize.nnls(root[n_free:, n_free:], target[n_free:], maxiter=30 * n_bounded)[0]
    rest = target[:n_free] - root[:n_free, n_free:] @ bounded
    return np.concatenate([linalg.solve_triangular(root[:n_free, :n_free], rest, check_finite=False), bounded])[::-1]
