"""From a model to its `Fit`, by each method."""

from typing import Any

from bayesnb.inference.fit import Fit
from bayesnb.inference.nuts import Sampler, sample
from bayesnb.inference.point import estimate
from bayesnb.inference.target import plan
from bayesnb.limits import require_room
from bayesnb.model.model import Assumptions, Model
from bayesnb.model.tally import Tally

METHODS = ("mle", "map", "exact", "nuts")


def model_for(method: Any, tally: Tally, assumptions: Assumptions) -> Model:
    model = Model(tally, assumptions, "exact" if method == "nuts" else method)
    # A prior that does not suit the classes should fail now, not at the first prediction.
    _ = model.factors, model.fixed_log_shares
    return model


def infer(method: str, model: Model, sampler: Sampler) -> Fit:
    if method == "exact":
        model.require_closed_form("method='exact'", "Use method='nuts', or method='map' for the mode.")
        return Fit(model, sampler)
    if method == "nuts":
        require_room_for_draws(model, sampler)
        return Fit(model, sampler, run=sample(plan(model.factors, sampler.room), sampler))
    return Fit(model, sampler, point=estimate(model))


def parameter_count(model: Model) -> int:
    return sum(factor.prior.dimension for factor in model.factors.values())


def require_room_for_draws(model: Model, sampler: Sampler) -> None:
    remedy = "Use method='exact', which needs no draws, or keep fewer levels and words."
    require_room("The NUTS draws", remedy, draws=sampler.chains * sampler.draws, parameters=parameter_count(model))
