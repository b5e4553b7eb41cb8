"""From a user's rows, in memory or in Dask partitions, to the calibrated model."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from bayesnb.backend.arrays import log
from bayesnb.backend.deferred import is_of_jax
from bayesnb.backend.executor import ON_HOST, Executor
from bayesnb.backend.streams import Local, Stream
from bayesnb.backend.threads import row_blocks, serial_blas
from bayesnb.calibration.arrays import Rows
from bayesnb.calibration.axes import Sketch, axis_of
from bayesnb.calibration.choices import MAX_PAIRS, Choices, Pairs
from bayesnb.calibration.densities import WHOLE
from bayesnb.calibration.fitting import fit_posterior
from bayesnb.calibration.inputs import Inputs, Piece
from bayesnb.calibration.model import row_arguments
from bayesnb.calibration.nuts import sample_posterior
from bayesnb.calibration.pieces import group_codes, pieces_of
from bayesnb.calibration.predictor import Calibrated
from bayesnb.counting import Membership
from bayesnb.data.inputs import as_table, is_partitioned
from bayesnb.data.labels import Labelled
from bayesnb.data.matrices import SparseTable
from bayesnb.data.schema import Schema
from bayesnb.data.weights import as_weights
from bayesnb.encoding.source import Column
from bayesnb.errors import InputError
from bayesnb.fitted import Fitted
from bayesnb.inference.closed_form import ClosedForm
from bayesnb.model.joint import Joint
from bayesnb.model.tally import Tally
from bayesnb.training import Recipe

METHODS = ("map", "nuts")
# A chunk holds about this many numbers, in a number of rows within these bounds.
_CHUNK_CELLS, _CHUNK_ROWS = 2**22, (256, 16384)
# What the fit's passes cost for each number, against the many compilations that a device needs for them.
_PASSES = 4


def calibrate(
    recipe: Recipe,
    X: Any,
    y: Any,
    sample_weight: Any,
    groups: Any = None,
    pairs: Pairs = MAX_PAIRS,
    monotone: Mapping[Column, int] | None = None,
) -> Fitted[Calibrated]:
    if is_partitioned(X):
        from bayesnb.distributed import Partitions

        partitions = Partitions(X, y, sample_weight, recipe.conventions, groups)
        given = partitions.sample
    else:
        table, partitions = as_table(X, recipe.sampler.device), None
        given = Labelled.of(table, y, sample_weight, recipe.conventions, is_whole=True)
        if groups is not None:
            weight = as_weights(sample_weight, table.n_rows)
            groups = group_codes(groups, table)[slice(None) if weight is None else weight > 0]
    given.require_labels()
    rows = given.with_labels()
    schema = Schema.settle(rows.table, recipe.features, recipe.pool_by)
    if recipe.pool_by is not None and given.table.is_sampled:
        if partitions:
            raise InputError("With sampling weights, pool_by needs the rows in memory. Call compute() on X and y.")
        rows = (given := _scaled_by_group(given, recipe.pool_by)).with_labels()
    choices = Choices(schema, recipe.features, isinstance(rows.table, SparseTable), pairs, monotone)
    tally = Tally.of_table(choices.counted(rows.table).groups, rows.table, rows.labels.classes, rows.membership())
    if partitions:
        tally = partitions.tally(tally)
    recipe.assumptions.require_classes(tally.classes)
    lines = [*given.assumed, *schema.notice(), *choices.remarks_on_groups(tally, recipe.is_whole)]
    joint = Joint.of(tally, recipe.assumptions)
    joint.require_closed_form("CalibratedNaiveBayes", "Use a conjugate prior, or NaiveBayes.")
    inputs = choices.inputs(ClosedForm(joint, recipe.sampler))
    executor = ON_HOST if partitions else rows.table.placed(recipe.sampler.device, _PASSES * inputs.width).executor
    parts: Stream[tuple[Labelled, Any]] = partitions.stream() if partitions else Local([(given, groups)], executor)
    with serial_blas:
        predictor = _fit(parts, executor, choices, inputs, recipe)
    recipe.tell(lines, (partitions or given).n_unlabelled)
    return Fitted(schema, predictor, partitions.label_dtype if partitions else rows.labels.dtype)


def _scaled_by_group(rows: Labelled, column: Column) -> Labelled:
    """Each group's sampling weights sum to its own effective size, so that one of light rows keeps its evidence."""
    table = rows.table
    group, labels = table.factorised(table.position_of[column])
    membership = Membership(np.asarray(group), table.weight, len(labels) + 1, is_sampled=True)
    return rows._replace(table=table.weighted(membership.effective().copies, is_sampled=True))


