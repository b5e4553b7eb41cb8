"""Opening a saved model."""

import os

from bayesnb import storage
from bayesnb.errors import InputError
from bayesnb.estimators.base import Classifier
from bayesnb.estimators.calibrated import CalibratedNaiveBayes
from bayesnb.estimators.naive_bayes import NaiveBayes

_ESTIMATORS = {estimator.__name__: estimator for estimator in (NaiveBayes, CalibratedNaiveBayes)}


def load(path: str | os.PathLike[str]) -> Classifier:
    """The fitted estimator that `save` wrote. The file holds no code, and nothing in it is run.

    A model with a `CustomFamily` needs that class to be defined or imported first.
    """
    saved = storage.read(path)
    if saved.estimator not in _ESTIMATORS:
        raise InputError(f"Cannot load {path}: {saved.estimator!r:.60} is not an estimator here. Upgrade bayesnb.")
    try:
        model = _ESTIMATORS[saved.estimator](**saved.settings)
    except TypeError as error:
        raise InputError(
            f"Cannot load {path}: its settings are not those of a {saved.estimator}. Fit and save it anew."
        ) from error
    model._fitted = saved.fitted
    return model
