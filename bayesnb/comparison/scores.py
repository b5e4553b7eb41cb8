"""Scores of held-out predictions.

Each is the mean of a value for every row, so one formula gives all their standard errors.
"""

from collections.abc import Mapping
from typing import NamedTuple, Self

import numpy as np

from bayesnb.analysis.outcomes import outcome_index
from bayesnb.backend.arrays import Array, ratio
from bayesnb.comparison.folds import Part
from bayesnb.counting import Membership

_CALIBRATION_BINS = 10


class HeldOut(NamedTuple):
    """The test rows of all the folds."""

    outcome: Array
    weight: Array
    # How many rows each entry stands for: its count, or one under a sampling weight.
    observations: Array
    fold: Array
    # Entries of one cluster, such as a group or a row tested twice, are not independent.
    cluster: Array
    # How many independent clusters each one stands for, as a counted row does.
    copies: Array

    @classmethod
    def of(cls, membership: Membership, tested: Part, fold: Array, group: Array | None) -> Self:
        outcome = membership.outcome[tested.rows]
        observations = np.ones(len(outcome)) if membership.is_sampled else tested.weight
        if group is not None or membership.is_sampled or membership.copies.max() <= 1:
            cluster = np.unique(tested.rows if group is None else group[tested.rows], return_inverse=True)[1]
            return cls(outcome, tested.weight, observations, fold, cluster, np.ones(cluster.max() + 1))
        # A splitter that tests rows again and again adds no copies.
        times = np.bincount(tested.rows, tested.weight)[tested.rows] / membership.copies[tested.rows]
        return cls(
            outcome, tested.weight, observations, fold, np.arange(len(outcome)), tested.weight / np.maximum(times, 1)
        )

    def estimate(self, values: Array) -> tuple[float, float]:
        """The weighted mean and its standard error."""
        mean, n_clusters = float(np.average(values, weights=self.weight)), self.copies.sum()
        if not np.isfinite(mean) or n_clusters < 2:
            return mean, np.nan
        deviations = np.bincount(self.cluster, self.weight * (values - mean)) / self.weight.sum()
        return mean, float(np.sqrt((deviations**2 / self.copies).sum() * n_clusters / (n_clusters - 1)))


def values_by_row(log_proba: Array, held_out: HeldOut, predicted: Array | None = None) -> dict[str, Array]:
    """For each score, the values whose mean it is. The `predicted` class is by default the most probable."""
    proba, rows = np.exp(log_proba), np.arange(len(log_proba))
    is_likeliest, confidence = proba.argmax(axis=1) == held_out.outcome, proba.max(axis=1)
    is_right = is_likeliest if predicted is None else predicted == held_out.outcome
    log_loss = -log_proba[rows, held_out.outcome]
    return {
        "accuracy": is_right.astype(float),
        "roc_auc": _auc_values(log_proba, held_out),
        "log_loss": log_loss,
        # As in scikit-learn, two classes score from 0 to 1.
        "brier": ((proba**2).sum(axis=1) - 2 * np.exp(-log_loss) + 1) / (2 if proba.shape[1] == 2 else 1),
        "calibration_error": _calibration_values(confidence, is_likeliest, held_out.weight),
        "overconfidence": confidence - is_likeliest,
        "balanced_accuracy": _balanced_values(is_right, held_out),
        "average_precision": _precision_values(log_proba, held_out),
    }


def summarised(by_row: Mapping[str, Array], held_out: HeldOut) -> dict[str, float]:
    scores = {"infinite_rows": float(np.isinf(by_row["log_loss"]) @ held_out.observations)}
    for name, values in by_row.items():
        scores[name], scores[f"{name}_se"] = held_out.estimate(values)
    return scores


def difference(ours: Array, theirs: Array, held_out: HeldOut) -> tuple[float, float]:
    """Both methods faced the same rows, so the error is that of the rows' differences."""
    with np.errstate(invalid="ignore"):
        return held_out.estimate(ours - theirs)


def _balanced_values(is_right: Array, held_out: HeldOut) -> Array:
    """Their mean is that of the classes' recalls."""
    outcome, weight = held_out.outcome, held_out.weight
    sizes = np.bincount(outcome, weight)
    recall = ratio(np.bincount(outcome, weight * is_right), sizes)
    return recall[sizes > 0].mean() + (is_right - recall[outcome]) * weight.sum() / sizes[outcome] / (sizes > 0).sum()


def _precision_values(log_proba: Array, held_out: HeldOut) -> Array:
    """Their mean is the average precision of the rarer of two classes, or its mean over more.

    A row counts through its own precision, and through that of each positive row that ranks no higher.
    """
    weight, values = held_out.weight, []
    sizes = np.bincount(held_out.outcome, weight, log_proba.shape[1])
    for label in [outcome_index(None, range(2), sizes)] if len(sizes) == 2 else range(len(sizes)):
        if not sizes[label]:
            continue
        is_positive, rank = held_out.outcome == label, np.unique(-log_proba[:, label], return_inverse=True)[1]
        positives, called = np.bincount(rank, weight * is_positive), np.bincount(rank, weight).cumsum()
        precision = positives.cumsum() / called
        average = positives @ precision / sizes[label]
        gained, lost = ((positives / called * own)[::-1].cumsum()[::-1][rank] for own in (1, precision))
        values.append(
            average + (is_positive * (precision[rank] - average + gained) - lost) * weight.sum() / sizes[label]
        )
    return np.mean(values, axis=0) if values else np.full(len(weight), np.nan)


def _calibration_values(confidence: Array, is_right: Array, weight: Array) -> Array:
    """Their mean is |confidence − accuracy| within equal-width bins of confidence, averaged over the bins."""
    bins, gap = np.minimum((confidence * _CALIBRATION_BINS).astype(int), _CALIBRATION_BINS - 1), confidence - is_right
    return np.sign(np.bincount(bins, weight * gap))[bins] * gap


def _auc_values(log_proba: Array, held_out: HeldOut) -> Array:
    """Their mean is the one-against-rest AUC, averaged over classes, and their spread is DeLong's.

    Rows are ranked within their fold, since each fold's model has a scale of its own.
    """
    folds = [np.flatnonzero(held_out.fold == fold) for fold in np.unique(held_out.fold)]
    weight, values = held_out.weight, []
    for label in range(log_proba.shape[1]) if log_proba.shape[1] > 2 else range(1, log_proba.shape[1]):
        is_positive, wins = held_out.outcome == label, np.full(len(weight), np.nan)
        for rows in folds:
            wins[rows] = _share_of_pairs_won(log_proba[rows, label], is_positive[rows], weight[rows])
        counted = weight * ~np.isnan(wins)
        if counted.any():
            wins, sides = np.nan_to_num(wins), np.bincount(is_positive, counted)
            auc = wins @ (counted * is_positive) / sides[1]
            centred = wins - (np.bincount(is_positive, counted * wins) / sides)[is_positive.astype(int)]
            values.append(auc + (counted > 0) * centred * weight.sum() / sides[is_positive.astype(int)])
    return np.mean(values, axis=0) if values else np.full(len(weight), np.nan)


def _share_of_pairs_won(scores: Array, is_positive: Array, weight: Array) -> Array:
    """For each row, the share of its pairs with the other side that are in the right order. Ties count half."""
    rank = np.unique(scores, return_inverse=True)[1]

    def share_below(side: Array) -> Array:
        mass = np.bincount(rank, weight * side)
        return ratio(mass.cumsum() - mass / 2, mass.sum(), np.nan)[rank]

    return np.where(is_positive, share_below(~is_positive), 1 - share_below(is_positive))
