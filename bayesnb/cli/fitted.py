"""What the commands need to know of either estimator."""

from bayesnb.calibration.predictor import Calibrated
from bayesnb.data.schema import Schema
from bayesnb.estimators.base import Classifier
from bayesnb.model.tally import Tally


def schema_and_tally(model: Classifier) -> tuple[Schema, Tally]:
    schema, predictor, _ = model._state
    return schema, (predictor.tables if isinstance(predictor, Calibrated) else predictor).model.tally
