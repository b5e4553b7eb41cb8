"""Whether a variational posterior can be trusted."""

from typing import NamedTuple

import numpy as np

from bayesnb.backend.arrays import Array

MAX_K_HAT, MAX_MISFIT = 0.7, 0.3
# The weights' effective sample size, as a share of their number.
_NEARLY_EQUAL = 0.8


class Approximation(NamedTuple):
    guide: str  # the name of NumPyro's autoguide
    steps: int
    settled: bool
    # The mean squared difference between the slopes of the two log densities, over that of the guide's. For normal
    # distributions it is about the share of the variance that the guide misses.
    misfit: float
    # That of the importance weights, as in Yao and others (2018). NaN where it would say nothing or cost too much.
    k_hat: float
    seconds: float

    @property
    def converged(self) -> bool:
        return not self.problems()

    def problems(self) -> list[str]:
        found = []
        if not self.settled:
            found.append(f"it was still moving after {self.steps:,} steps")
        if self.k_hat > MAX_K_HAT:
            found.append(f"Pareto k̂ is {self.k_hat:.2f}, above {MAX_K_HAT}, so the posterior has heavier tails")
        if not self.misfit <= MAX_MISFIT:
            found.append(f"its misfit is {self.misfit:.2f}, above {MAX_MISFIT}, so the posterior has another shape")
        return found


def pareto_k(log_weight: Array) -> float:
    """The shape of a generalised Pareto distribution that is fitted to the largest weights.

    A shape knows nothing of size, so it is NaN for weights that hardly differ.
    """
    from scipy.stats import genpareto

    weight = np.exp(log_weight - log_weight.max())
    if weight.mean() ** 2 > _NEARLY_EQUAL * (weight**2).mean():
        return np.nan
    length = int(min(len(log_weight) / 5, 3 * np.sqrt(len(log_weight))))
    cutoff, *tail = np.sort(weight)[-length - 1 :]
    excess = np.array(tail) - cutoff
    if not np.isfinite(excess).all():
        return np.inf
    return float(genpareto.fit(excess / excess.mean(), 0.3, floc=0)[0]) if excess.any() else np.nan
