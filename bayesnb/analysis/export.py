"""A fit as ArviZ reads it."""

from functools import cache, partial
from typing import Any

import numpy as np
import xarray as xr

from bayesnb.analysis.datatree import Labeller, as_datatree
from bayesnb.analysis.groups import group_variables
from bayesnb.analysis.replicates import prior_draw_count, row_groups
from bayesnb.analysis.variables import Selection, prior_draws
from bayesnb.data.labels import Labelled
from bayesnb.data.schema import Schema
from bayesnb.errors import UnavailableError, listed, warn
from bayesnb.inference.fit import Fit
from bayesnb.inference.pooled import Pooled
from bayesnb.inference.predictor import PRIOR_TERM
from bayesnb.model.names import name_parts
from bayesnb.model.tally import CLASS


def to_datatree(fit: Fit, schema: Schema, rows: Labelled | None, columns: Any, *, is_joint: bool) -> xr.DataTree:
    joint, chains, n_prior = fit.joint, fit.sampler.chains, prior_draw_count(fit)
    selection, labeller = Selection.of(fit, schema, columns), Labeller(fit.classes, name_parts(joint))
    if selection.too_large:
        first, size = next(iter(selection.too_large.items()))
        warn(
            f"Left {listed(list(selection.too_large), 4)} out of the export ({size}), since ArviZ would be slow on "
            f"so many parameters. To choose what is exported, pass for example columns=[{first!r}]."
        )
    own = group_variables(fit, selection, is_chosen=columns is not None) if isinstance(fit, Pooled) else []
    groups = {
        "posterior": labeller.dataset([*selection.variables(joint, fit.draws), *own], chains),
        "log_prior": _log_prior(fit, selection, labeller),
    }
    if fit.run is not None:
        groups["sample_stats"] = labeller.sample_stats(fit.run.stats)
    prior = cache(partial(prior_draws, fit, count=n_prior))
    try:
        groups["prior"] = labeller.dataset(selection.variables(joint, prior), chains)
    except UnavailableError as error:
        warn(f"The export has no prior groups. {error}")
    if rows is not None:
        groups |= row_groups(
            fit,
            rows,
            selection,
            labeller,
            prior if "prior" in groups else None,
            is_joint=is_joint,
            is_chosen=columns is not None,
        )
    return as_datatree(groups)


def _log_prior(fit: Fit, selection: Selection, labeller: Labeller) -> xr.Dataset:
    """A variable for each block. The priors of other blocks have no say, unless unlabelled rows tie them together."""
    arrays = {}
    for name in [CLASS, *(fit.joint.likelihoods if fit.used_unlabelled else selection.blocks)]:
        if factors := fit.joint.factors_of(name):
            density = np.sum([factor.prior.log_prob(fit.draws(name)) for factor in factors], axis=0)
            label = labeller.name(PRIOR_TERM, "prob") if name == CLASS else name
            arrays[label] = labeller.array(density, chains=fit.sampler.chains)
    return xr.Dataset(arrays)
