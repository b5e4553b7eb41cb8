"""The weight model: log p(y=c | x) = log π[c] + bias[c] + Σ weight[t] · term[t, c] − normaliser."""

from typing import NamedTuple

import numpy as np
from scipy import linalg, optimize

from bayesnb.backend.arrays import Array, namespace
from bayesnb.backend.deferred import dist, numpyro
from bayesnb.conjugate.factor import Parameters
from bayesnb.errors import ConvergenceWarning, warn

_MAX_STEPS, _MAX_HALVINGS = 100, 30
BIAS_SD = 2.0


class Evidence(NamedTuple):
    """Leave-one-out terms of labelled rows, as a likelihood of the weights. The first class scores zero."""

    terms: Array  # (term, class − 1, row)
    labels: Array  # (class − 1, row), one-hot
    copies: Array  # (row)
    log_shares: Array  # (class)

    def scores(self, parameters: Parameters) -> Array:
        """(class − 1, row)"""
        xp = namespace(self.terms, parameters["weight"])
        offset = self.log_shares + parameters["bias"]
        weight = parameters["weight"].astype(self.terms.dtype) if xp is np else parameters["weight"]
        return xp.tensordot(weight, self.terms, 1) + (offset[1:] - offset[0])[:, None]

    def log_likelihood(self, parameters: Parameters) -> Array:
        scores = self.scores(parameters)
        return ((self.labels * scores).sum(axis=0) - _log_normaliser(scores)) @ self.copies

    def probabilities(self, parameters: Parameters) -> Array:
        """(class − 1, row)"""
        scores = self.scores(parameters)
        return np.exp(scores - _log_normaliser(scores))

    def slopes(self, terms: Array, prob: Array) -> Array:
        """The log likelihood's derivative along each of these terms."""
        return np.tensordot(terms, ((self.labels - prob) * self.copies).astype(terms.dtype), 2).astype(float)

    def whitened(self, terms: Array, prob: Array) -> Array:
        """The terms (term, cell) in a form whose products with each other are the curvature."""
        first = np.sqrt(np.maximum(1 - prob.sum(axis=0), 0))
        root = np.sqrt(prob * self.copies)
        if len(prob) == 1:
            return terms[:, 0] * (root * first).astype(terms.dtype)
        # diag(p) − ppᵀ has a square root in closed form.
        centred = terms - np.einsum("tcr,cr->tr", terms, (prob / (1 + first)).astype(terms.dtype))[:, None]
        centred *= root.astype(terms.dtype)
        return centred.reshape(len(terms), prob.size)

    def mixed_curvature(self, terms: Array, prob: Array) -> Array:
        """Between each term and the bias of each class but the first."""
        mass = (prob * self.copies).astype(terms.dtype)
        return np.einsum("tcr,cr->tc", terms, mass) - np.einsum("tcr,cr->tr", terms, prob.astype(terms.dtype)) @ mass.T


def _log_normaliser(scores: Array) -> Array:
    xp = namespace(scores)
    peak = scores.max(axis=0, initial=0)
    return peak + xp.log(xp.exp(-peak) + xp.exp(scores - peak).sum(axis=0))


class WeightPrior(NamedTuple):
    """weight ~ Normal(centre, sd), cut off below zero, and bias ~ Normal(0, bias_sd)."""

    centre: Array  # (term)
    sd: Array  # (term)
    bias_sd: Array  # (class)

    def sample(self, name: str) -> Parameters:
        weight = dist.TruncatedNormal(self.centre, self.sd, low=0.0).to_event(1)
        return {
            "weight": numpyro.sample(f"{name}_weight", weight),
            "bias": numpyro.sample(f"{name}_bias", dist.Normal(0.0, self.bias_sd).to_event(1)),
        }

    def log_kernel(self, parameters: Parameters) -> Array:
        """The log density of each draw, up to a constant."""
        weight, bias = (parameters["weight"] - self.centre) / self.sd, parameters["bias"] / self.bias_sd
        return -((weight**2).sum(axis=-1) + (bias**2).sum(axis=-1)) / 2


