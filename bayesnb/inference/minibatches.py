"""The rows that a target reads, dealt out into batches of one shape."""

from typing import Any, NamedTuple, Self

import numpy as np

from bayesnb.backend.arrays import Array, PerRow
from bayesnb.backend.deferred import jax
from bayesnb.backend.sparse import Entries
from bayesnb.conjugate.factor import Name
from bayesnb.families.custom import RowLikelihood, Rows
from bayesnb.inference.target import Target

_BATCH_ROWS = 2048
_UNLABELLED = Name("")


class Minibatches(NamedTuple):
    """The mean of the batches' potentials is the whole target's."""

    # It lacks the rows that were dealt out.
    rest: Target
    # By factor: its cells and weights, with the batches on a new first axis.
    dealt: dict[Name, tuple[Any, Array]]

    @classmethod
    def of(cls, target: Target) -> Self:
        many = {name: rows for name, rows in _rows_of(target).items() if len(rows[1]) > 2 * _BATCH_ROWS}
        count = -(-max((len(weight) for _, weight in many.values()), default=0) // _BATCH_ROWS)
        dealt = {name: _dealt(cells, weight, count) for name, (cells, weight) in many.items()}
        return cls(_with_rows(target, dict.fromkeys(many, ((None, None), None))), dealt)

    @property
    def n_batches(self) -> int:
        return next((len(weight) for _, weight in self.dealt.values()), 1)

    def batch(self, index: Array) -> Target:
        return _with_rows(self.rest, jax.tree.map(lambda part: part[index], self.dealt))


def _rows_of(target: Target) -> dict[Name, tuple[Any, PerRow]]:
    own = {name: one.rows for name, (_, one) in target.factors.items() if isinstance(one, RowLikelihood)}
    found: dict[Name, tuple[Any, PerRow]] = {name: ((x, outcome), weight) for name, (x, outcome, weight) in own.items()}
    if target.unlabelled is not None:
        found[_UNLABELLED] = target.unlabelled.columns.cells, target.unlabelled.weight  # type: ignore[attr-defined]
    return found


def _with_rows(target: Any, rows: dict[Name, Any]) -> Target:
    for name, (cells, weight) in rows.items():
        if name == _UNLABELLED:
            columns = target.unlabelled.columns._replace(cells=cells)
            target = target._replace(unlabelled=target.unlabelled._replace(columns=columns, weight=weight))
        else:
            factor = target.factors[name]
            statistics = factor.statistics._replace(rows=Rows(*cells, weight))  # type: ignore[call-arg]
            target = target._replace(factors=target.factors | {name: factor._replace(statistics=statistics)})
    return target


def _dealt(cells: Any, weight: PerRow, count: int) -> tuple[Any, Array]:
    """Shuffled, so that the batches are alike however the table is sorted. Places to spare have no weight."""
    length = -(-len(weight) // count)
    order = np.random.default_rng(0).permutation(count * length).reshape(count, length)

    def deal(part: Any) -> Any:
        return _dealt_entries(part, order) if isinstance(part, Entries) else part[order % len(weight)]

    dealt = jax.tree.map(deal, cells, is_leaf=lambda part: isinstance(part, Entries))
    return dealt, count * deal(weight) * (order < len(weight))


def _dealt_entries(entries: Entries, order: Array) -> Entries:
    data, row, indices = (np.asarray(part)[np.asarray(entries.data) != 0] for part in entries[:3])
    batch, row = np.divmod(np.argsort(order, axis=None)[row], order.shape[1])
    by_batch, sizes = np.argsort(batch, kind="stable"), np.bincount(batch, minlength=len(order))
    is_filled = np.arange(sizes.max()) < sizes[:, None]

    def dealt(part: Array) -> Array:
        result = np.zeros(is_filled.shape, part.dtype)
        result[is_filled] = part[by_batch]
        return result

    return Entries(dealt(data), dealt(row), dealt(indices), np.zeros((*order.shape, entries.shape[1], 0)))
