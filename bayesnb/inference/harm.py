"""A check, on held-back labels, that unlabelled rows do no harm."""

import numpy as np

from bayesnb.errors import HarmNotice, warn
from bayesnb.inference.nuts import Sampler
from bayesnb.inference.predictor import normalise
from bayesnb.inference.unlabelled import PartlyLabelled, settle, supervised

_FOLDS = 3
# The check needs class probabilities only roughly.
_ROUGHLY_SETTLED = 1e-3


def warn_of_harm(rows: PartlyLabelled, sampler: Sampler) -> None:
    outcome = rows.membership.outcome
    # Dealing each class out in turn keeps it in every training set. A class's only row is never held back.
    sizes, turn = np.bincount(outcome), np.argsort(np.argsort(outcome, kind="stable"))
    fold = np.where(sizes[outcome] > 1, (turn - (sizes.cumsum() - sizes)[outcome]) % _FOLDS, -1)
    is_wrong, brier = np.zeros((2, 2, len(outcome)))
    for held in np.unique(fold[fold >= 0]):
        test, train = np.flatnonzero(fold == held), np.flatnonzero(fold != held)
        part, tested = (
            rows._replace(labelled=rows.labelled.take(train), membership=rows.membership.rows(train)),
            rows.labelled.take(test),
        )
        # The smoothed predictive judges every method, since MLE on a few rows is all noise.
        fits = (
            supervised("exact", part.of_labelled("exact"), sampler),
            settle("exact", part, sampler, _ROUGHLY_SETTLED).fit,
        )
        for which, fit in enumerate(fits):
            proba = np.asarray(normalise(fit, tested, fit.log_joint(tested))[0])
            is_wrong[which, test] = proba.argmax(axis=1) != outcome[test]
            brier[which, test] = ((proba - np.eye(len(rows.classes))[outcome[test]]) ** 2).sum(axis=1)
    (without, with_them), loss = is_wrong.sum(axis=1), (brier[1] - brier[0])[fold >= 0]
    if with_them > without and loss.mean() > loss.std() / np.sqrt(len(loss)):
        warn(
            f"The unlabelled rows seem to do harm: of {len(loss):,} held-back labels the model gets {with_them:,.0f} "
            f"wrong with them and {without:,.0f} without. That happens when columns are correlated within a "
            "class. Lower unlabelled_weight=, or set semi_supervised=False.",
            HarmNotice,
        )
