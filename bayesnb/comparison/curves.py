"""How the methods' scores change with the number of training rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayesnb.backend.arrays import Array
from bayesnb.comparison.experiment import Experiment, chosen_methods, quietly
from bayesnb.comparison.folds import Units
from bayesnb.errors import InputError
from bayesnb.priors.options import check_whole

_TEST_SHARE, _MOST_TEST_ROWS = 0.3, 2000


def learning_curves(
    X: Any,
    y: Any,
    *,
    sample_weight: Any = None,
    sizes: Sequence[int] | None = None,
    methods: Sequence[str] = ("mle", "map", "exact"),
    repeats: int = 20,
    random_state: int | None = 0,
    **options: Any,
) -> pd.DataFrame:
    """Held-out scores against training rows, from a handful upwards, for `plots.learning_curves`.

    Every training set has a row of each class, and all methods see the same sets. Standard errors are over
    the `repeats`. `infinite` is the share of test rows whose true class got probability zero.
    """
    check_whole("repeats", repeats, 2)
    experiment = Experiment.of(X, y, sample_weight, options | {"random_state": random_state})
    units = Units.of(experiment.labelled, whole=experiment.rows.table.is_sampled)
    rows, outcome = np.arange(len(units.row)), experiment.rows.labels.outcome[units.row]
    n_test, fewest = min(int(_TEST_SHARE * len(rows)), _MOST_TEST_ROWS), len(experiment.rows.labels.classes)
    most = len(rows) - n_test
    if n_test == 0 or most < fewest:
        raise InputError(f"{len(rows)} rows of {fewest} classes are too few for learning curves.")
    if sizes is None:
        sizes = np.unique(np.geomspace(min(2 * fewest, most), most, 8).round().astype(int)).tolist()
    for size in sizes:
        check_whole("A training size", size, fewest, most)
    rng, records = np.random.default_rng(random_state), []
    estimators = {method: experiment.estimator(method) for method in chosen_methods(methods)}
    with quietly():
        for _ in range(repeats):
            order = _each_class_first(rng.permutation(rows), outcome)
            test = order[most:]
            for size in sizes:
                for method, estimator in estimators.items():
                    log_proba = experiment.log_proba(
                        experiment.fit(estimator, units.part(order[:size])), units.row[test]
                    )
                    loss = -log_proba[np.arange(n_test), outcome[test]]
                    scores = [loss, log_proba.argmax(axis=1) == outcome[test], np.isinf(loss)]
                    records.append((method, size, *np.average(scores, axis=1, weights=units.weight[test])))
    frame = pd.DataFrame(records, columns=["method", "rows", "log_loss", "accuracy", "infinite"])
    grouped = frame.groupby(["method", "rows"], sort=False)
    curves = grouped.mean().join(grouped[["log_loss", "accuracy"]].sem().add_suffix("_se"))
    return curves[["log_loss", "log_loss_se", "accuracy", "accuracy_se", "infinite"]].reset_index()


def _each_class_first(rows: Array, outcome: Array) -> Array:
    first = np.unique(outcome[rows], return_index=True)[1]
    return np.concatenate([rows[first], np.delete(rows, first)])
