"""Rows without labels, summed over the classes: EM for point estimates, and their marginal likelihood for NUTS."""

import itertools
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from bayesnb.backend.arrays import PerRow, Scores, namespace, next_power_of_two, pad_rows
from bayesnb.backend.sparse import Entries
from bayesnb.conjugate.dirichlet import Dirichlet
from bayesnb.conjugate.factor import Name
from bayesnb.counting import Membership, SoftMembership
from bayesnb.encoding.base import Encoder
from bayesnb.encoding.source import Cells, Source
from bayesnb.errors import ConvergenceWarning, UnavailableError, warn
from bayesnb.families.base import Family, Likelihood
from bayesnb.families.part import Part
from bayesnb.inference.fit import Fit
from bayesnb.inference.methods import DRAWING, METHODS, by_drawing, check_size_of_draws, infer
from bayesnb.inference.nuts import Sampler
from bayesnb.inference.predictor import normalise
from bayesnb.inference.target import coupled_plan
from bayesnb.model.assumptions import Assumptions
from bayesnb.model.generative import Theta, Unlabelled
from bayesnb.model.joint import Joint, by_block
from bayesnb.model.tally import Encoded, Tally, count
from bayesnb.priors.smoothing import LearnedSmoothing
from bayesnb.scoring.base import Kernel

_MAX_STEPS = 1000
_SETTLED = 1e-6


class PartlyLabelled(NamedTuple):
    """The encoders know the levels, words and bin edges of both kinds of row."""

    encoders: Sequence[tuple[Family, Encoder]]
    classes: Sequence[Hashable]
    assumptions: Assumptions
    labelled: Source
    membership: Membership
    unlabelled: Source
    weight: PerRow  # of the unlabelled rows

    def encoded(self, source: Source) -> list[Encoded]:
        return [Encoded(family, encoder, encoder.read(source), source.executor) for family, encoder in self.encoders]

    def of_labelled(self, method: str) -> Joint:
        return Joint.of(
            Tally.of(self.encoded(self.labelled), self.classes, self.membership), self.assumptions, METHODS[method]
        )


class Step(NamedTuple):
    """One round of EM."""

    labelled: Joint  # of the labelled rows, with the priors that all rounds share
    fit: Fit  # of all rows, the unlabelled ones shared out among the classes
    shares: Scores  # the unlabelled rows' class probabilities under that fit


def infer_with_unlabelled(method: str, rows: PartlyLabelled, sampler: Sampler) -> Fit:
    joint = rows.of_labelled(method)
    if method == "exact":
        raise UnavailableError(
            "method='exact' needs a closed form, and unlabelled rows leave none. Use method='nuts', 'svi' or 'map'."
        )
    for name, factor in joint.factors.items():
        if method != "mle" and isinstance(factor.prior, LearnedSmoothing):
            raise UnavailableError(
                f"Learned smoothing, as on {joint.describe(name)}, does not combine with unlabelled rows. "
                "Use a number or 'auto' as the concentration, with a 'uniform' or 'pooled' base."
            )
    if method not in DRAWING:
        last = settle(method, rows, sampler)
        return replace(last.fit, joint=last.labelled, used_unlabelled=True)
    check_size_of_draws(joint, sampler)
    last = settle(method, rows, sampler)
    unlabelled = _for_nuts(last.labelled, rows.unlabelled, rows.weight)
    return by_drawing(method, last.labelled, sampler, coupled_plan(last.labelled, unlabelled, last.fit.joint.factors))


def supervised(method: str, joint: Joint, sampler: Sampler) -> Fit:
    """The fit that EM's rounds make. For a posterior it is the predictive, which exists where a mode may not."""
    if method not in ("exact", *DRAWING):
        return infer(method, joint, sampler)
    if all(factor.is_conjugate for factor in joint.factors.values()):
        return infer("exact", joint, sampler)
    raised = {name: replace(one, prior=_one_more(one.prior)) for name, one in joint.likelihoods.items()}
    return replace(infer("map", replace(joint, likelihoods=raised), sampler), joint=joint)


def _one_more(prior: Any) -> Any:
    """With one more in each cell, a table's mode is its predictive."""
    if isinstance(prior, Dirichlet):
        return prior._replace(concentration=prior.concentration + 1)
    return type(prior)(*map(_one_more, prior)) if hasattr(prior, "_fields") else prior


