"""From labelled rows to the calibrated model."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from bayesnb.backend.arrays import append_zero
from bayesnb.calibration.posterior import sample_weights
from bayesnb.calibration.predictor import Calibrated
from bayesnb.calibration.sample import Sample
from bayesnb.calibration.search import choose
from bayesnb.calibration.survey import Survey
from bayesnb.calibration.terms import Layout
from bayesnb.calibration.trial import Trial, closed_form
from bayesnb.calibration.views import candidates_of
from bayesnb.data.inputs import as_table, is_partitioned
from bayesnb.data.labels import Labelled
from bayesnb.data.schema import Schema
from bayesnb.families.base import Removal
from bayesnb.fitted import Fitted
from bayesnb.inference.closed_form import ClosedForm
from bayesnb.model.tally import Tally
from bayesnb.training import Recipe

METHODS = ("map", "nuts")


def calibrate(recipe: Recipe, X: Any, y: Any, sample_weight: Any) -> Fitted[Calibrated]:
    if is_partitioned(X):
        from bayesnb.distributed import Partitions

        data: Any = Partitions(X, y, sample_weight, recipe.conventions)
        given, count_all = data.sample, data.tally
    else:
        data = given = Labelled.of(as_table(X), y, sample_weight, recipe.conventions, is_whole=True)
        count_all = None
    given.require_labels()
    rows = given.with_labels()
    schema = Schema.settle(rows.table, recipe.features)
    fit = weigh(rows, schema, recipe, count_all)
    recipe.assumptions.require_classes(fit.classes)
    recipe.tell([*given.assumed, *schema.notice()], data.n_unlabelled)
    return Fitted(schema, fit, rows.labels.dtype)


def weigh(
    rows: Labelled, schema: Schema, recipe: Recipe, count_all: Callable[[Tally, float], Tally] | None = None
) -> Calibrated:
    """Choose the terms on a bounded sample, count them on all rows, and weigh them on that sample.

    If `rows` are only some of the data, `count_all` is `Labelled.tally` of all of it, them included.
    """
    method, features, _, assumptions, sampler, *_ = recipe
    sample = Sample.of(rows, schema)
    survey = Survey.of(sample.rows.table, schema)
    observations = sample.observations(survey.log_chance)
    # Copies, and weights on an arbitrary scale, must not pass for more observations than there are, or fewer.
    scale = float(observations.sum() / sample.full_weight.sum())
    weight = scale * sample.rows.membership().copies
    trial = Trial(sample.rows._replace(table=sample.rows.table.weighted(weight)), weight / observations)
    choice = choose(trial, candidates_of(survey, features, trial.rows.membership()))
    is_complete = sample.is_complete and count_all is None
    if is_complete:
        choice = choice.settled()

    layout, classes = Layout.of(choice.terms), rows.labels.classes
    tables = ClosedForm(closed_form(trial.count(layout)[0], assumptions), sampler)
    fit = Calibrated(layout, tables, choice.prior, choice.mode, classes, len(weight), scale, survey.copies)
    if not is_complete:
        fit = fit.with_tables((count_all or rows.tally)(tables.joint.tally, scale))
        # Fuller tables deserve other weights than the sample's own did.
        removed = trial.rows.membership(fit.classes)._replace(weight=scale * sample.full_weight / observations)
        scores = layout.left_out(
            fit.likelihoods,
            [block.encoder.read(trial.rows.table) for block in fit.likelihoods],
            Removal(removed, removed),
        )
        if fit.classes != classes:
            among = append_zero(scores, axis=1)[:, [fit.classes.index(label) - 1 for label in classes]]
            scores = among[:, 1:] - among[:, :1]
        choice = choice._replace(evidence=choice.evidence._replace(terms=scores)).settled()
        fit = replace(fit, layout=layout.among(choice.terms), prior=choice.prior, mode=choice.mode)
    if method == "nuts":
        draws, run = sample_weights(choice.evidence, choice.prior, choice.mode, sampler)
        return replace(fit, weight_draws=draws, run=run)
    return fit
