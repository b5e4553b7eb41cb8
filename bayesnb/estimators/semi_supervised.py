"""Fitting with unlabelled rows, and checking on held-back labels that they do no harm."""

import numpy as np
import pandas as pd

from bayesnb.backend.arrays import Array
from bayesnb.data.labels import Labelled
from bayesnb.data.schema import Features, Schema
from bayesnb.data.table import Table
from bayesnb.errors import warn
from bayesnb.estimators.base import Fitted, announce, require_labels
from bayesnb.families.base import Block
from bayesnb.families.source import Membership
from bayesnb.inference.methods import model_for
from bayesnb.inference.nuts import Sampler
from bayesnb.inference.predictor import normalise
from bayesnb.inference.unlabelled import infer_with_unlabelled, settle, supervised
from bayesnb.model.model import Assumptions, Model
from bayesnb.model.tally import Tally
from bayesnb.priors.options import check_number

_FOLDS = 3
# The check needs class probabilities only roughly.
_ROUGHLY_SETTLED = 1e-3


def fit_with_unlabelled(
    rows: Labelled, features: Features, method: str, assumptions: Assumptions, sampler: Sampler, weight: float
) -> Fitted:
    check_number("unlabelled_weight", weight)
    require_labels(rows)
    schema = Schema.settle(rows.table, features)
    announce([*rows.assumed, *schema.notice()])
    # Levels, words and bin edges come from all the rows.
    blocks = [block for block, _ in schema.start(rows.table)]
    labelled, unlabelled = rows.with_labels(), rows.table.take(np.flatnonzero(rows.labels.outcome < 0))
    as_one_class = Membership(np.zeros(unlabelled.n_rows, dtype=np.intp), unlabelled.weight, 1, unlabelled.is_sampled)
    weights = weight * as_one_class.effective().copies
    model = model_for(method, _tally(blocks, labelled), assumptions)
    fit = infer_with_unlabelled(method, model, sampler, unlabelled, weights)
    _warn_of_harm(model, blocks, labelled, sampler, unlabelled, weights)
    return Fitted(schema, fit, rows.labels.dtype)


def _tally(blocks: list[Block], rows: Labelled) -> Tally:
    return Tally.of([(block, block.read(rows.table)) for block in blocks], rows.labels.classes, rows.membership())


def _warn_of_harm(
    model: Model, blocks: list[Block], labelled: Labelled, sampler: Sampler, unlabelled: Table, weights: Array
) -> None:
    outcome = labelled.labels.outcome
    # Dealing each class out in turn keeps it in every training set. A class's only row is never held back.
    turn = pd.Series(outcome).groupby(outcome).cumcount().to_numpy()
    fold = np.where(np.bincount(outcome)[outcome] > 1, turn % _FOLDS, -1)
    is_wrong, brier = np.zeros((2, 2, len(outcome)))
    for held in np.unique(fold[fold >= 0]):
        test, train = np.flatnonzero(fold == held), labelled.take(np.flatnonzero(fold != held))
        # The smoothed predictive judges every method, since MLE on a few rows is all noise.
        part, table = model_for("exact", _tally(blocks, train), model.assumptions), labelled.table.take(test)
        fits = supervised(part, sampler), settle(part, sampler, unlabelled, weights, _ROUGHLY_SETTLED).fit
        for which, fit in enumerate(fits):
            proba, _ = normalise(fit, len(test), fit.log_joint(table))
            is_wrong[which, test] = proba.argmax(axis=1) != outcome[test]
            brier[which, test] = ((proba - np.eye(len(model.classes))[outcome[test]]) ** 2).sum(axis=1)
    (without, with_them), loss = is_wrong.sum(axis=1), (brier[1] - brier[0])[fold >= 0]
    if with_them > without and loss.mean() > loss.std() / np.sqrt(len(loss)):
        warn(
            f"The unlabelled rows seem to do harm: of {len(loss):,} held-back labels the model gets {with_them:,.0f} "
            f"wrong with them and {without:,.0f} without. That happens when columns are correlated within a "
            "class. Lower unlabelled_weight=, or set semi_supervised=False."
        )
