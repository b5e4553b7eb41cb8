"""A fit for another population, in which only the classes' shares differ."""

from dataclasses import replace

from bayesnb.calibration.predictor import Calibrated
from bayesnb.inference.draws import Draws
from bayesnb.inference.fit import Fit
from bayesnb.inference.point import Point
from bayesnb.model.assumptions import Assumptions
from bayesnb.model.tally import CLASS


def moved_fit(fit: Fit, stated: Assumptions) -> Fit:
    stated.require_classes(fit.classes)
    assumptions = fit.joint.assumptions._replace(class_prior=stated.class_prior, class_concentration=None)
    fixed = assumptions.of_classes(fit.classes)
    if fit.joint.groups:
        return replace(fit, joint=replace(fit.joint, assumptions=assumptions))
    joint = replace(fit.joint, assumptions=assumptions, class_prior=fixed)
    if isinstance(fit, Point | Draws):
        return replace(
            fit, joint=joint, parameters={name: own for name, own in fit.parameters.items() if name != CLASS}
        )
    return replace(fit, joint=joint)


def moved_calibrated(fit: Calibrated, stated: Assumptions) -> Calibrated:
    tables = moved_fit(fit.inputs.tables, stated)
    return replace(fit, inputs=replace(fit.inputs, tables=tables), log_shares=tables.log_shares)
