"""Leave-one-out in closed form: each training row, scored as a fit without it would score it."""

from collections.abc import Callable

import numpy as np

from bayesnb.backend.arrays import Scores, log, ratio, remainder
from bayesnb.backend.sparse import on_host
from bayesnb.backend.threads import CACHE_CELLS, blocks_within, in_threads
from bayesnb.conjugate.dirichlet import Dirichlet
from bayesnb.counting import Membership
from bayesnb.encoding.source import Reader, Source
from bayesnb.families.base import Likelihood, Removal
from bayesnb.inference.fit import Fit
from bayesnb.model.tally import CLASS


def left_out_joint(fit: Fit, source: Source, membership: Membership) -> Callable[[slice], Scores]:
    """For a slice of the training rows, their log joint.

    A count loses one of its copies, and a row with a sampling weight is held out whole.
    """
    joint, scale = fit.joint, fit.joint.tally.scale
    taken = membership.copies if joint.tally.is_sampled else np.minimum(membership.copies, 1)
    counted, removed = (membership._replace(weight=w * scale[membership.outcome]) for w in (membership.copies, taken))
    from_shares = membership._replace(weight=taken * scale.max())
    parts = [one.left_out(_reader(one, source), Removal(counted, removed), fit.rule) for one in fit.likelihoods]
    width = max((len(one.encoder.terms) for one in fit.likelihoods), default=1) * len(fit.classes)
    # Each part of the rows makes a few passes over all the parameters.
    overhead = 4 * max(map(joint.dimension, joint.likelihoods), default=0)

    def of_part(rows: slice) -> Scores:
        return sum((terms(rows).sum(axis=1) for terms in parts), _log_shares(fit, from_shares.rows(rows)))

    if source.executor.on_device:
        return of_part
    cells = max(CACHE_CELLS // 2, overhead)
    return lambda rows: np.concatenate(in_threads(of_part, blocks_within(rows, width, cells)))


def _reader(likelihood: Likelihood, source: Source) -> Reader:
    read, executor = likelihood.encoder.read(source), source.executor
    # What is left after a subtraction needs double precision.
    if likelihood.leaves_out_on_device and executor.on_device and executor.device.precision == "float64":
        return lambda rows: executor.place(read(rows))
    return lambda rows: on_host(read(rows))


def _log_shares(fit: Fit, removed: Membership) -> Scores:
    taken, prior = np.zeros((removed.n_rows, removed.n_classes)), fit.joint.class_prior
    taken[np.arange(removed.n_rows), removed.outcome] = removed.copies
    counts = remainder(fit.joint.class_counts, taken)
    weights = counts + fit.rule.pseudo_counts(fit.joint.factors[CLASS]) if isinstance(prior, Dirichlet) else prior
    # A refit has never heard of a class whose only row this is.
    weights = np.where((taken > 0) & (counts == 0), 0.0, weights)
    return log(ratio(weights, weights.sum(axis=1, keepdims=True)))
