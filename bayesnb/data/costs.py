"""What each action costs under each true class."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayesnb.backend.arrays import Array
from bayesnb.data.labels import require_same_order
from bayesnb.encoding.order import as_objects
from bayesnb.errors import InputError
from bayesnb.limits import check_array_size


class Costs(NamedTuple):
    actions: tuple[Hashable, ...]
    values: Array  # (row, true class, action), with one row if all are alike
    are_labels: bool

    def of_rows(self, rows: Array) -> "Costs":
        return self if len(self.values) == 1 else self._replace(values=self.values[rows])

    def expected(self, proba: Array) -> Array:
        """(row, action)"""
        return proba @ self.values[0] if len(self.values) == 1 else np.einsum("rc,rca->ra", proba, self.values)

    def names(self, classes: np.ndarray) -> np.ndarray:
        """The actions, in the labels' own type if they are the labels."""
        return classes if self.are_labels else as_objects(self.actions)


def read_costs(costs: Any, classes: Sequence[Hashable], index: pd.Index | None) -> Costs:
    """For the rows of this index, or without one for rows that must all be alike."""
    if isinstance(costs, pd.DataFrame):
        costs = costs.stack()
    if isinstance(costs, pd.Series):
        costs = costs.to_dict()
    if isinstance(costs, Mapping):
        return _from_mapping(costs, classes, index)
    values, square = _numbers("costs", costs), (len(classes),) * 2
    if values.shape != square and (index is None or values.shape != (len(index), *square)):
        raise InputError(
            f"costs must be a mapping, or a square of finite numbers with a row for each true class and "
            f"a column for each predicted one, in the order {list(classes)}, or such a square for each row."
        )
    return Costs(tuple(classes), values.reshape(-1, *square), True)


def _from_mapping(costs: Mapping[Any, Any], classes: Sequence[Hashable], index: pd.Index | None) -> Costs:
    """A mistake that is not named costs 1."""
    place = {label: position for position, label in enumerate(classes)}
    for key in costs:
        if key not in place and not (isinstance(key, tuple) and len(key) == 2 and key[0] in place):
            raise InputError(
                f"costs names {key!r}. Use a true label or a (true, predicted) pair, from {list(classes)}. "
                f"A further action needs a pair for each true label, as in ({classes[0]!r}, 'refer')."
            )
    further = list(dict.fromkeys(key[1] for key in costs if key not in place and key[1] not in place))
    for pair in ((label, action) for action in further for label in classes):
        if pair not in costs:
            raise InputError(
                f"costs names {pair[1]!r}, which is none of {list(classes)}. If it is a further action, "
                f"give its cost under every true label: {pair!r} is missing."
            )
    # A choice among the user's own actions, such as to lend or to decline, has no place for the labels.
    is_complete = len(further) > 1 and len(costs) == len(further) * len(classes)
    actions = (*(() if is_complete else classes), *further)
    given = {key: _by_row(f"costs[{key!r}]", cost, index) for key, cost in costs.items()}
    shape = {"rows": max(map(len, given.values()), default=1), "classes": len(classes), "actions": len(actions)}
    check_array_size("The costs", "Pass fewer rows at a time.", **shape)
    mistakes = 1 - np.eye(len(classes), len(actions))
    values = np.tile(mistakes, (shape["rows"], 1, 1))
    # Pairs come last, so that they refine what a single label sets.
    for key, cost in sorted(given.items(), key=lambda item: item[0] not in place):
        if key in place:
            values[:, place[key]] = cost[:, None] * mistakes[place[key]]
        else:
            values[:, place[key[0]], actions.index(key[1])] = cost
    return Costs(actions, values, not further)


def _by_row(name: str, cost: Any, index: pd.Index | None) -> Array:
    values = _numbers(name, cost)
    if values.ndim == 0:
        return values[None]
    if index is None:
        raise InputError(f"{name} differs by row, which a Dask table cannot follow. Use map_partitions, or one number.")
    if values.shape != (len(index),):
        raise InputError(
            f"{name} has the shape {values.shape}. Give one number, or one for each of X's {len(index):,} rows."
        )
    require_same_order(name, cost, index)
    return values


def _numbers(name: str, given: Any) -> Array:
    try:
        values = np.asarray(given, dtype=float)
    except (TypeError, ValueError):
        raise InputError(f"{name} must hold numbers, but is {given!r:.80}.") from None
    if not np.isfinite(values).all():
        first = int(np.argmin(np.isfinite(values)))
        where = f" in row {given.index[first : first + 1].tolist()[0]!r}" if isinstance(given, pd.Series) else ""
        raise InputError(f"{name} holds {values.flat[first]}{where}. Give a finite number.")
    return values
