"""The calibrated model as NumPyro and ArviZ read it."""

from typing import Any

import numpy as np
import xarray as xr
from scipy import special, stats

from bayesnb.analysis.datatree import TARGET, Labeller, as_datatree
from bayesnb.analysis.replicates import prior_draw_count
from bayesnb.backend.arrays import Array
from bayesnb.backend.threads import row_blocks
from bayesnb.calibration.arrays import as_classes
from bayesnb.calibration.posterior import Draws
from bayesnb.calibration.predictor import Calibrated, joint_name
from bayesnb.calibration.prior import OWN_SD, SHARED_SD
from bayesnb.calibration.training import model_arguments
from bayesnb.data.labels import Labelled
from bayesnb.limits import check_array_size


def to_datatree(fit: Calibrated, rows: Labelled | None) -> xr.DataTree:
    labeller, chains, random = Labeller(fit.classes), fit.sampler.chains, np.random.default_rng([fit.sampler.seed, 1])
    draws, prior = fit.draws(fit.n_draws), _prior_draws(fit, prior_draw_count(fit.inputs.tables), random)
    groups = {
        "posterior": _parameters(fit, draws, labeller),
        "prior": _parameters(fit, prior, labeller),
        "log_prior": xr.Dataset({name: labeller.array(own, chains=chains) for name, own in _log_prior(fit, draws)}),
    }
    if fit.run is not None:
        groups["sample_stats"] = labeller.sample_stats(fit.run.stats)
    if rows is None:
        return as_datatree(groups)

    rows = rows.with_labels().written_out()
    check_array_size(
        "The log likelihood", "Pass fewer rows, or lower draws=.", draws=fit.n_draws, rows=rows.table.n_rows
    )
    arguments, row = model_arguments(fit, rows), labeller.row_dimension(rows.table.index.to_flat_index().tolist())
    (log_likelihood, predicted), (_, imagined) = (_of_rows(fit, own, arguments, random) for own in (draws, prior))
    if rows.table.is_sampled:
        log_likelihood *= arguments["observations"]
    by_row = {"log_likelihood": log_likelihood, "posterior_predictive": predicted, "prior_predictive": imagined}
    groups |= {name: xr.Dataset({TARGET: labeller.array(values, [row], chains)}) for name, values in by_row.items()}
    return as_datatree(groups | {"observed_data": xr.Dataset({TARGET: labeller.array(arguments["y"], [row])})})


def _parameters(fit: Calibrated, draws: Draws, labeller: Labeller) -> xr.Dataset:
    design, chains = fit.posterior.design, fit.sampler.chains
    named = list(zip(map(joint_name, fit.columns), design.effects, strict=True))
    terms = [f"{name} ({view})" for name, effect in named for view, _ in effect.readings]
    sizes = [(name, kind, size) for name, effect in named[1:] for kind, size in effect.groups]
    coefficients = [f"{name} ({kind} {place + 1})" for name, kind, size in sizes for place in range(size)]
    delta = draws.delta.astype(float)
    arrays = {"bias": labeller.array(as_classes(delta[:, 0], len(fit.classes)), ["outcome"], chains)}
    if len(fit.classes) == 2:
        # A constant has no R-hat, so the first class's zero is shared out.
        arrays["bias"] -= arrays["bias"].mean("outcome")
    if terms:
        arrays["weight"] = labeller.array(draws.weight.copy(), [labeller.dimension("term", "", terms)], chains)
    if coefficients:
        dims = [labeller.dimension("coefficient", "", coefficients), *["outcome"] * (design.n_outputs > 1)]
        arrays["delta"] = labeller.array(delta[:, 1:] if design.n_outputs > 1 else delta[:, 1:, 0], dims, chains)
    return xr.Dataset(arrays)


def _prior_draws(fit: Calibrated, count: int, random: np.random.Generator) -> Draws:
    prior, shape = fit.posterior.state.prior, (count, *fit.posterior.state.delta.shape)
    shared = random.normal(0, SHARED_SD, (count, len(prior.pooling())))
    weight = random.lognormal(prior.centre + shared[:, prior.family], OWN_SD)
    return Draws(random.normal(0, np.sqrt(prior.variance[prior.group, None]), shape), weight, weight, np.zeros(0))


def _log_prior(fit: Calibrated, draws: Draws) -> list[tuple[str, Array]]:
    """Up to a constant, with the shared weights integrated out."""
    prior, logs = fit.posterior.state.prior, np.log(draws.weight)
    weight = [-prior.weight_pull(own) @ (own - prior.centre) / 2 - own.sum() for own in logs]
    delta = stats.norm.logpdf(draws.delta, 0, np.sqrt(prior.variance[prior.group, None])).sum(axis=(1, 2))
    return [("weight", np.array(weight)), ("delta", delta)]


def _of_rows(
    fit: Calibrated, draws: Draws, arguments: dict[str, Any], random: np.random.Generator
) -> tuple[Array, Array]:
    """The log likelihood of the labels and labels drawn anew, both (draw, row)."""
    y, count = arguments["y"], len(draws.delta)
    log_likelihood, predicted = np.empty((count, len(y))), np.empty((count, len(y)), int)
    for rows in row_blocks(len(y), count * len(fit.classes)):
        scores = as_classes(draws.scores(arguments["terms"][..., rows], arguments["features"][rows]), len(fit.classes))
        log_prob = special.log_softmax(scores + fit.posterior.design.log_shares, axis=-1)
        log_likelihood[:, rows] = log_prob[np.arange(len(log_prob)), :, y[rows]].T
        predicted[:, rows] = (log_prob + random.gumbel(size=log_prob.shape)).argmax(axis=-1).T
    return log_likelihood, predicted
