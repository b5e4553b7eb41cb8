"""From labelled rows to the calibrated model."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from bayesnb.backend.arrays import append_zero
from bayesnb.calibration.posterior import sample_weights
from bayesnb.calibration.predictor import Calibrated
from bayesnb.calibration.sample import Sample
from bayesnb.calibration.search import choose
from bayesnb.calibration.survey import Survey
from bayesnb.calibration.terms import Layout
from bayesnb.calibration.trial import Trial, closed_form
from bayesnb.calibration.views import candidates_of
from bayesnb.data.labels import Labelled
from bayesnb.data.schema import Features, Schema
from bayesnb.families.base import Block
from bayesnb.inference.fit import Fit
from bayesnb.inference.nuts import Sampler
from bayesnb.model.model import Assumptions
from bayesnb.model.tally import Tally

METHODS = ("map", "nuts")


def calibrate(
    rows: Labelled,
    schema: Schema,
    features: Features,
    method: str,
    assumptions: Assumptions,
    sampler: Sampler,
    count_all: Callable[[Sequence[Block], float], Tally] | None = None,
) -> Calibrated:
    """Choose the terms on a bounded sample, count them on all rows, and weigh them on that sample.

    If `rows` are only some of the data, `count_all` is `Labelled.tally` of all of it, them included.
    """
    sample = Sample.of(rows, schema)
    survey = Survey.of(sample.rows.table, schema)
    observations = sample.observations(survey.log_chance)
    # Copies, and weights on an arbitrary scale, must not pass for more observations than there are, or fewer.
    worth = float(observations.sum() / sample.full_weight.sum())
    weight = worth * sample.rows.membership().copies
    trial = Trial(sample.rows._replace(table=sample.rows.table.weighted(weight)), weight / observations)
    choice = choose(trial, candidates_of(survey, features, trial.rows.membership()))
    is_complete = sample.is_complete and count_all is None
    if is_complete:
        choice = choice.settled()

    layout, classes = Layout.of(choice.terms), rows.labels.classes
    tables = Fit(closed_form(trial.count(layout)[0], assumptions), sampler)
    fit = Calibrated(layout, tables, choice.prior, choice.mode, classes, len(weight), worth, survey.copies)
    if not is_complete:
        fit = fit.with_tables((count_all or rows.tally)(tables.model.tally.blocks, worth))
        # Fuller tables deserve other weights than the sample's own did.
        removed = trial.rows.membership(fit.classes)._replace(weight=worth * sample.full_weight / observations)
        scores = layout.left_out(fit.blocks, [block.read(trial.rows.table) for block in fit.blocks], removed)
        if fit.classes != classes:
            among = append_zero(scores, axis=1)[:, [fit.classes.index(label) - 1 for label in classes]]
            scores = among[:, 1:] - among[:, :1]
        choice = choice._replace(evidence=choice.evidence._replace(terms=scores)).settled()
        fit = replace(fit, layout=layout.among(choice.terms), prior=choice.prior, mode=choice.mode)
    if method == "nuts":
        return replace(fit, run=sample_weights(choice.evidence, choice.prior, choice.mode, sampler))
    return fit