def _fit(
    parts: Stream[tuple[Labelled, Any]], executor: Executor, choices: Choices, inputs: Inputs, recipe: Recipe
) -> Calibrated:
    pieces = parts.split(partial(pieces_of, inputs=inputs), keep=False)
    n_rows, *sketches = pieces.total(partial(_survey, inputs=inputs))
    inputs = _with_axes(inputs, sketches, recipe.pool_by)
    outline, stream = choices.outline(inputs), pieces.split(partial(_chunks, inputs=inputs, executor=executor))
    posterior, run = fit_posterior(stream, outline), None
    if recipe.method == "nuts":
        posterior, run = sample_posterior(stream, posterior, recipe.sampler)
    # The fit saw each class at its effective size. Predictions are for the classes' real shares, or the stated ones.
    joint = inputs.tables.joint
    shares = log(joint.class_counts / joint.class_counts.sum())
    return Calibrated(
        inputs, posterior, shares if joint.fixed_log_shares is None else joint.fixed_log_shares, n_rows, run
    )


def model_arguments(fit: Calibrated, rows: Labelled, groups: Any = None) -> dict[str, Any]:
    """The training rows as the NumPyro model takes them, each left out of its own terms."""
    rows.require_labels()
    pieces = Local[Piece](list(pieces_of((rows, groups), fit.inputs)))
    return row_arguments(pieces.split(lambda piece: [fit.inputs.of_training_rows(piece)]), fit.posterior.design)


def _survey(piece: Piece, inputs: Inputs) -> list[Any]:
    """The number of rows, and then each measure's sketch."""
    values, weight = inputs.values(piece.table)(piece.rows), piece.weight
    return [
        int((weight > 0).sum()),
        *(Sketch.of(x, weight, own.is_ordered) for x, own in zip(values, inputs.measures, strict=True)),
    ]


def _with_axes(inputs: Inputs, sketches: list[Sketch], pool_by: Column | None) -> Inputs:
    """A constant column has nothing to say, and is left out. A single group still tells from a new one."""
    kept = [
        (measure, sketch)
        for measure, sketch in zip(inputs.measures, sketches, strict=True)
        if sketch.varies or measure.column == pool_by
    ]
    varying = {measure.column for measure, _ in kept}
    return replace(
        inputs,
        measures=tuple(measure for measure, _ in kept),
        axes=tuple(axis_of(sketch, len(inputs.levels(measure))) for measure, sketch in kept),
        terms=tuple(term for term in inputs.terms if term.place[1] == WHOLE or term.columns[0] in varying),
    )


def _chunks(piece: Piece, inputs: Inputs, executor: Executor) -> Iterator[Rows]:
    rows = inputs.of_training_rows(piece)
    if is_of_jax(rows.weight):
        yield rows
        return
    rows = rows.merged()
    if not executor.on_device:
        size = int(np.clip(_CHUNK_CELLS // inputs.width, *_CHUNK_ROWS))
        yield from map(rows.take, row_blocks(len(rows.label), 1, size))
        return
    for window in executor._replace(home=None).windows(len(rows.label), inputs.width):
        own = rows.take(window.rows)
        yield own._replace(weight=own.weight * (np.arange(len(own.label)) >= window.n_repeated))
