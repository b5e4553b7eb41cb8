"""The way down from a user's rows to a fitted naive Bayes model: read, count, resolve the priors, infer."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from bayesnb import revision
from bayesnb.batch import Batch
from bayesnb.confidence import Audit
from bayesnb.data.inputs import as_table, is_partitioned
from bayesnb.data.labels import Conventions, Labelled
from bayesnb.data.schema import Features, Schema
from bayesnb.data.table import Table
from bayesnb.encoding.source import Column
from bayesnb.errors import InputError, UnavailableError
from bayesnb.fitted import Fitted
from bayesnb.inference.fit import Fit
from bayesnb.inference.harm import warn_of_harm
from bayesnb.inference.methods import METHODS, infer
from bayesnb.inference.nuts import Sampler
from bayesnb.inference.unlabelled import PartlyLabelled, infer_with_unlabelled
from bayesnb.model.assumptions import Assumptions
from bayesnb.model.groups import remarks_on_groups
from bayesnb.model.joint import Joint
from bayesnb.priors.options import check_number

# Roughly the operations that EM spends on a cell.
_ROUNDS = 200
_FIT_WHOLE = "Use fit on all the rows, in memory."


class Recipe(NamedTuple):
    """An estimator's settings, checked."""

    method: str
    features: Features
    conventions: Conventions
    assumptions: Assumptions
    sampler: Sampler
    # Takes the lines that say what was assumed or left out, and the number of rows that had no label.
    tell: Callable[[Sequence[str], int], None]
    unlabelled_weight: float = 1.0
    pool_by: Column | None = None
    # False for a fold, or the few rows at the start of a learning curve.
    is_whole: bool = True

    def table(self, X: Any) -> Table:
        """Counting is slower than an upload only if it is done many times, as for unlabelled rows."""
        table = as_table(X, self.sampler.device)
        return table.placed(self.sampler.device, _ROUNDS * len(table.columns) * self.conventions.semi_supervised)


def fit(recipe: Recipe, X: Any, y: Any, sample_weight: Any) -> Fitted[Fit]:
    rows = None
    if is_partitioned(X):
        batch = Batch.partitioned(X, y, sample_weight, recipe.features, recipe.conventions, recipe.pool_by)
    else:
        rows = Labelled.of(recipe.table(X), y, sample_weight, recipe.conventions, is_whole=True)
        if recipe.conventions.semi_supervised and rows.n_unlabelled:
            return _with_unlabelled(recipe, rows)
        batch = Batch.settling(rows, recipe.features, recipe.pool_by)
    recipe.assumptions.require_classes(batch.tally.classes)
    lines = batch.schema.notice()
    if batch.tally.by_group:
        column, own = batch.tally.by_group
        lines += remarks_on_groups(column, batch.tally.by_group.labels, own.class_counts @ own.scale, recipe.is_whole)
    _tell(recipe, batch, lines, "Fitting partitions")
    return _learn(recipe, batch, rows=rows)


def update(recipe: Recipe, fitted: Fitted[Fit] | None, X: Any, y: Any, sample_weight: Any, classes: Any) -> Fitted[Fit]:
    """With a further batch, or with the first."""
    rows = None
    if fitted is not None:
        known = _as_batch(fitted, "partial_fit")
        more, rows = known.like(X, y, sample_weight, recipe.conventions, recipe.sampler.device)
        batch = known.merge(more)
        if rows is not None:
            batch = revision.after_learning(known, batch, rows, revision.inferred(batch.schema, recipe.features))
        _tell(recipe, more, batch.schema.notice(since=known.schema), "partial_fit")
    else:
        if is_partitioned(X):
            batch = Batch.partitioned(X, y, sample_weight, recipe.features, recipe.conventions, recipe.pool_by)
        else:
            batch = Batch.settling(
                rows := Labelled.of(recipe.table(X), y, sample_weight, recipe.conventions),
                recipe.features,
                recipe.pool_by,
            )
            batch = revision.started(batch, rows, revision.inferred(batch.schema, recipe.features))
        _tell(recipe, batch, batch.schema.notice(), "partial_fit")
    return _learn(recipe, batch if classes is None else batch.with_classes(classes), "partial_fit", rows)


def forget(recipe: Recipe, fitted: Fitted[Fit], X: Any, y: Any, sample_weight: Any) -> Fitted[Fit]:
    known = _as_batch(fitted, "forget")
    gone, rows = known.like(X, y, sample_weight, recipe.conventions, recipe.sampler.device)
    left = known._replace(tally=known.tally.without(gone.tally))
    return _learn(recipe, revision.after_forgetting(left, rows, revision.inferred(left.schema, recipe.features)))


def merge(recipe: Recipe, ours: Fitted[Fit], theirs: Fitted[Fit]) -> Fitted[Fit]:
    free = revision.inferred(ours.schema, recipe.features)
    one, other = revision.reconciled(_as_batch(ours, "merge"), _as_batch(theirs, "merge"), free)
    return _learn(recipe, one.merge(other))


def _learn(recipe: Recipe, batch: Batch, in_batches: str | None = None, rows: Labelled | None = None) -> Fitted[Fit]:
    if batch.schema.pool_by != recipe.pool_by:
        raise InputError(f"The model was fitted with pool_by={batch.schema.pool_by!r}. Set that again, or call fit.")
    joint = Joint.of(batch.tally, recipe.assumptions, METHODS[recipe.method])
    if in_batches:
        joint.require_mergeable(in_batches, _FIT_WHOLE)
    fit = infer(recipe.method, joint, recipe.sampler)
    return Fitted(batch.schema, fit, batch.label_dtype, batch.early, Audit.of(fit, rows))


def _as_batch(fitted: Fitted[Fit], what: str) -> Batch:
    fitted.predictor.require_mergeable(what, _FIT_WHOLE)
    return Batch(fitted.schema, fitted.predictor.joint.tally, fitted.label_dtype, early=fitted.early)


def _tell(recipe: Recipe, batch: Batch, lines: list[str], what: str) -> None:
    if recipe.conventions.semi_supervised and batch.n_unlabelled:
        raise UnavailableError(f"{what} needs a closed form, and unlabelled rows leave none. {_FIT_WHOLE}")
    recipe.tell([*batch.assumed, *lines], batch.n_unlabelled)


def _with_unlabelled(recipe: Recipe, rows: Labelled) -> Fitted[Fit]:
    check_number("unlabelled_weight", recipe.unlabelled_weight)
    rows.require_labels()
    schema = Schema.settle(rows.table, recipe.features)
    recipe.tell([*rows.assumed, *schema.notice()], 0)
    labelled, (unlabelled, weight) = rows.with_labels(), rows.without_labels()
    partly = PartlyLabelled(
        [(family, family.encoder(columns, rows.table)[0]) for family, columns in schema.groups],
        rows.labels.classes,
        recipe.assumptions,
        labelled.table,
        labelled.membership(),
        unlabelled,
        recipe.unlabelled_weight * weight,
    )
    predictor = infer_with_unlabelled(recipe.method, partly, recipe.sampler)
    warn_of_harm(partly, recipe.sampler)
    return Fitted(schema, predictor, rows.labels.dtype)