def settle(method: str, rows: PartlyLabelled, sampler: Sampler, tolerance: float = _SETTLED) -> Step:
    """Rounds of EM, until no row's class probabilities move by more than the tolerance."""
    previous: Scores | float = np.inf
    for step in itertools.islice(expectation_maximisation(method, rows, sampler), _MAX_STEPS):
        with rows.unlabelled.executor.scope():
            change = float(abs(step.shares - previous).max())
        if change < tolerance:
            return step
        previous = step.shares
    warn(
        f"EM was still moving after {_MAX_STEPS:,} rounds, so the unlabelled rows say little about the "
        "classes. Lower unlabelled_weight=, or label more rows.",
        ConvergenceWarning,
    )
    return step


def expectation_maximisation(method: str, rows: PartlyLabelled, sampler: Sampler) -> Iterator[Step]:
    """Rounds of EM, without end."""

    def expect(fit: Fit) -> Scores:
        return normalise(fit, rows.unlabelled, fit.log_joint(rows.unlabelled))[0]

    first = rows.of_labelled(method)
    shares = expect(supervised(method, first, sampler))
    labelled = _with_priors_of_all(first, rows, SoftMembership(shares, rows.weight), method)
    columns = {name: _encoded(one, rows.unlabelled) for name, one in labelled.likelihoods.items()}
    while True:
        membership = SoftMembership(shares, rows.weight)
        likelihoods = {
            name: replace(one, statistics=one.statistics.merge(count(one.count, columns[name], membership)))
            for name, one in labelled.likelihoods.items()
        }
        completed = replace(labelled, likelihoods=likelihoods, class_counts=labelled.class_counts + membership.counts())
        fit = supervised(method, completed, sampler)
        shares = expect(fit)
        yield Step(labelled, fit, shares)


def _encoded(likelihood: Likelihood, source: Source) -> Encoded:
    return Encoded(likelihood.family, likelihood.encoder, likelihood.encoder.read(source), source.executor)


def _with_priors_of_all(joint: Joint, rows: PartlyLabelled, shared_out: SoftMembership, method: str) -> Joint:
    """The first round settles the priors, which would otherwise change the objective from round to round."""
    counts, blocks = shared_out.counts(), tuple(one.counted(shared_out) for one in rows.encoded(rows.unlabelled))
    completed = joint.tally.effective().merge(Tally(joint.classes, counts, blocks, counts))
    membership = rows.membership.effective()
    likelihoods = {
        name: replace(
            one,
            statistics=count(one.count, _encoded(one, rows.labelled), membership),
            context=joint.likelihoods[name].context,
        )
        for name, one in Joint.of(completed, joint.assumptions, METHODS[method]).likelihoods.items()
    }
    return replace(joint, likelihoods=likelihoods)


class _Blocks(NamedTuple):
    """Rows as each block's kernel scores them, in a form that JAX can take as an argument."""

    kernels: dict[str, Kernel]
    cells: dict[str, Cells]

    def log_prob(self, parts: Mapping[Name, Part], theta: Theta) -> Scores:
        parameters = by_block({name.stem: own for name, own in theta.items()})
        totals = (kernel.at(parameters[name]).total(self.cells[name]) for name, kernel in self.kernels.items())
        return sum(totals, np.zeros(()))


def _for_nuts(joint: Joint, rows: Source, weight: PerRow) -> Unlabelled:
    # Rows of no weight let nearby row counts share a compilation.
    step = max(next_power_of_two(rows.n_rows) // 8, 16)
    length = -(-rows.n_rows // step) * step

    def padded(part: Cells) -> Cells:
        if sparse.issparse(part) or isinstance(part, Entries):
            return (Entries.of(part) if sparse.issparse(part) else part).with_rows(length)
        if isinstance(part, tuple):
            return type(part)(*map(padded, part))
        return namespace(part).pad(part, [(0, length - rows.n_rows), (0, 0)], mode="edge")

    kernels = {name: one.kernel for name, one in joint.likelihoods.items()}
    with rows.executor.scope():
        cells = {name: padded(one.encoder.read(rows)(slice(0, rows.n_rows))) for name, one in joint.likelihoods.items()}
    return Unlabelled(_Blocks(kernels, cells), pad_rows(weight, length))
