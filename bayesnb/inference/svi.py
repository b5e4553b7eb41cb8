"""NumPyro's stochastic variational inference, in the coordinates that NUTS uses.

A guide starts as their standard normal. In them a minibatch's gradient would be all noise, so each round first takes
every batch's gradient at the guide's mean, and corrects the batch by its difference from the whole there.
"""

import functools
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from bayesnb.backend.arrays import Array
from bayesnb.backend.deferred import HANDLERS, jax, jnp, numpyro
from bayesnb.backend.kernels import QUICK_TO_COMPILE
from bayesnb.backend.randomness import Randomness
from bayesnb.conjugate.factor import Parameters
from bayesnb.errors import ConvergenceWarning, warn
from bayesnb.inference.approximation import Approximation, pareto_k
from bayesnb.inference.minibatches import Minibatches
from bayesnb.inference.nuts import Sampler
from bayesnb.inference.target import Plan, Target

_PARTICLES = 4
_SMALL_WORK = 2**16
# Each round is longer than the last, and its result is the average over its steps.
_ROUNDS = [int(150 * 1.4**turn) for turn in range(13)]
# It has settled when a round moves the means and standard deviations by less than these shares of the latter.
_TYPICAL_CHANGE, _LARGEST_CHANGE = 0.025, 0.15
# Up to so many coordinates get a full covariance. With more, importance weights degenerate however good the guide.
_FULL_RANK, _LOW_RANK = 100, 16
# Pareto's k̂ takes so many passes over all the rows, if together they read no more numbers than this.
_WEIGHED_DRAWS, _WEIGHED_WORK = 4000, 2e9


def approximate(plan: Plan, sampler: Sampler) -> tuple[dict[str, Parameters], Approximation]:
    """Independent draws by factor, and the verdict on them."""
    target, began, count = plan.target, time.perf_counter(), sampler.chains * sampler.draws
    device = sampler.device_for(target)
    randomness = Randomness([sampler.seed, 0], device)
    if not target.dimension:
        return plan.restore(np.zeros((count, 0)), randomness), Approximation("none", 0, True, 0.0, np.nan, 0.0)
    with device.scope(), HANDLERS:
        batches, guide = jax.device_put(Minibatches.of(target)), _guide_for(target)
        is_small = target.work < _SMALL_WORK and not device.accelerated
        engine = _engine(guide, target.dimension, is_small, device.precision, jax.tree.structure(batches))
        state, last, steps = engine.start._replace(rng_key=randomness.key()), engine.start_at, 0
        for length in _ROUNDS:
            state, now = engine.advance(state, batches, last.mean, length)
            change = np.abs([(now.mean - last.mean) / now.sd, np.log(now.sd / last.sd)])
            settled = bool(np.sqrt((change**2).mean()) < _TYPICAL_CHANGE and change.max() < _LARGEST_CHANGE)
            last, steps = now, steps + length
            if settled:
                break
        z, k_hat = np.asarray(engine.draw(last.params, randomness.key(), count), float), np.nan
        is_weighable = target.dimension <= _FULL_RANK and target.work * _WEIGHED_DRAWS <= _WEIGHED_WORK
        if is_weighable and device.precision == "float64":
            k_hat = pareto_k(np.asarray(engine.log_weights(last.params, randomness.key(), batches)))
    found = Approximation(guide, steps, settled, float(last.misfit), k_hat, time.perf_counter() - began)
    if sampler.warns and (problems := found.problems()):
        instead = "method='exact'" if target.is_standard else "method='nuts'"
        message = f"SVI's intervals may be too narrow or misplaced: {'; '.join(problems)}. Use {instead}."
        warn(message, ConvergenceWarning)
    return plan.restore(z, randomness), found


def _guide_for(target: Target) -> str:
    if target.is_standard:
        return "AutoDiagonalNormal"
    return "AutoMultivariateNormal" if target.dimension <= _FULL_RANK else "AutoLowRankMultivariateNormal"


class _Round(NamedTuple):
    params: Parameters
    mean: Array
    sd: Array
    misfit: Array


class _Engine(NamedTuple):
    """What is compiled for one shape of model."""

    start: Any
    start_at: _Round
    advance: Callable[..., tuple[Any, _Round]]
    draw: Callable[..., Array]
    log_weights: Callable[..., Array]


def _model(dimension: int, potential: Callable[[Array], Array] = lambda z: 0.5 * z @ z) -> None:
    z = numpyro.sample("z", numpyro.distributions.Normal().expand([dimension]).to_event().mask(False))
    with numpyro.handlers.block():
        energy = potential(z)
    numpyro.factor("target", -energy)


