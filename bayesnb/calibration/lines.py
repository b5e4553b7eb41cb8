"""Terms for correlated numbers: what is left of one once a straight line on the other is taken away."""

from collections.abc import Sequence

import numpy as np

from bayesnb.backend.arrays import ratio
from bayesnb.calibration.derived import CURVES, Blends, Scale
from bayesnb.calibration.terms import Reading, Term
from bayesnb.counting import Membership, moments_of
from bayesnb.encoding.source import Source

_PARTNERS = 2
# With less correlation in the classes a residual is little but the number itself, and with more it is rounding.
_LEAST_CORRELATION, _MOST_CORRELATION = 0.3, 0.9999


def residual_terms(source: Source, membership: Membership, scales: Sequence[Scale]) -> list[Term]:
    """For each number, its residuals on the numbers that follow it most closely within the classes."""
    if len(scales) < 2:
        return []
    x = Blends([((1.0, scale),) for scale in scales]).read(source)(slice(0, source.n_rows))
    deviation = np.nan_to_num(x - moments_of(x, membership).mean[membership.outcome])
    covariance = (deviation.T * membership.copies) @ deviation
    sd = np.sqrt(covariance.diagonal())
    closeness = np.abs(ratio(covariance, np.outer(sd, sd)))
    closeness[closeness > _MOST_CORRELATION] = 0
    terms = []
    for own, scale in enumerate(scales):
        for other in np.argsort(-closeness[own], kind="stable")[:_PARTNERS]:
            if closeness[own, other] > _LEAST_CORRELATION:
                slope = float(covariance[own, other] / covariance[other, other])
                blend = (1.0, scale), (-slope, scales[other])
                terms.append(Term((scale.column, scales[other].column), "residual", Reading(CURVES, blend)))
    return terms
