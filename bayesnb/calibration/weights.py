"""The weight model: log p(y=c | x) = log π[c] + bias[c] + Σ weight[t] · term[t, c] − normaliser."""

from typing import NamedTuple, Self

import numpy as np

from bayesnb.backend.arrays import Array, namespace
from bayesnb.backend.deferred import dist, numpyro
from bayesnb.conjugate.factor import Name, Parameters
from bayesnb.counting import Membership


class Evidence(NamedTuple):
    """Leave-one-out terms of labelled rows, as a likelihood of the weights. The first class scores zero."""

    terms: Array  # (term, class − 1, row)
    labels: Array  # (class − 1, row), one-hot
    copies: Array  # (row)
    log_shares: Array  # (class)

    @classmethod
    def of(cls, membership: Membership) -> Self:
        """Without any terms yet. Single precision halves their memory and their time."""
        labels = (membership.outcome == np.arange(1, membership.n_classes)[:, None]).astype(float)
        # A sample can miss a class altogether.
        counts = np.maximum(membership.counts(), membership.copies.min() / 2)
        return cls(np.zeros((0, *labels.shape), np.float32), labels, membership.copies, np.log(counts))

    def scores(self, parameters: Parameters) -> Array:
        """(class − 1, row)"""
        offset, weight = self.log_shares + parameters["bias"], parameters["weight"].astype(self.terms.dtype)
        total = weight @ self.terms.reshape(len(weight), self.labels.size)
        return total.reshape(self.labels.shape) + (offset[1:] - offset[0])[:, None]

    def log_likelihood(self, parameters: Parameters) -> Array:
        scores = self.scores(parameters)
        return ((self.labels * scores).sum(axis=0) - _log_normaliser(scores)) @ self.copies

    def probabilities(self, parameters: Parameters) -> Array:
        """(class − 1, row)"""
        scores = self.scores(parameters)
        return np.exp(scores - _log_normaliser(scores))

    def residuals(self, prob: Array) -> Array:
        return (self.labels - prob) * self.copies


def _log_normaliser(scores: Array) -> Array:
    xp = namespace(scores)
    peak = scores.max(axis=0, initial=0)
    return peak + xp.log(xp.exp(-peak) + xp.exp(scores - peak).sum(axis=0))


class WeightPrior(NamedTuple):
    """weight ~ HalfNormal(sd) times exp(−cost · weight), which is a truncated normal. bias ~ Normal(0, bias_sd)."""

    cost: Array  # (term)
    sd: Array  # (term)
    bias_sd: Array  # (class)

    def sample(self, name: Name) -> Parameters:
        weight = dist.TruncatedNormal(-self.cost * self.sd**2, self.sd, low=0.0)
        return {
            "weight": numpyro.sample(name("weight"), weight.to_event(1)),
            "bias": numpyro.sample(name("bias"), dist.Normal(0.0, self.bias_sd).to_event(1)),
        }

    def log_kernel(self, parameters: Parameters) -> Array:
        """The log density of each draw, up to a constant."""
        weight, bias = parameters["weight"] / self.sd, parameters["bias"] / self.bias_sd
        return -((weight**2).sum(axis=-1) + (bias**2).sum(axis=-1)) / 2 - parameters["weight"] @ self.cost
