"""Every method on the same folds."""

import time
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayesnb.backend.arrays import Array, log
from bayesnb.comparison.experiment import CALIBRATED, Experiment, quietly
from bayesnb.comparison.folds import Fold, Part, split
from bayesnb.comparison.guests import Guest, named_methods
from bayesnb.comparison.paired import Scored, infinite_losses
from bayesnb.comparison.result import BASE_RATE, Comparison, against_base_rate
from bayesnb.comparison.scores import HeldOut
from bayesnb.conjugate.factor import Name, NoModeError
from bayesnb.counting import Membership
from bayesnb.data.labels import label_array
from bayesnb.data.weights import Weighting
from bayesnb.errors import InputError, UnavailableError
from bayesnb.estimators.base import Classifier
from bayesnb.inference.approximation import Approximation
from bayesnb.inference.diagnostics import Diagnostics
from bayesnb.inference.methods import check_size_of_draws
from bayesnb.inference.nuts import Sampler
from bayesnb.inference.target import padding_for
from bayesnb.model.joint import Joint

# NUTS is skipped, unless asked for, where all its folds would take more seconds than this.
_PATIENCE = 120


def compare(
    X: Any,
    y: Any,
    *,
    methods: Sequence[str] | Mapping[str, Any] | None = None,
    cv: Any = 5,
    groups: Any = None,
    sample_weight: Any = None,
    weights: Weighting | None = None,
    random_state: int | None = 0,
    **options: Any,
) -> Comparison:
    """Cross-validate MLE, MAP, the exact posterior, NUTS and the calibrated model beside the base rate.

    `methods` picks from "mle", "map", "exact", "nuts", "svi" and "calibrated", or maps names of your own to those
    or to any scikit-learn classifiers. `cv` is a number of shuffled,
    stratified folds, a scikit-learn splitter, or (train, test) pairs. Rows that share a value of `groups`
    stay in one fold, and the calibrated model is told of them.
    A count of k is k rows, which may fall into different folds, and a row with a sampling
    weight is held out whole: `weights` says which `sample_weight` holds. Other options, such as `features=`,
    go to the estimators.
    """
    experiment = Experiment.of(
        X, y, sample_weight, options | {"random_state": random_state, "weights": weights}, groups
    )
    membership, group, named = experiment.rows.membership(), experiment.group, named_methods(methods)
    with quietly() as warned:
        folds, notes = _scorable(membership, split(membership, cv, group, random_state))
        whole = experiment.counted(experiment.labelled)
        notes += [
            f"{column!r}: {note}." for one in whole.likelihoods.values() for column, note in one.encoder.notes().items()
        ]
        tested = Part(*map(np.concatenate, zip(*(test for _, test in folds), strict=True)))
        fold = np.repeat(np.arange(len(folds)), [len(test.rows) for _, test in folds])
        held_out = HeldOut.of(membership, tested, fold, group)
        log_proba = {BASE_RATE: np.concatenate([_base_rate(membership, *pair) for pair in folds])}
        extras: dict[str, dict[str, float]] = {BASE_RATE: {}}
        runs: list[Diagnostics | Approximation] = []
        for name, method in named.items():
            try:
                extras[name], log_proba[name], diagnostics = (
                    _run_ours(experiment, method, folds, whole, insist=methods is not None)
                    if isinstance(method, str)
                    else _run_guest(Guest(name, method, X, experiment), folds)
                )
            except (UnavailableError, NoModeError) as error:
                notes.append(f"Skipped {name}: {error}")
                continue
            runs += diagnostics
    scored = Scored.of(log_proba, held_out)
    rows = {name: extras[name] | own for name, own in scored.rows().items()}
    ours = {method: rows[name] for name, method in named.items() if isinstance(method, str) and name in rows}
    order = np.argsort(tested.rows, kind="stable")
    return Comparison(
        table=pd.DataFrame(rows).T.rename_axis("method"),
        differences=scored.differences(),
        predictions={method: np.exp(values[order]) for method, values in log_proba.items()},
        outcome=held_out.outcome[order],
        classes=label_array(experiment.rows.labels.classes, experiment.rows.labels.dtype),
        weight=held_out.weight[order],
        observations=held_out.observations[order],
        n_folds=len(folds),
        notes=[*infinite_losses(rows), *_findings(ours, runs), *scored.verdict(), *notes, *warned],
    )


type _Run = tuple[dict[str, float], Array, list[Diagnostics | Approximation]]


def _run_ours(experiment: Experiment, method: str, folds: list[Fold], whole: Joint, *, insist: bool) -> _Run:
    estimator, padding = experiment.estimator(method), {}
    if method == "nuts":
        _require_affordable(experiment, whole, estimator._recipe().sampler, len(folds), insist)
        # Folds differ in their levels and grids. Padded to the largest, they share one compilation.
        padding = padding_for(experiment.counted(train) for train, _ in folds)
    began = time.perf_counter()
    log_proba, diagnostics = _predict(experiment, estimator, folds, padding)
    return {"seconds": time.perf_counter() - began} | _worst(diagnostics), log_proba, diagnostics