def _posterior(guide: Any, params: Parameters) -> Any:
    """As one event, which a diagonal guide's is not."""
    return guide.get_posterior(params).to_event()


class _PathLoss:
    """The negative ELBO, whose gradient has no noise where the guide is exact (Roeder and others, 2017)."""

    def loss(self, key: Any, params: Parameters, model: Any, guide: Any, *args: Any, **options: Any) -> Array:
        z = _posterior(guide, params).sample(key, (_PARTICLES,))
        log_p = jax.vmap(lambda one: numpyro.infer.util.log_density(model, args, options, {"z": one})[0])(z)
        return (_posterior(guide, jax.lax.stop_gradient(params)).log_prob(z) - log_p).mean()


@functools.lru_cache(4)
def _engine(kind: str, dimension: int, is_small: bool, precision: str, structure: object) -> _Engine:
    """The last two arguments only keep engines apart, so that a compilation goes when its engine does."""
    autoguide, model = numpyro.infer.autoguide, functools.partial(_model, dimension)
    options = {"rank": _LOW_RANK} if "LowRank" in kind else {}
    zero = numpyro.infer.init_to_value(values={"z": jnp.zeros(dimension)})
    guide = getattr(autoguide, kind)(model, init_loc_fn=zero, init_scale=0.7, **options)
    optimiser = numpyro.optim.Adam(lambda step: 0.03 * jnp.minimum((step + 1) / 20, (1 + step / 200) ** -0.5))
    svi = numpyro.infer.SVI(model, guide, optimiser, _PathLoss())

    def summary(free: Parameters, misfit: Array) -> _Round:
        posterior = _posterior(guide, params := svi.constrain_fn(free))
        return _Round(params, posterior.mean, jnp.sqrt(posterior.variance), misfit)

    def advance(state: Any, batches: Minibatches, anchor: Array, length: Array) -> tuple[Any, _Round]:
        # The inner jit has the model traced once.
        of_batch = jax.jit(lambda z, index: batches.batch(index).potential(z))
        slopes = jnp.zeros((1, dimension))
        if batches.n_batches > 1:
            slopes = jax.lax.map(functools.partial(jax.grad(of_batch), anchor), jnp.arange(batches.n_batches))

        correction = slopes.mean(axis=0) - slopes

        def potential(key: Any) -> Callable[[Array], Array]:
            index = jax.random.randint(key, (), 0, batches.n_batches)
            return lambda z: of_batch(z, index) + correction[index] @ z

        def step(turn: Array, carry: Any) -> Any:
            state, _ = svi.stable_update(carry[0], potential(jax.random.fold_in(carry[0].rng_key, turn)))
            return state, jax.tree.map(
                lambda total, x: total + x / length, carry[1], optimiser.get_params(state.optim_state)
            )

        nothing = jax.tree.map(jnp.zeros_like, optimiser.get_params(state.optim_state))
        state, average = jax.lax.fori_loop(0, length, step, (state, nothing))
        posterior = _posterior(guide, svi.constrain_fn(average))

        def misfit(key: Any) -> Array:
            z = posterior.sample(key)
            slope, own = jax.grad(potential(key))(z), -jax.grad(posterior.log_prob)(z)
            return jnp.stack([((slope - own) ** 2 * posterior.variance).sum(), (own**2 * posterior.variance).sum()])

        wrong, whole = jax.lax.map(misfit, jax.random.split(state.rng_key, 64)).sum(axis=0)
        return state, summary(average, wrong / whole)

    def draw(params: Parameters, key: Any, count: int) -> Array:
        return _posterior(guide, params).sample(key, (count,))

    def log_weights(params: Parameters, key: Any, batches: Minibatches) -> Array:
        def potential(z: Array) -> Array:
            return jax.lax.map(lambda index: batches.batch(index).potential(z), jnp.arange(batches.n_batches)).mean()

        z = draw(params, key, _WEIGHED_DRAWS)
        return -jax.lax.map(potential, z) - _posterior(guide, params).log_prob(z)

    jit = functools.partial(jax.jit, compiler_options=QUICK_TO_COMPILE if is_small else None)
    start = svi.init(jax.random.key(0))
    start_at = _Round({}, np.zeros(dimension), np.ones(dimension), np.zeros(()))
    return _Engine(start, start_at, jit(advance), jit(draw, static_argnums=2), jit(log_weights))
