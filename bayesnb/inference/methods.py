"""From the joint density to a `Fit`, by each method."""

from bayesnb.conjugate.rules import EXACT, MAP, MLE, PointRule, Rule
from bayesnb.inference.closed_form import ClosedForm
from bayesnb.inference.draws import Draws
from bayesnb.inference.fit import Fit
from bayesnb.inference.nuts import Sampler, sample
from bayesnb.inference.point import Point, estimate
from bayesnb.inference.target import Plan, plan
from bayesnb.limits import check_array_size
from bayesnb.model.joint import Joint, by_block

# Each method, with the rule by which its closed forms predict.
METHODS: dict[str, Rule] = {"mle": MLE, "map": MAP, "exact": EXACT, "nuts": EXACT}


def infer(method: str, joint: Joint, sampler: Sampler) -> Fit:
    if isinstance(rule := METHODS[method], PointRule):
        return Point(joint, sampler, estimate(joint, rule), rule=rule)
    if method == "exact":
        joint.require_closed_form("method='exact'", "Use method='nuts', or method='map' for the mode.")
        return ClosedForm(joint, sampler)
    check_size_of_draws(joint, sampler)
    return by_nuts(joint, sampler, plan(joint.factors, sampler.padding))


def by_nuts(joint: Joint, sampler: Sampler, plan: Plan) -> Draws:
    draws, run = sample(plan, sampler)
    return Draws(joint, sampler, by_block(draws), run=run, used_unlabelled=plan.target.unlabelled is not None)


def check_size_of_draws(joint: Joint, sampler: Sampler) -> None:
    remedy = "Use method='exact', which needs no draws, or keep fewer levels and words."
    check_array_size("The NUTS draws", remedy, draws=sampler.chains * sampler.draws, parameters=joint.dimension())
