"""How likely each column is to matter at all, when the table says how many of its columns are idle."""

import numpy as np
from scipy import special

from bayesnb.calibration import bases
from bayesnb.calibration.arrays import Floats
from bayesnb.calibration.axes import Axis
from bayesnb.calibration.steps import log_bayes_factor

# The sizes that an effect may have, as multiples of its sampling variance. The first is an idle column.
SIZES = np.array([1e-9, 3, 10, 30, 100, 300, 1e3, 1e4])
# Columns imagined at each size but the first, so that a few real ones cannot make the table look idle.
IMAGINED = 1.0
# A column is trusted by its probability of being real if so many are idle, and so many to each real one.
CROWD, ODDS = 50.0, 3.0
_EM_STEPS, _WAVES = 100, 3


def relevance(alone: Floats, evidence: Floats) -> Floats:
    """How far to trust each column, from log Bayes factors (column, size): its own, and all that is known of it."""
    if not alone.size:
        return np.ones(0)
    # Among many idle columns the luckiest looks real, so the more there are, the more a doubt counts.
    # They are counted by `alone`, since a fit leaves nothing in the residuals of the weak columns that it used.
    idle = len(alone) - _chance(alone).sum()
    power = min(idle / CROWD, (idle / (len(alone) - idle + IMAGINED) / ODDS) ** 2)
    # Effects of the least size show in a crowd, but a single one cannot be told from a lucky idle column.
    is_clear = np.arange(len(SIZES)) != 1
    return (_chance(evidence[:, is_clear]) ** power).clip(1e-12)


def _chance(evidence: Floats) -> Floats:
    """Each column's posterior probability of not being idle."""
    likelihood, shares = special.softmax(evidence, axis=1), np.ones(evidence.shape[1])
    for _ in range(_EM_STEPS):
        membership = likelihood * shares / (likelihood @ shares)[:, None]
        shares = membership.sum(axis=0) + IMAGINED * (np.arange(len(shares)) > 0) + 1e-12
    return membership[:, 1:].sum(axis=1)


def evidence_alone(axis: Axis, counts: Floats) -> Floats:
    """From a column's counts (class, cell), against the base rate."""
    shares, total = counts.sum(axis=1, keepdims=True) / counts.sum(), counts.sum(axis=0)
    return evidence_beside(axis, counts - shares * total, shares * (1 - shares) * total)


def evidence_beside(axis: Axis, residual: Floats, curvature: Floats) -> Floats:
    """The log Bayes factor of each size, from a model's residuals and curvature (output, cell)."""
    basis = bases.factor_basis(axis, _WAVES)
    total = curvature.sum(axis=1, keepdims=True) + 1e-12
    each = log_bayes_factor(
        (residual @ basis / np.sqrt(total))[..., None], (curvature @ basis**2 / total)[..., None], SIZES
    )
    return each.sum(axis=1).mean(axis=0) * max(len(residual) - 1, 1)
