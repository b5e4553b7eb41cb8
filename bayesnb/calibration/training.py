"""From labelled rows to the calibrated model."""

from dataclasses import replace

import numpy as np

from bayesnb.backend.arrays import Array
from bayesnb.calibration.posterior import sample_weights
from bayesnb.calibration.predictor import Calibrated
from bayesnb.calibration.sample import Sample
from bayesnb.calibration.search import Trial, choose, closed_form, weigh
from bayesnb.calibration.terms import Layout
from bayesnb.calibration.views import survey
from bayesnb.data.labels import Labelled
from bayesnb.data.schema import Features, Schema
from bayesnb.inference.fit import Fit
from bayesnb.inference.nuts import Sampler
from bayesnb.model.model import Assumptions

METHODS = ("map", "nuts")


def calibrate(
    rows: Labelled, schema: Schema, features: Features, method: str, assumptions: Assumptions, sampler: Sampler
) -> Calibrated:
    """Choose the terms on a bounded sample, count them on all rows, and weigh them on that sample."""
    sample = Sample.of(rows, schema)
    candidates, copies, log_chance = survey(sample.rows.table, schema, features)
    are_copies = sample.are_copies(log_chance)

    def removed(weight: Array) -> Array:
        return np.where(are_copies, weight, np.minimum(weight, 1))

    membership = sample.rows.membership()
    trial = Trial(sample.rows, removed(membership.copies))
    terms, evidence, prior, mode = choose(trial, candidates)
    layout = Layout.of(terms)
    tables = Fit(closed_form(trial.count(layout)[0], assumptions), sampler)
    fit = Calibrated(layout, tables, prior, mode, rows.labels.classes, sample.rows.table.n_rows, copies)
    if not sample.is_complete:
        fit = fit.with_tables(fit.tally(rows))
        # Fuller tables deserve other weights than the sample's own did.
        blocks = list(fit.tables.model.blocks.values())
        readers = [block.read(sample.rows.table) for block in blocks]
        scores = layout.left_out(blocks, readers, membership._replace(weight=removed(sample.full_weight)))
        evidence = evidence._replace(terms=scores)
    from bayesnb.calibration.weights import find_mode

    mode = find_mode(evidence, prior, mode.parameters)
    return replace(fit, mode=mode, run=sample_weights(evidence, prior, mode, sampler) if method == "nuts" else None)
