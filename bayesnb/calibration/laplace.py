"""The normal approximation: a block of δ for each output, all tied to the weights, in each panel."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import lapack

from bayesnb.calibration.arrays import Floats
from bayesnb.calibration.design import Panel
from bayesnb.calibration.prior import Prior

# Gram matrices are summed in single precision, and this much of their diagonal covers the rounding.
_ROUNDING = 1e-5


def _inverse_root(precision: Floats) -> Floats:
    """R with RᵀR = precision⁻¹."""
    if not precision.size:
        return precision
    lower, failed = lapack.dpotrf(precision.T, lower=True, overwrite_a=True)
    if failed:
        raise np.linalg.LinAlgError("The curvature is not positive definite.")
    return lapack.dtrtri(lower, lower=True, overwrite_c=True)[0]


class Block(NamedTuple):
    """log w = weight_rootᵀ z, and δ[output] = root[output]ᵀ z' − tie[output] · log w, about the mode."""

    panel: Panel
    root: Floats  # (output, coefficient, coefficient)
    tie: Floats  # (output, coefficient, term)
    weight_root: Floats  # (term, term)

    @classmethod
    def of(cls, panel: Panel, gram: Floats, weight: Floats, prior: Prior) -> Self:
        precision, weight = 1 / prior.variance[prior.group[panel.coefficients]], weight[panel.terms]
        size, diagonal = len(precision), np.arange(gram.shape[1])
        gram = gram.astype(float)
        gram[:, diagonal, diagonal] *= 1 + _ROUNDING
        gram[:, diagonal[:size], diagonal[:size]] += precision
        root = np.stack([_inverse_root(own[:size, :size].copy()) for own in gram])
        half = root @ (gram[:, :size, size:] * weight)
        schur = gram[:, size:, size:].sum(axis=0) * np.outer(weight, weight) - (half.mT @ half).sum(axis=0)
        weight_root = _inverse_root(schur + prior.weight_precision(panel.terms))
        return cls(panel, root.astype(np.float32), (root.mT @ half).astype(np.float32), weight_root)


def solve(blocks: Sequence[Block], by_delta: Floats, by_weight: Floats) -> tuple[Floats, Floats]:
    """The covariance times a gradient, for δ less its `offset`, which is independent of the weights."""
    delta, log_weight = np.empty_like(by_delta), np.empty_like(by_weight)
    for (_, own, terms), root, _, weight_root in blocks:
        delta[own] = (root.mT @ (root @ by_delta[own].T[..., None].astype(np.float32, order="C")))[..., 0].T
        log_weight[terms] = weight_root.T @ (weight_root @ by_weight[terms])
    return delta, log_weight


def offset(blocks: Sequence[Block], change: Floats) -> Floats:
    """The change of δ that makes up for a relative change of the weights, as far as δ can."""
    return -np.concatenate([(block.tie @ change[block.panel.terms].astype(np.float32)).T for block in blocks])


def through_offset(blocks: Sequence[Block], by_delta: Floats) -> Floats:
    """The transpose of `offset`."""
    pulls = (by_delta[block.panel.coefficients].T[..., None].astype(np.float32, order="C") for block in blocks)
    return -np.concatenate([(block.tie.mT @ pull).sum(axis=0)[:, 0] for block, pull in zip(blocks, pulls, strict=True)])


def determined(blocks: Sequence[Block], prior: Prior) -> Floats:
    """For each coefficient, the share of its prior variance that the data remove, summed over the outputs."""
    n_outputs = len(blocks[0].root)
    own = np.concatenate([np.einsum("kij,kij->j", block.root, block.root) for block in blocks])
    tied = np.concatenate([((block.tie @ block.weight_root.T) ** 2).sum(axis=(0, 2)) for block in blocks])
    variance = prior.variance[prior.group]
    # Adding a number to every class's score changes nothing, so K scores have K − 1 degrees of freedom.
    return np.maximum((1 - own / variance / n_outputs) * max(n_outputs - 1, 1) - tied / variance, 0)


def deviations(blocks: Sequence[Block], count: int, random: np.random.Generator) -> tuple[Floats, Floats]:
    """Draws about the mode, of δ (draw, coefficient, output) and of the log weights (draw, term)."""
    deltas, log_weights = [], []
    for _, root, tie, weight_root in blocks:
        log_weights.append(random.standard_normal((count, len(weight_root))) @ weight_root)
        z = random.standard_normal((*root.shape[:2], count), np.float32)
        deltas.append((root.mT @ z - tie @ log_weights[-1].T.astype(np.float32)).T)
    return np.concatenate(deltas, axis=1), np.concatenate(log_weights, axis=1)
