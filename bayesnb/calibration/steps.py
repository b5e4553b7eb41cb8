"""Where a number's effect jumps: the evidence for every cut, from what the smooth curves still get wrong."""

import numpy as np
from scipy import special

from bayesnb.calibration.arrays import Floats


def best_cut(residual: Floats, curvature: Floats, basis: Floats, delta: Floats, variance: float) -> tuple[int, float]:
    """The last cell below the likeliest jump, and the log Bayes factor of a jump anywhere.

    `residual` and `curvature` are (output, cell). `basis` holds the functions that the model already has, and `delta`
    (output, function) their coefficients, in prior standard deviations. What they could mimic of a jump tells nothing.
    """
    weighted = curvature[..., None] * basis
    shared = weighted.cumsum(axis=1)
    mimicry = shared @ np.linalg.inv(basis.T @ weighted + np.eye(basis.shape[1]))
    information = np.maximum(curvature.cumsum(axis=1) - (mimicry * shared).sum(axis=2), 0)
    score = residual.cumsum(axis=1) - (mimicry @ (residual @ basis - delta)[..., None])[..., 0]
    evidence = log_bayes_factor(score, information, variance).sum(axis=0)
    # The last cells are those of the highest value, of gaps and of what was never seen.
    evidence = evidence[:-3]
    return int(evidence.argmax()), float(special.logsumexp(evidence) - np.log(len(evidence)))


def log_bayes_factor(score: Floats, information: Floats, variance: float | Floats) -> Floats:
    """For one more coefficient with this prior variance, from its gradient and curvature at zero."""
    return (score**2 / (information + 1 / variance) - np.log1p(information * variance)) / 2
