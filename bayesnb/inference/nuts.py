"""NumPyro's No-U-Turn sampler, compiled once for each shape of model and run on every core or device."""

import functools
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from tqdm import tqdm

from bayesnb.backend.arrays import Array
from bayesnb.backend.deferred import jax, jnp, numpyro
from bayesnb.backend.device import Device
from bayesnb.backend.kernels import QUICK_TO_COMPILE
from bayesnb.backend.randomness import Randomness
from bayesnb.backend.threads import core_count, in_threads
from bayesnb.conjugate.factor import Name, Parameters
from bayesnb.errors import ConvergenceWarning, warn
from bayesnb.inference.diagnostics import Diagnostics
from bayesnb.inference.target import Plan, Target

_MAX_TREE_DEPTH = 10
# A run expected to take longer than this many seconds announces itself.
_LONG_RUN = 10
# Up to this many coordinates, a model is compiled for longer than it is sampled.
_SMALL_MODEL = 1000
# With more coordinates, all trajectories turn at nearly the same time.
_RESONANT = 100
# Numbers that a gradient reads: from which an accelerator should beat a CPU, and which it takes on all at once.
_WORTH_A_DEVICE, _PARALLEL_WORK = 2**16, 2**22
# A compiled sampler holds some 60 MB, so only so many are kept.
_KEPT_SAMPLERS = 6
# Measured on a CPU core: to compile the sampler, to take one coordinate one step, and to score one number.
_SECONDS_TO_COMPILE, _SECONDS_A_STEP, _SECONDS_A_NUMBER = 2.5, 60e-9, 10e-9


@dataclass(frozen=True)
class Sampler:
    """How many draws to make, and where. None leaves a setting to the kind of model."""

    draws: int = 1000
    chains: int = 4
    warmup: int | None = None
    target_accept: float | None = None
    seed: int = 0
    device: Device = field(default_factory=Device)
    # Least lengths of the packed sites, from an earlier run whose compilation this one should reuse.
    padding: Mapping[Name, int] = field(default_factory=dict)
    # Whether to warn of a run that has not converged. A comparison reports that in its own way.
    warns: bool = True

    def device_for(self, target: Target) -> Device:
        return self.device.for_work(is_large=target.work >= _WORTH_A_DEVICE, needs_jax=True)

    def expected_seconds(self, dimension: int, rows_read: int = 0) -> float:
        """A rough forecast for a CPU. A trajectory's steps grow as the fourth root of the dimension.

        `rows_read` is the numbers that each step reads of rows or groups, where statistics of the classes do not do.
        """
        steps = 2 ** np.ceil(np.log2(2.7 * max(dimension, 1) ** 0.25))
        iterations = self.chains * (self.draws + (self.warmup or (500 if rows_read else 200)))
        each = dimension * _SECONDS_A_STEP + rows_read * _SECONDS_A_NUMBER
        return _SECONDS_TO_COMPILE + float(iterations * steps * each) / min(self.chains, core_count())


class Run(NamedTuple):
    stats: dict[str, Array]  # (chain, draw), under ArviZ's names
    diagnostics: Diagnostics


class _Chain(NamedTuple):
    """All that a chain carries from one segment of its run to the next."""

    z: Array
    step_size: Array
    inverse_mass: Array
    key: Array


class _Shape(NamedTuple):
    """The settings that a compilation depends on."""

    warmup: int
    segment: int
    learn_mass: bool
    vectorised: bool


