"""From the joint density to a `Fit`, by each method."""

from typing import Any

from bayesnb.conjugate.factor import Parameters
from bayesnb.conjugate.rules import EXACT, MAP, MLE, PointRule, Rule
from bayesnb.errors import UnavailableError
from bayesnb.inference.closed_form import ClosedForm
from bayesnb.inference.draws import Draws
from bayesnb.inference.fit import Fit
from bayesnb.inference.nuts import Sampler, sample
from bayesnb.inference.point import Point, estimate
from bayesnb.inference.pooled import PooledDraws, PooledPoint
from bayesnb.inference.svi import approximate
from bayesnb.inference.target import Plan, plan
from bayesnb.limits import check_array_size
from bayesnb.model.joint import Joint, by_block

# Each method, with the rule by which its closed forms predict.
METHODS: dict[str, Rule] = {"mle": MLE, "map": MAP, "exact": EXACT, "nuts": EXACT, "svi": EXACT}
DRAWING = ("nuts", "svi")


def infer(method: str, joint: Joint, sampler: Sampler) -> Fit:
    if isinstance(rule := METHODS[method], PointRule):
        return at_point(joint, sampler, estimate(joint, rule), rule=rule)
    if method == "exact":
        joint.require_closed_form("method='exact'", "Use method='nuts', or method='map' for the mode.")
        return ClosedForm(joint, sampler)
    check_size_of_draws(joint, sampler)
    return by_drawing(method, joint, sampler, plan(joint.factors, sampler.padding))


def by_drawing(method: str, joint: Joint, sampler: Sampler, plan: Plan) -> Draws:
    details: dict[str, Any] = {"used_unlabelled": plan.target.unlabelled is not None}
    if method == "nuts":
        draws, details["run"] = sample(plan, sampler)
    else:
        draws, details["approximation"] = approximate(plan, sampler)
    return of_draws(joint, sampler, by_block(draws), **details)


def at_point(joint: Joint, sampler: Sampler, parameters: dict[str, Parameters], **details: Any) -> Point:
    return (PooledPoint if joint.groups else Point)(joint, sampler, parameters, **details)


def of_draws(joint: Joint, sampler: Sampler, parameters: dict[str, Parameters], **details: Any) -> Draws:
    return (PooledDraws if joint.groups else Draws)(joint, sampler, parameters, **details)


def require_pooling(method: str) -> None:
    if method in ("mle", "exact"):
        why = "is a prior, which MLE ignores" if method == "mle" else "has no exact posterior"
        raise UnavailableError(f"Pooling {why}. Use method='nuts' or method='svi', or method='map' for the mode.")


def check_size_of_draws(joint: Joint, sampler: Sampler) -> None:
    remedy = "Use method='exact', which needs no draws, or keep fewer levels and words."
    remedy = "Lower draws=, or use method='map'." if joint.groups else remedy
    check_array_size("The NUTS draws", remedy, draws=sampler.chains * sampler.draws, parameters=joint.dimension())
