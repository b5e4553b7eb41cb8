"""Which class a result is about, and how sure a share of its rows is."""

from collections.abc import Hashable, Sequence

import numpy as np

from bayesnb.analysis.variables import require_among
from bayesnb.backend.arrays import Array, PerClass
from bayesnb.errors import InputError, listed


def require_odds(classes: Sequence[Hashable]) -> None:
    if len(classes) < 2:
        raise InputError(f"Odds need two classes, but there is only {listed(classes)}. Fit on rows of both.")


def outcome_index(outcome: Hashable, classes: Sequence[Hashable], sizes: PerClass) -> int:
    """By default it is the rarer of two classes, which is nearly always the one that is feared or sought."""
    require_odds(classes)
    if outcome is not None:
        return list(classes).index(require_among("class", outcome, list(classes)))
    if len(classes) > 2:
        raise InputError(f"With more than two classes, name one as outcome=. Choose from {listed(classes)}.")
    return int(sizes[1] <= sizes[0])


def wilson(share: Array, n: Array, z: float) -> tuple[Array, Array]:
    """The ends of Wilson's interval, which holds also for a share of 0 or 1."""
    centre, reach = n * share + z**2 / 2, z * np.sqrt(np.maximum(n * share * (1 - share), 0) + z**2 / 4)
    return np.maximum((centre - reach) / (n + z**2), 0), np.minimum((centre + reach) / (n + z**2), 1)
