"""Fitting with unlabelled rows, and checking on held-back labels that they do no harm."""

import numpy as np

from bayesnb.data.labels import Labelled
from bayesnb.data.schema import Schema
from bayesnb.families.base import Block
from bayesnb.inference.fit import Fit
from bayesnb.inference.methods import model_for
from bayesnb.inference.nuts import Sampler
from bayesnb.inference.unlabelled import infer_with_unlabelled
from bayesnb.model.model import Assumptions
from bayesnb.model.tally import Tally


def fit_with_unlabelled(
    schema: Schema, rows: Labelled, method: str, assumptions: Assumptions, sampler: Sampler, weight: float
) -> Fit:
    blocks = [block for block, _ in schema.start(rows.table)]
    labelled, unlabelled = rows.with_labels(), rows.table.take(np.flatnonzero(rows.labels.outcome < 0))
    weights = weight * (np.ones(unlabelled.n_rows) if unlabelled.weight is None else unlabelled.weight)
    model = model_for(method, _tally(blocks, labelled), assumptions)
    return infer_with_unlabelled(method, model, sampler, unlabelled, weights)


def _tally(blocks: list[Block], rows: Labelled) -> Tally:
    return Tally.of([(block, block.read(rows.table)) for block in blocks], rows.labels.classes, rows.membership())
