"""Any scikit-learn classifier in a comparison. It sees the user's own X and labels."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing
from sklearn.utils.validation import has_fit_parameter

from bayesnb.backend.arrays import Scores, log
from bayesnb.comparison.experiment import USUAL_METHODS, Experiment, chosen_methods
from bayesnb.comparison.folds import Part, Units
from bayesnb.comparison.result import BASE_RATE
from bayesnb.data.labels import label_array
from bayesnb.encoding.order import places
from bayesnb.errors import InputError
from bayesnb.estimators.base import Classifier


def named_methods(methods: Sequence[str] | Mapping[str, Any] | None) -> dict[str, Any]:
    """By its name in the results: one of our methods' names, or an estimator."""
    if not isinstance(methods, Mapping):
        if hasattr(methods, "fit") or any(hasattr(method, "fit") for method in methods or ()):
            raise InputError("Give each estimator a name, as in methods={'forest': forest, 'ours': 'calibrated'}.")
        return {method: method for method in (USUAL_METHODS if methods is None else chosen_methods(methods))}
    for name, method in methods.items():
        if not isinstance(name, str) or name == BASE_RATE:
            raise InputError(f"methods has the name {name!r}. Use a string other than {BASE_RATE!r}.")
        if isinstance(method, str):
            chosen_methods(method)
        else:
            require_probabilities(f"methods[{name!r}]", method)
    return dict(methods)


def require_probabilities(name: str, model: Any) -> None:
    if isinstance(model, type) or not hasattr(model, "fit"):
        raise InputError(f"{name} is {model!r:.60}. Pass a classifier, such as LogisticRegression().")
    if not hasattr(model, "predict_proba"):
        raise InputError(f"{name} has no predict_proba. Wrap it in sklearn.calibration.CalibratedClassifierCV.")


class Guest(NamedTuple):
    name: str
    estimator: Any
    X: Any
    experiment: Experiment

    def log_proba(self, train: Part, test: Part) -> Scores:
        """Among all the classes, of which the training rows may lack some."""
        classes, outcome, dtype = self.experiment.rows.labels
        model = clone(self.estimator)
        rows, arguments = self._weighted(model, train)
        try:
            model.fit(self._take(rows), label_array(classes, dtype)[outcome[rows]], **arguments)
            proba = model.predict_proba(self._take(test.rows))
        except (TypeError, ValueError) as error:
            remedy = "" if isinstance(error, InputError) else " It gets X as it is, so put any encoding in a Pipeline."
            raise InputError(f"{self.name!r} failed on a fold: {str(error).rstrip('.')}.{remedy}") from error
        result = np.zeros((len(test.rows), len(classes)))
        result[:, places(model.classes_.tolist(), label_array(classes, dtype).tolist())] = proba
        return log(result)

    def _take(self, rows: np.ndarray) -> Any:
        if isinstance(self.X, Mapping) or sparse.issparse(self.X):
            return self.experiment.rows.table.take(rows).data
        return _safe_indexing(self.X, rows)

    def _weighted(self, model: Any, train: Part) -> tuple[np.ndarray, dict[str, Any]]:
        """The rows to fit, and the further arguments of `fit`."""
        table, group = self.experiment.rows.table, self.experiment.group
        last, prefix = (model.steps[-1][1], f"{model.steps[-1][0]}__") if isinstance(model, Pipeline) else (model, "")
        arguments: dict[str, Any] = {}
        if isinstance(last, Classifier):
            last.set_params(weights=last.weights or self.experiment.options["weights"])
            if group is not None and has_fit_parameter(last, "groups"):
                arguments[f"{prefix}groups"] = group[train.rows]
        if table.weight is None:
            return train.rows, arguments
        if has_fit_parameter(last, "sample_weight"):
            # The scale of sampling weights means nothing, but would set how much a penalty counts.
            weight = train.weight / train.weight.mean() if table.is_sampled else train.weight
            return train.rows, arguments | {f"{prefix}sample_weight": weight}
        if table.is_sampled or (train.weight % 1).any():
            raise InputError(
                f"{self.name!r} takes no sample_weight. Leave it out of methods, or leave out the weights."
            )
        return Units.of(train, whole=False).row, arguments