class Mode(NamedTuple):
    weight: Array
    bias: Array
    # Of the negative log posterior, over the weights and then the biases.
    curvature: Array

    @property
    def parameters(self) -> Parameters:
        return {"weight": self.weight, "bias": self.bias}


def find_mode(evidence: Evidence, prior: WeightPrior, start: Parameters, tolerance: float = 1e-3) -> Mode:
    """Newton's method, each step of which solves its quadratic exactly under weight ≥ 0."""

    def split(point: Array) -> Parameters:
        return {"weight": point[: len(prior.sd)], "bias": point[len(prior.sd) :]}

    def height(point: Array) -> float:
        return evidence.log_likelihood(split(point)) + prior.log_kernel(split(point))

    point = np.concatenate([start["weight"], start["bias"]])
    reached = height(point)
    for _ in range(_MAX_STEPS):
        slope, curvature = _derivatives(evidence, prior, split(point))
        step = _bounded_peak(curvature, slope + curvature @ point, len(prior.sd)) - point
        promised = slope @ step - step @ curvature @ step / 2
        for _ in range(_MAX_HALVINGS):
            if (trial := height(point + step)) >= reached or promised < tolerance:
                break
            step /= 2
        point, gain, reached = point + step, trial - reached, trial
        if min(promised, gain) < tolerance:
            break
    else:
        warn("The search for the weights did not settle, so the probabilities may be poor.", ConvergenceWarning)
    return Mode(**split(point), curvature=curvature)


def _derivatives(evidence: Evidence, prior: WeightPrior, parameters: Parameters) -> tuple[Array, Array]:
    prob, n_terms = evidence.probabilities(parameters), len(prior.sd)
    whitened, mass = evidence.whitened(evidence.terms, prob), prob * evidence.copies
    # The likelihood sees each bias only as its difference from the first.
    contrast = np.hstack([-np.ones((len(prob), 1)), np.eye(len(prob))])
    mixed = evidence.mixed_curvature(evidence.terms, prob) @ contrast
    among_biases = contrast.T @ (np.diag(mass.sum(axis=1)) - mass @ prob.T) @ contrast
    curvature = np.block([[whitened @ whitened.T, mixed], [mixed.T, among_biases]])
    precision = np.concatenate([prior.sd, prior.bias_sd]) ** -2
    # The margin outweighs the rounding of single precision, which could make the matrix indefinite.
    curvature[np.diag_indices_from(curvature)] = np.abs(curvature.diagonal()) * (1 + 1e-5) + precision
    slope = np.concatenate(
        [evidence.slopes(evidence.terms, prob), (evidence.labels - prob) @ evidence.copies @ contrast]
    )
    slope[:n_terms] -= (parameters["weight"] - prior.centre) * precision[:n_terms]
    slope[n_terms:] -= parameters["bias"] * precision[n_terms:]
    return slope, curvature


def _bounded_peak(curvature: Array, pull: Array, n_bounded: int) -> Array:
    """The x that maximises pull·x − x·curvature·x / 2, with its first `n_bounded` entries at least zero."""
    # With the free entries first, the triangular factor separates the bounded ones from them.
    root = linalg.cholesky(curvature[::-1, ::-1], check_finite=False)
    target = linalg.solve_triangular(root, pull[::-1], trans="T", check_finite=False)
    n_free = len(pull) - n_bounded
    bounded = optimize.nnls(root[n_free:, n_free:], target[n_free:], maxiter=30 * n_bounded)[0] if n_bounded else []
    rest = target[:n_free] - root[:n_free, n_free:] @ bounded
    return np.concatenate([linalg.solve_triangular(root[:n_free, :n_free], rest, check_finite=False), bounded])[::-1]
