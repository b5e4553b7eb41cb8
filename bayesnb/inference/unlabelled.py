"""Rows without labels, summed over the classes: EM for point estimates, and their marginal likelihood for NUTS."""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from bayesnb.backend.arrays import Array, next_power_of_two, pad_rows
from bayesnb.backend.deferred import jax
from bayesnb.conjugate.factor import Parameters
from bayesnb.errors import ConvergenceWarning, UnavailableError, warn
from bayesnb.families.entries import Entries
from bayesnb.families.source import Membership, Source
from bayesnb.inference.fit import Fit
from bayesnb.inference.methods import infer, require_room_for_draws
from bayesnb.inference.nuts import Sampler, sample
from bayesnb.inference.predictor import normalise
from bayesnb.inference.target import coupled_plan
from bayesnb.model.model import CLASS, Model, by_block
from bayesnb.model.tally import Tally, count
from bayesnb.priors.smoothing import LearnedSmoothing

_MAX_STEPS = 1000
_SETTLED = 1e-6


class Step(NamedTuple):
    """One round of EM."""

    labelled: Model  # of the labelled rows, with the priors that all rounds share
    fit: Fit  # of all rows, the unlabelled ones shared out among the classes
    shares: Array  # (row, class): the unlabelled rows' class probabilities under that fit


def infer_with_unlabelled(method: str, model: Model, sampler: Sampler, rows: Source, weight: Array) -> Fit:
    if method == "exact":
        raise UnavailableError(
            "method='exact' needs a closed form, and unlabelled rows leave none. Use method='nuts' or 'map'."
        )
    for name, factor in model.factors.items():
        if method != "mle" and isinstance(factor.prior, LearnedSmoothing):
            raise UnavailableError(
                f"Learned smoothing, as on {model.describe(name)}, does not combine with unlabelled rows. "
                "Use a number or 'auto' as the concentration, with a 'uniform' or 'pooled' base."
            )
    if method != "nuts":
        last = settle(model, sampler, rows, weight)
        return Fit(last.labelled, sampler, point=last.fit.point, used_unlabelled=True)
    require_room_for_draws(model, sampler)
    last = settle(model, sampler, rows, weight)
    coupling = Marginal.of(last.labelled, rows, weight)
    run = sample(coupled_plan(last.labelled.factors, coupling, last.fit.model.factors), sampler)
    return Fit(last.labelled, sampler, run=run, used_unlabelled=True)


def supervised(model: Model, sampler: Sampler) -> Fit:
    """The fit that EM's rounds make. For NUTS it is the predictive, which exists where a mode may not."""
    has_predictive = all(factor.is_conjugate for factor in model.factors.values())
    if model.rule == "exact" and not has_predictive:
        model = replace(model, rule="map")
    return infer(model.rule, model, sampler)


def settle(model: Model, sampler: Sampler, rows: Source, weight: Array, tolerance: float = _SETTLED) -> Step:
    """Rounds of EM, until no row's class probabilities move by more than the tolerance."""
    previous = np.inf
    for step in itertools.islice(expectation_maximisation(model, sampler, rows, weight), _MAX_STEPS):
        if np.abs(step.shares - previous).max() < tolerance:
            return step
        previous = step.shares
    warn(
        f"EM was still moving after {_MAX_STEPS:,} rounds, so the unlabelled rows say little about the "
        "classes. Lower unlabelled_weight=, or label more rows.",
        ConvergenceWarning,
    )
    return step


def expectation_maximisation(model: Model, sampler: Sampler, rows: Source, weight: Array) -> Iterator[Step]:
    """Rounds of EM, without end."""
    readers = [block.read(rows) for block in model.tally.blocks]

    def expect(fit: Fit) -> Array:
        return normalise(fit, rows.n_rows, fit.log_joint(rows))[0]

    def completed(labelled: Tally, shares: Array) -> Tally:
        weights, blocks = shares * weight[:, None], []
        for block, read in zip(labelled.blocks, readers, strict=True):
            statistics = block.statistics
            for label, class_weight in enumerate(weights.T):
                membership = Membership(np.full(rows.n_rows, label), class_weight, len(labelled.classes))
                statistics = statistics.merge(count(block, read, membership))
            blocks.append(replace(block, statistics=statistics))
        return Tally(labelled.classes, labelled.class_counts + weights.sum(axis=0), tuple(blocks))

    shares = expect(supervised(model, sampler))
    # Priors that moved with the statistics would change the objective from round to round.
    first = completed(model.effective, shares)
    blocks = (
        replace(block, reference=twin.statistics) for block, twin in zip(model.tally.blocks, first.blocks, strict=True)
    )
    labelled = replace(model, tally=replace(model.tally, blocks=tuple(blocks)))
    while True:
        fit = supervised(replace(labelled, tally=completed(labelled.effective, shares)), sampler)
        shares = expect(fit)
        yield Step(labelled, fit, shares)


class Marginal(NamedTuple):
    """Σ weight · log Σ_c π[c] p(x | c), in a form that JAX can take as an argument."""

    likelihoods: dict[str, Any]
    cells: dict[str, Any]
    weight: Array
    fixed_log_shares: Array | None

    @classmethod
    def of(cls, model: Model, rows: Source, weight: Array) -> Self:
        # Rows of no weight let nearby row counts share a compilation.
        step = max(next_power_of_two(rows.n_rows) // 8, 16)
        length = -(-rows.n_rows // step) * step

        def padded(part: Any) -> Any:
            if sparse.issparse(part):
                return Entries.of(part, length)
            return np.pad(part, [(0, length - rows.n_rows), (0, 0)], mode="edge")

        likelihoods, cells = {}, {}
        for name, block in model.blocks.items():
            likelihoods[name] = jax.tree_util.Partial(block.likelihood.func, *block.likelihood.args)
            cells[name] = jax.tree.map(padded, block.read(rows)(slice(0, rows.n_rows)))
        return cls(likelihoods, cells, pad_rows(weight, length), model.fixed_log_shares)

    def log_likelihood(self, by_factor: Mapping[str, Parameters]) -> Array:
        parameters = by_block(by_factor)
        joint = parameters[CLASS]["log_prob"] if self.fixed_log_shares is None else self.fixed_log_shares[None]
        for name, likelihood in self.likelihoods.items():
            joint = joint + likelihood(parameters[name]).total(self.cells[name])
        return (self.weight * jax.nn.logsumexp(joint, axis=1)).sum()
