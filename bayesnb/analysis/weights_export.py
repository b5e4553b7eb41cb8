"""The calibrated model's weights as ArviZ reads them."""

import xarray as xr

from bayesnb.analysis.datatree import Labeller, as_datatree
from bayesnb.calibration.predictor import Calibrated


def weights_datatree(fit: Calibrated) -> xr.DataTree:
    run, chains = fit.require_run("to_arviz"), fit.tables.sampler.chains
    labeller, draws = Labeller(fit.weighed_classes), fit.weight_draws or {}
    posterior = {"bias": labeller.array(draws["bias"].copy(), ["outcome"], chains)}
    if fit.layout.terms:
        term = labeller.dimension("term", "", [f"{term.name} ({term.view})" for term in fit.layout.terms])
        posterior["weight"] = labeller.array(draws["weight"].copy(), [term], chains)
    groups = {
        "posterior": xr.Dataset(posterior),
        "log_prior": xr.Dataset({"weight": labeller.array(fit.prior.log_kernel(draws), chains=chains)}),
        "sample_stats": labeller.sample_stats(run.stats),
    }
    return as_datatree(groups)