def sample(plan: Plan, sampler: Sampler) -> tuple[dict[str, Parameters], Run]:
    """Draws by factor, with the chains end to end on the first axis, and the record of their run."""
    target, began = plan.target, time.perf_counter()
    device = sampler.device_for(target)
    randomness, runs = (
        Randomness([sampler.seed, 0], device),
        _runs_a_chain(sampler, target) if device.kind != "cpu" else 1,
    )
    # Conjugate charts are already standard, so warm-up has only a step size to find.
    is_standard = target.is_standard
    warmup = sampler.warmup if sampler.warmup is not None else 200 if is_standard else 500
    segment = 500 if target.dimension <= _SMALL_MODEL else 25
    shape = _Shape(warmup, segment, not is_standard, device.accelerated)
    accept = sampler.target_accept or (0.8 if target.is_conjugate else 0.9)
    with tqdm(
        total=sampler.chains * (runs * warmup + sampler.draws),
        desc=f"NUTS on {target.dimension:,} parameters, {sampler.chains} chains",
        unit="draw",
        delay=0 if sampler.expected_seconds(target.dimension) > _LONG_RUN else _LONG_RUN,
    ) as progress:
        short = replace(sampler, chains=runs * sampler.chains, draws=sampler.draws // runs, device=device)
        trace = _run_chains(target, short, shape, accept, randomness, progress.update)
    trace = {name: values.reshape(sampler.chains, sampler.draws, *values.shape[2:]) for name, values in trace.items()}
    z, seconds = trace.pop("z"), time.perf_counter() - began
    trace["tree_depth"] = np.log2(np.maximum(trace["n_steps"], 1)).astype(int) + 1
    trace["reached_max_treedepth"] = trace["n_steps"] >= 2**_MAX_TREE_DEPTH - 1
    diagnostics = Diagnostics.of(z, trace["diverging"], seconds)
    if sampler.warns and (problems := diagnostics.problems()):
        closed_form = " This model has a closed form: method='exact' needs no sampler." * is_standard
        warn(f"NUTS has not converged: {'; '.join(problems)}.{closed_form}", ConvergenceWarning)
    flat = np.asarray(z, dtype=float).reshape(sampler.chains * sampler.draws, target.dimension)
    return plan.restore(flat, randomness), Run(trace, diagnostics)


def _runs_a_chain(sampler: Sampler, target: Target) -> int:
    """While an accelerator has room, it takes a step of many chains in the time of one.

    So each chain is made of several short runs end to end, each with its own start and warm-up.
    """
    room = _PARALLEL_WORK / (sampler.chains * max(target.work, 1))
    return max(
        runs
        for runs in (1, 2, 4, 8)
        if runs == 1 or (runs <= min(room, sampler.draws / 100) and not sampler.draws % runs)
    )


def _run_chains(
    target: Target,
    sampler: Sampler,
    shape: _Shape,
    accept: float,
    randomness: Randomness,
    report: Callable[[int], Any],
) -> dict[str, Array]:
    device, chains, dimension = sampler.device, sampler.chains, target.dimension
    # Starts more spread out than the posterior keep R-hat meaningful.
    starts = _Chain(
        randomness.generator.uniform(-2, 2, (chains, dimension)).astype(device.precision),
        np.full(chains, max(dimension, 1) ** -0.25, device.precision),
        np.ones((chains, dimension), device.precision),
        randomness.generator.integers(2**32, size=(chains, 2), dtype=np.uint32),
    )
    processors = device.processors()
    # An accelerator takes its chains in step. A CPU core does better with one at a time.
    groups = np.array_split(np.arange(chains), min(chains, len(processors)) if shape.vectorised else chains)
    leaves, structure = jax.tree.flatten(target)
    advance = _compiled(
        shape, structure, tuple(map(np.shape, leaves)), dimension <= _SMALL_MODEL and not device.accelerated
    )
    cancelled = threading.Event()

    def placed(index: int) -> tuple[Target, _Chain]:
        return jax.device_put(
            (target, _Chain(*(part[groups[index]] for part in starts))), processors[index % len(processors)]
        )

    # The allocator keeps a compiler's memory for each thread that it ran in, so it runs in this one.
    with device.scope(processors[0]):
        advance(*placed(0), 0, 0, accept)

    def run(index: int) -> dict[str, Array]:
        members, segments = groups[index], []
        processor = processors[index % len(processors)]
        with device.scope(processor):
            on_device, chain = placed(index)
            chain, _ = jax.block_until_ready(advance(on_device, chain, 0, shape.warmup, accept))
            if target.is_round and dimension > _RESONANT:
                chain = chain._replace(step_size=jax.device_put(_off_resonance(np.asarray(chain.step_size)), processor))
            report(len(members) * shape.warmup)
            for done in range(0, sampler.draws, shape.segment):
                if cancelled.is_set():
                    return {}
                length = min(shape.segment, sampler.draws - done)
                chain, trace = advance(on_device, chain, shape.warmup, length, accept)
                segments.append({name: np.asarray(values)[:, :length] for name, values in trace.items()})
                report(len(members) * length)
        return _join(segments, axis=1)

    try:
        return _join(
            in_threads(run, range(len(groups)), workers=len(groups) if shape.vectorised else None),
            axis=0,
        )
    finally:
        cancelled.set()


def _off_resonance(step_size: Array) -> Array:
    """In a standard normal, NUTS sees a U-turn between a half and a whole orbit.

    If one doubling falls just short of the half, each later one just passes a whole, and the tree grows to its limit.
    Just past the half, it takes the same number of steps as further on, and the draws' spread mixes best.
    """
    steps = 2 ** np.ceil(np.log2(0.93 * np.pi / step_size + 1)) - 1
    return np.clip(step_size, 1.05 * np.pi / steps, 1.1 * np.pi / steps)


def _join(parts: list[dict[str, Array]], axis: int) -> dict[str, Array]:
    return {name: np.concatenate([part[name] for part in parts], axis) for name in parts[0]}


@functools.lru_cache(_KEPT_SAMPLERS)
def _compiled(shape: _Shape, structure: Any, sizes: tuple[Any, ...], is_small: bool) -> Any:
    """Each shape of model has a function of its own, whose compilation goes when the function does."""
    # Imported during the first trace, NumPyro would change JAX's cache key, and the second call would compile again.
    _ = numpyro.infer
    options = QUICK_TO_COMPILE if is_small else None
    return jax.jit(functools.partial(advance_chains, shape=shape), compiler_options=options)


def advance_chains(target: Target, chains: _Chain, first: Array, length: Array, accept: Array, shape: _Shape) -> Any:
    """`length` iterations of each chain, from iteration `first`, and the record of at most one segment of them."""
    advance = functools.partial(_advance, target, first, length, accept, shape)
    if shape.vectorised:
        return jax.vmap(advance)(chains)
    return jax.tree.map(lambda part: part[None], advance(jax.tree.map(lambda part: part[0], chains)))


def _advance(target: Target, first: Array, length: Array, accept: Array, shape: _Shape, chain: _Chain) -> Any:
    # The inner jit has the model traced once, though the sampler calls it in several places.
    potential = jax.jit(target.potential_in_float32 if chain.z.dtype == jnp.float32 else target.potential)
    start, step = numpyro.infer.hmc.hmc(potential)
    state = start(
        chain.z,
        shape.warmup,
        step_size=chain.step_size,
        inverse_mass_matrix=chain.inverse_mass,
        adapt_mass_matrix=shape.learn_mass,
        target_accept_prob=accept,
        trajectory_length=None,
        max_tree_depth=_MAX_TREE_DEPTH,
        # The quickest generator on a CPU whose keys have 64 bits.
        rng_key=jax.random.wrap_key_data(chain.key, impl="philox4x32"),
    )
    state = state._replace(i=state.i + first)

    def record(state: Any) -> dict[str, Array]:
        return {
            "z": state.z,
            "lp": -state.potential_energy,
            "energy": state.energy,
            "diverging": state.diverging,
            "n_steps": state.num_steps,
            "acceptance_rate": state.accept_prob,
            "step_size": state.adapt_state.step_size,
        }

    def iterate(i: Array, carry: Any) -> Any:
        state = step(carry[0])
        return state, jax.tree.map(lambda kept, new: kept.at[i].set(new, mode="clip"), carry[1], record(state))

    empty = jax.tree.map(lambda value: jnp.zeros((shape.segment, *value.shape), value.dtype), record(state))
    state, trace = jax.lax.fori_loop(0, length, iterate, (state, empty))
    adapted = state.adapt_state
    return _Chain(state.z, adapted.step_size, adapted.inverse_mass_matrix, jax.random.key_data(state.rng_key)), trace
