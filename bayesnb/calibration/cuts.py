"""Where to cut a number so that the classes differ most on the two sides."""

import numpy as np
from scipy.special import gammaln

from bayesnb.backend.arrays import Array

_MOST_CUTS, _MOST_PLACES = 15, 512


def _log_evidence(counts: Array) -> Array:
    """Of the labels (class, ...) in a bin, under Jeffreys's prior on their shares."""
    half = len(counts) / 2
    return gammaln(counts + 0.5).sum(axis=0) - gammaln(counts.sum(axis=0) + half) + gammaln(half) - half * np.log(np.pi)


def class_cuts(values: Array, counts: Array, n_columns: int) -> tuple[float, ...]:
    """Cuts between sorted values with these counts (class, value), by repeated splitting.

    The cuts see every label, which leaving a row out of the counts cannot undo. So each must raise the evidence
    by more than it costs to say where it lies, and the first also in which of `n_columns`: noise gets none.
    """
    places = np.linspace(0, len(values), min(len(values), _MOST_PLACES) + 1).round().astype(np.intp)
    below = np.hstack([np.zeros((len(counts), 1)), counts.cumsum(axis=1)])[:, places]

    def best_split(low: int, high: int, rivals: int = 1) -> tuple[float, int, int, int]:
        if high - low < 2:
            return 0.0, low, low, high
        inner = below[:, low + 1 : high + 1]
        evidence = _log_evidence(inner - below[:, low, None]) + _log_evidence(below[:, high, None] - inner)
        # The last place leaves the interval whole.
        best = int(evidence[:-1].argmax())
        return evidence[best] - evidence[-1] - np.log((high - low) * rivals), low, low + 1 + best, high

    cuts: list[float] = []
    splits = [best_split(0, len(places) - 1, n_columns)]
    while len(cuts) < _MOST_CUTS and splits[-1][0] > 0:
        _, low, middle, high = splits.pop()
        cuts.append(float(values[places[middle] - 1] + values[places[middle]]) / 2)
        splits = sorted([*splits, best_split(low, middle), best_split(middle, high)])
    return tuple(sorted(cuts))
