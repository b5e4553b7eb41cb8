"""Leave-one-out in closed form: each training row, scored as a fit without it would score it."""

from collections.abc import Callable

import numpy as np

from bayesnb.backend.arrays import Array, log, ratio, remainder
from bayesnb.backend.threads import blocks_within, in_threads
from bayesnb.families.source import Membership, Source
from bayesnb.model.model import CLASS, Model


def left_out_joint(model: Model, source: Source, membership: Membership) -> Callable[[slice], Array]:
    """For a slice of the training rows, their log joint (row, class).

    A count loses one of its copies, and a row with a sampling weight is held out whole.
    """
    worth, taken = model.tally.worth, membership.copies if model.tally.is_sampled else np.minimum(membership.copies, 1)
    from_shares = membership._replace(weight=taken * worth.max())
    rows_counted = membership._replace(weight=membership.copies * worth[membership.outcome])
    membership = membership._replace(weight=taken * worth[membership.outcome])
    parts = [block.left_out_of_all(block.read(source), membership, rows_counted) for block in model.blocks.values()]
    # Small parts stay in the cache, but each part makes a few passes over all the parameters.
    cells = max([2**16, *(4 * model.dimension(name) for name in model.blocks)])
    width = max((len(block.terms) for block in model.blocks.values()), default=1) * len(model.classes)

    def of_part(rows: slice) -> Array:
        return sum((terms(rows).sum(axis=1) for terms in parts), _log_shares(model, from_shares.rows(rows)))

    return lambda rows: np.concatenate(in_threads(of_part, blocks_within(rows, width, cells)))


def _log_shares(model: Model, membership: Membership) -> Array:
    removed = np.zeros((len(membership.outcome), len(model.classes)))
    removed[np.arange(len(removed)), membership.outcome] = membership.copies
    counts = remainder(model.effective.class_counts, removed)
    if model.fixed_log_shares is None:
        weights = counts + model.factors[CLASS].prior.pseudo_counts(model.rule)
    else:
        weights = np.exp(model.fixed_log_shares)
    # A refit has never heard of a class whose only row this is.
    weights = np.where((removed > 0) & (counts == 0), 0.0, weights)
    return log(ratio(weights, weights.sum(axis=1, keepdims=True)))