def _run_guest(guest: Guest, folds: list[Fold]) -> _Run:
    began = time.perf_counter()
    log_proba = np.concatenate([guest.log_proba(train, test) for train, test in folds])
    return {"seconds": time.perf_counter() - began}, log_proba, []


def _scorable(membership: Membership, folds: list[Fold]) -> tuple[list[Fold], list[str]]:
    """No method can predict a class that its training rows lack, so such test rows would only add infinities."""
    outcome = membership.outcome
    kept = [(train, test.where(np.isin(outcome[test.rows], outcome[train.rows]))) for train, test in folds]
    lost = sum(len(before.rows) - len(after.rows) for (_, before), (_, after) in zip(folds, kept, strict=True))
    kept = [(train, test) for train, test in kept if len(test.rows)]
    if not kept:
        raise InputError("No test row has a class that its training rows have too. Use other folds or groups.")
    return kept, [f"{lost:,} rows are not scored, since no other fold has their class."] if lost else []


def _base_rate(membership: Membership, train: Part, test: Part) -> Array:
    counts = np.bincount(membership.outcome[train.rows], train.weight, membership.n_classes)
    return np.tile(log(counts / counts.sum()), (len(test.rows), 1))


def _require_affordable(experiment: Experiment, joint: Joint, sampler: Sampler, n_folds: int, insist: bool) -> None:
    table, dimension, rows_read = experiment.rows.table, joint.dimension(), 0
    if (column := experiment.schema.pool_by) is not None:
        rows_read = 4 * dimension * len(table.factorised(table.position_of[column])[1])
        dimension += rows_read // 16
    elif experiment.options.get("semi_supervised"):
        rows_read = len(experiment.unlabelled.rows) * len(table.columns) * len(joint.classes)
    seconds = n_folds * sampler.expected_seconds(dimension, rows_read)
    if seconds > _PATIENCE and not insist:
        raise UnavailableError(
            f"its {dimension:,} parameters would take about {seconds / 60:,.0f} minutes. "
            "To run it all the same, name 'nuts' in methods."
        )
    check_size_of_draws(joint, sampler)


def _predict(
    experiment: Experiment, estimator: Classifier, folds: list[Fold], padding: dict[Name, int]
) -> tuple[Array, list[Diagnostics | Approximation]]:
    parts, diagnostics = [], []
    for train, test in folds:
        predictor = experiment.fit(estimator, train, padding)
        parts.append(experiment.log_proba(predictor, test.rows))
        if verdict := predictor.run.diagnostics if predictor.run else getattr(predictor, "approximation", None):
            diagnostics.append(verdict)
    return np.concatenate(parts), diagnostics


def _worst(verdicts: list[Diagnostics | Approximation]) -> dict[str, float]:
    if not (runs := [run for run in verdicts if isinstance(run, Diagnostics)]):
        return {}
    r_hat, ess, divergences = np.array([(run.r_hat, run.ess, run.divergences) for run in runs]).T
    return {"r_hat": r_hat.max(), "ess": ess.min(), "divergences": divergences.sum()}


def _findings(rows: dict[str, dict[str, float]], verdicts: list[Diagnostics | Approximation]) -> list[str]:
    """`rows` are those of our own methods."""
    notes = []
    for name, kind in ("NUTS", Diagnostics), ("SVI", Approximation):
        runs = [run for run in verdicts if isinstance(run, kind)]
        if failed := [run for run in runs if not run.converged]:
            notes.append(
                f"{name} has not converged in {len(failed)} of {len(runs)} folds: {'; '.join(failed[0].problems())}."
            )
    plain = next((rows[method] for method in ("exact", "nuts", "svi", "map", "mle") if method in rows), None)
    if plain and plain["gain"] < -2 * plain["gain_se"]:
        notes.append("By log loss, plain naive Bayes's probabilities are worse here than the base rate's.")
    if plain and plain["overconfidence"] > max(2 * plain["overconfidence_se"], 0.01):
        notes.append(
            f"Naive Bayes is overconfident here: it is {plain['accuracy'] + plain['overconfidence']:.0%} sure on "
            f"average, and right {plain['accuracy']:.0%} of the time. {_remedy(plain, rows.get(CALIBRATED))}"
        )
    elif CALIBRATED in rows:
        notes.append(f"CalibratedNaiveBayes {against_base_rate(rows[CALIBRATED])}.")
    return notes


def _remedy(plain: dict[str, float], calibrated: dict[str, float] | None) -> str:
    if calibrated is None:
        return "CalibratedNaiveBayes corrects for that, but was not scored, so it may not beat the base rate."
    change = f"takes the log loss from {plain['log_loss']:.3f} to {calibrated['log_loss']:.3f}"
    return f"CalibratedNaiveBayes {change}, and {against_base_rate(calibrated)}."
