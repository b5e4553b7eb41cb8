"""NUTS on the calibrated model, in coordinates that the Laplace approximation makes nearly standard normal."""

from dataclasses import replace
from typing import Any, NamedTuple, Self

from bayesnb.backend.arrays import Array, namespace
from bayesnb.backend.deferred import jax, numpyro
from bayesnb.backend.streams import Stream
from bayesnb.calibration.arrays import Rows
from bayesnb.calibration.model import model, prior_arguments, row_arguments
from bayesnb.calibration.posterior import Posterior
from bayesnb.calibration.prior import OWN_SD
from bayesnb.conjugate.factor import Factor, Name, Parameters
from bayesnb.inference.nuts import Run, Sampler, sample
from bayesnb.inference.target import Plan, Target
from bayesnb.limits import check_array_size
from bayesnb.model.generative import Model

_NAME = Name("calibrated")
_ACCEPT = 0.99


class Chart(NamedTuple):
    """From standard coordinates to the model's sites. It changes how quickly NUTS mixes, and not its target."""

    delta: Array
    log_weight: Array
    blocks: tuple[tuple[Array, Array, Array], ...]
    centre: Array
    pooled: Array  # (term, kind): the shared weights' mean, given the others
    shared_sd: Array

    @classmethod
    def of(cls, posterior: Posterior, kind: Array) -> Self:
        state = posterior.state
        pooling, blocks = state.prior.pooling(), tuple(block[1:] for block in state.blocks)
        return cls(*posterior.mean, blocks, state.prior.centre, kind * pooling, OWN_SD * pooling**0.5)

    @property
    def dimension(self) -> int:
        return self.delta.size + len(self.log_weight) + len(self.shared_sd)

    def from_standard(self, z: Array) -> tuple[Parameters, Array]:
        xp, deltas, changes = namespace(z, self.delta), [], []
        for root, tie, weight_root in self.blocks:
            outputs, size, n_terms = tie.shape
            by_weight, by_delta, z = xp.split(z, [n_terms, n_terms + outputs * size], axis=-1)
            changes.append(by_weight @ weight_root)
            own = (by_delta.reshape(*z.shape[:-1], outputs, 1, size) @ root)[..., 0, :].mT
            # δ makes up for a change of the weights themselves, not of their logarithms.
            deltas.append(own - xp.einsum("kct,...t->...ck", tie, xp.expm1(changes[-1])))
        log_weight = self.log_weight + xp.concatenate(changes, axis=-1)
        sites = {
            "shared": (log_weight - self.centre) @ self.pooled + self.shared_sd * z,
            "weight": xp.exp(log_weight),
            "delta": self.delta + xp.concatenate(deltas, axis=-2),
        }
        return sites, log_weight.sum(axis=-1)


def sample_posterior(stream: Stream[Rows], posterior: Posterior, sampler: Sampler) -> tuple[Posterior, Run]:
    """The same posterior by its draws. The scales of δ stay as they were learned."""
    design, state = posterior.design, posterior.state
    count, remedy = sampler.chains * sampler.draws, "Lower draws=, or use method='map', which has intervals too."
    check_array_size("The draws", remedy, draws=count, parameters=state.delta.size)
    prior = prior_arguments(design, state.prior)
    chart = Chart.of(posterior, prior["kind"])
    factor = Factor(prior, row_arguments(stream, design))
    target = Target(jax.tree_util.Partial(_density), {_NAME: factor}, {_NAME: chart})
    # Where classes nearly separate the posterior has walls, which only short steps follow.
    sampler = replace(sampler, target_accept=sampler.target_accept or _ACCEPT)
    draws, run = sample(Plan(target, lambda z, _: {_NAME.stem: chart.from_standard(z)[0]}), sampler)
    sites = draws[_NAME.stem]
    return replace(posterior, sampled={name: sites[name] for name in ("weight", "delta")}), run


def _density(holder: Model, **_: Any) -> None:
    arguments: Any = holder.factors[_NAME]
    with numpyro.handlers.scope(prefix=_NAME.stem, divider="_"):
        model(**arguments.prior, **arguments.statistics)
