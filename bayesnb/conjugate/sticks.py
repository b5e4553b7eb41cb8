"""Independent Betas, on the logit scale: what a Dirichlet becomes in stick-breaking coordinates."""

from typing import NamedTuple, Self

from bayesnb.backend.arrays import Array, namespace
from bayesnb.backend.deferred import dist, jax, numpyro
from bayesnb.conjugate.factor import Name, Parameters
from bayesnb.conjugate.gamma import log_gamma_moments

_BEND = 1.6


class Trials(NamedTuple):
    """How many rows fell on each stick, and how many went on past it."""

    taken: Array
    passed: Array

    def log_likelihood(self, parameters: Parameters) -> Array:
        logit = parameters["logit"]
        log_share = jax.nn.log_sigmoid(logit)
        return (self.taken * log_share + self.passed * (log_share - logit)).sum()


class Sticks(NamedTuple):
    taken: Array
    passed: Array

    @property
    def batch_shape(self) -> tuple[int, ...]:
        return self.taken.shape

    @property
    def dimension(self) -> int:
        return self.taken.size

    def update(self, trials: Trials) -> Self:
        return type(self)(self.taken + trials.taken, self.passed + trials.passed)

    def distribution(self) -> "dist.Distribution":
        from bayesnb.conjugate.logit_beta import LogitBeta

        return LogitBeta(self.taken, self.passed)

    def sample(self, name: Name) -> Parameters:
        return {"logit": numpyro.sample(name("logit"), self.distribution().to_event())}

    def moments(self) -> tuple[Array, Array]:
        """Roughly the mean and standard deviation of each logit, which is a difference of two log-Gammas."""
        (mean1, variance1), (mean0, variance0) = map(log_gamma_moments, self)
        return mean1 - mean0, (variance1 + variance0) ** 0.5

    def from_standard(self, z: Array) -> tuple[Parameters, Array]:
        """Below a concentration of 1 a logit has a wall on one side and a long tail on the other, as softplus has."""
        xp, z = namespace(z), z.reshape(*z.shape[:-1], *self.taken.shape)
        cores = [1 / (concentration + 0.5) for concentration in self]
        left, right = (log_gamma_moments(one)[1] ** 0.5 - core**0.5 for one, core in zip(self, cores, strict=True))
        scale, rise = (cores[0] + cores[1]) ** 0.5, xp.logaddexp(0.0, _BEND * z)
        # The softplus of a standard normal has a mean and a standard deviation of about 1.
        logit = self.moments()[0] + scale * z + right * (rise - 1) - left * (rise - _BEND * z - 1)
        slope = scale + _BEND * (right + (left - right) * xp.exp(-rise))
        return {"logit": logit}, xp.log(slope).sum(axis=tuple(range(-self.taken.ndim, 0)))
