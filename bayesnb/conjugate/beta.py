"""Independent Betas, on the logit scale: what a Dirichlet becomes in stick-breaking coordinates."""

from typing import Any, NamedTuple, Self

from bayesnb.backend.arrays import Array, namespace
from bayesnb.backend.deferred import jax, numpyro
from bayesnb.conjugate.factor import Parameters
from bayesnb.conjugate.gamma import log_gamma_moments


class Trials(NamedTuple):
    """How many rows fell on each stick, and how many went on past it."""

    taken: Array
    passed: Array

    def log_likelihood(self, parameters: Parameters) -> Array:
        logit = parameters["logit"]
        log_share = jax.nn.log_sigmoid(logit)
        return (self.taken * log_share + self.passed * (log_share - logit)).sum()


class Beta(NamedTuple):
    taken: Array
    passed: Array

    @property
    def dimension(self) -> int:
        return self.taken.size

    def update(self, trials: Trials) -> Self:
        return type(self)(self.taken + trials.taken, self.passed + trials.passed)

    def distribution(self) -> Any:
        from bayesnb.conjugate.logit_beta import LogitBeta

        return LogitBeta(self.taken, self.passed)

    def sample(self, name: str) -> Parameters:
        return {"logit": numpyro.sample(f"{name}_logit", self.distribution().to_event())}

    def from_standard(self, z: Array) -> tuple[Parameters, Array]:
        # The logit of a Beta is a difference of two log-Gammas.
        xp = namespace(z)
        (mean1, variance1), (mean0, variance0) = map(log_gamma_moments, self)
        scale = xp.sqrt(variance1 + variance0)
        logit = mean1 - mean0 + scale * z.reshape(*z.shape[:-1], *scale.shape)
        return {"logit": logit}, xp.log(scale).sum()
