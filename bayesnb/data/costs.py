"""What each mistake costs."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayesnb.backend.arrays import Array
from bayesnb.errors import InputError


def cost_matrix(costs: Any, classes: Sequence[Hashable]) -> Array:
    """The cost (true class, predicted class). A mistake that a mapping does not name costs 1."""
    if isinstance(costs, pd.DataFrame):
        costs = costs.stack()
    if isinstance(costs, pd.Series):
        costs = costs.to_dict()
    try:
        matrix = _from_mapping(costs, classes) if isinstance(costs, Mapping) else np.asarray(costs, dtype=float)
    except InputError:
        raise
    except (TypeError, ValueError):
        raise InputError(f"costs must hold numbers, but is {costs!r}.") from None
    if matrix.shape != (len(classes),) * 2 or not np.isfinite(matrix).all():
        raise InputError(
            f"costs must be a mapping, or a square of finite numbers with a row for each true class and "
            f"a column for each predicted one, in the order {list(classes)}."
        )
    return matrix


def _from_mapping(costs: Mapping[Any, float], classes: Sequence[Hashable]) -> Array:
    place, mistakes = {label: index for index, label in enumerate(classes)}, 1 - np.eye(len(classes))
    matrix = mistakes.copy()
    # Pairs come last, so that they refine what a single label sets.
    for key, cost in sorted(costs.items(), key=lambda item: item[0] not in place):
        if key in place:
            matrix[place[key]] = float(cost) * mistakes[place[key]]
        elif isinstance(key, tuple) and len(key) == 2 and all(label in place for label in key):
            matrix[place[key[0]], place[key[1]]] = cost
        else:
            raise InputError(
                f"costs names {key!r}. Use a true label or a (true, predicted) pair, from {list(classes)}."
            )
    return matrix
