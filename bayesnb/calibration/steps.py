"""Where a number's effect jumps: the evidence for every cut, from what the smooth curves still get wrong."""

import numpy as np
from scipy import special

from bayesnb.backend.arrays import ratio
from bayesnb.calibration.arrays import Floats

# The prior variance of a jump that is worth finding, in the prior's unit, and the odds against one in the first column.
VARIANCE, ODDS = 8.0, 4.0


def best_cut(residual: Floats, curvature: Floats, basis: Floats, unit: float) -> tuple[int, float]:
    """The last cell below the likeliest jump, and the log Bayes factor of a jump anywhere.

    `residual` and `curvature` are (output, cell). `basis` holds the functions that the model already has,
    each times its prior standard deviation. What they could mimic of a jump is no evidence against it.
    """
    # What the bias's prior leaves in the residuals is no sign of a jump.
    residual = residual - curvature * ratio(residual.sum(axis=1), curvature.sum(axis=1))[:, None]
    weighted = curvature[..., None] * basis
    shared = weighted.cumsum(axis=1)
    mimicked = ((shared @ np.linalg.inv(basis.T @ weighted + np.eye(basis.shape[1]))) * shared).sum(axis=2)
    information = np.maximum(curvature.cumsum(axis=1) - mimicked, 0)
    evidence = log_bayes_factor(residual.cumsum(axis=1), information, VARIANCE * unit).sum(axis=0)[:-1]
    return int(evidence.argmax()), float(special.logsumexp(evidence) - np.log(len(evidence)))


def log_bayes_factor(score: Floats, information: Floats, variance: float | Floats) -> Floats:
    """For one more coefficient with this prior variance, from its gradient and curvature at zero."""
    return (score**2 / (information + 1 / variance) - np.log1p(information * variance)) / 2
