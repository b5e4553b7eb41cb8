"""The directions in which a group can tilt a table's log probabilities."""

import numpy as np
from scipy.linalg import block_diag, null_space
from scipy.special import ndtri

from bayesnb.backend.arrays import Array, ClassByCell
from bayesnb.conjugate.dirichlet import Dirichlet
from bayesnb.limits import check_array_size

# Of a table with more levels than this, the rarer ones tilt together.
_MOST_LEVELS = 16


def directions(belief: Dirichlet, is_ordered: Array) -> tuple[Array, Array]:
    """A basis (direction, cell), and the table of each direction.

    The prior is alike in all of a table's directions, so they can be turned until the data find them uncorrelated.
    """
    tables, bases = belief.tables, []
    sizes = {"directions": np.minimum(tables.sizes, _MOST_LEVELS).sum(), "levels": len(tables.owner)}
    check_array_size("The groups' tilts", "Pool fewer columns.", classes=len(belief.concentration), **sizes)
    for weight, ordered in zip(np.split(belief.concentration, tables.starts[1:], axis=1), is_ordered, strict=False):
        total = weight.sum(axis=0)
        basis = _along(total) if ordered and len(total) > 3 else _among(total)
        bases.append(np.linalg.eigh(curvature(weight, basis).sum(axis=0) @ basis.T)[1].T @ basis)
    return block_diag(np.zeros((0, 0)), *bases), np.repeat(np.arange(len(bases)), list(map(len, bases)))


def curvature(weight: ClassByCell, basis: Array) -> Array:
    """(class, direction, cell): the basis times the information in one table's counts."""
    mean = weight @ basis.T / weight.sum(axis=1, keepdims=True)
    return weight[:, None] * (basis - mean[..., None])


def _among(total: Array) -> Array:
    """A standard tilt gives the log odds of any two levels a standard deviation of 1."""
    if len(total) < 2:
        return np.zeros((0, len(total)))
    rank = np.argsort(np.argsort(-total, kind="stable")) if len(total) > _MOST_LEVELS else np.arange(len(total))
    lump = np.minimum(rank, _MOST_LEVELS - 1)
    return null_space(np.ones((1, lump.max() + 1))).T[:, lump] / np.sqrt(2)


def _along(total: Array) -> Array:
    """A standard tilt shifts the cells' normal scores by 1, and changes their spread by less."""
    score = ndtri((total.cumsum() - total / 2) / total.sum())
    return np.stack([score, (score**2 - 1) / 4])
