"""From a fit to NumPyro and back: the model column by column, rows for it, and draws of its sites."""

import copy
import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from bayesnb.backend.arrays import Array
from bayesnb.backend.deferred import HANDLERS, jax, numpyro
from bayesnb.backend.device import HOST
from bayesnb.conjugate.dirichlet import Counts, Dirichlet
from bayesnb.conjugate.factor import Coordinates, Factor, Parameters
from bayesnb.encoding.source import Source
from bayesnb.errors import InputError, UnavailableError, listed
from bayesnb.families.part import Part
from bayesnb.inference.draws import Draws
from bayesnb.inference.fit import Fit
from bayesnb.inference.optimise import find_mode
from bayesnb.model.generative import CLASSES, Columns, Model, sample_prior
from bayesnb.model.joint import Joint
from bayesnb.model.names import name_parts
from bayesnb.model.tally import CLASS
from bayesnb.priors.stated import Stated


def numpyro_model(joint: Joint) -> Model:
    parts = name_parts(joint)
    factors = {name: part.factor for name, part in parts.items()}
    if isinstance(prior := joint.class_prior, Dirichlet):
        counts = Counts(joint.class_counts, prior.tables)
        factors = {CLASSES: Factor(prior._replace(concentration=prior.concentration[0]), counts)} | factors
    coordinates = {name(key): where for name, factor in factors.items() for key, where in _coordinates(factor).items()}
    if not joint.groups:
        return Model(factors, parts, joint.fixed_log_shares, joint.log_constant(), coordinates)
    block_of = {part: block for block, likelihood in joint.likelihoods.items() for part in likelihood.parts}
    for name, factor in factors.items():
        block, index = (block_of[parts[name]], parts[name].index) if name in parts else (CLASS, 0)
        if block in joint.variation:
            factors[name] = Factor(*joint.variation[block].of_part(index, factor.prior, joint.groups.statistics[block]))
    return Model(factors, parts, joint.fixed_log_shares, joint.log_constant(), coordinates, joint.groups.shares)


def _coordinates(factor: Factor) -> Coordinates:
    if factor.is_conjugate:
        return factor.posterior.coordinates()
    if not isinstance(factor.prior, Stated):
        return {}
    laplace, _ = find_mode(factor, prior=True, jacobian=True)
    with HOST.scope():
        return jax.tree.map(np.asarray, factor.prior.coordinates(laplace.centre, laplace.scale))


def observed_columns(joint: Joint, model: Model, source: Source) -> Columns:
    everything, log_jacobian = slice(0, source.n_rows), np.zeros(source.n_rows)
    observed: dict[Part, object] = {}
    for likelihood in joint.likelihoods.values():
        cells = likelihood.encoder.read(source)(everything)
        log_jacobian += likelihood.encoder.log_jacobian(cells)
        observed |= {part: part.observed(cells) for part in likelihood.parts}
    return Columns({name: observed[part] for name, part in model.parts.items()}, log_jacobian)


def from_samples(fit: Fit, model: Model, samples: Mapping[str, Any]) -> Draws:
    """The samples are those of the model's sites, with the axis (draw) or the axes (chain, draw) in front."""
    if fit.joint.groups:
        raise UnavailableError(
            "with_draws cannot take a pooled model's samples, since its groups follow from the training statistics. "
            "Predict from them with numpyro.infer.Predictive, or fit with method='nuts' or 'svi'."
        )
    # JAX remembers the precision in which it first met an array, and the user's may not be ours.
    priors = {name: Factor(copy.deepcopy(factor.prior), None) for name, factor in model.factors.items()}
    model = Model(priors, model.parts, model.fixed_log_shares)
    sites, (chains, draws) = _latent_sites(model, samples)

    def theta(values: Parameters) -> dict[Any, Parameters]:
        with numpyro.handlers.substitute(data=values):
            return {name: sample_prior(name, factor.prior) for name, factor in model.factors.items()}

    with HOST.scope(), HANDLERS:
        drawn = jax.tree.map(np.asarray, jax.jit(jax.vmap(theta, axis_size=chains * draws))(sites))
    for name, own in drawn.items():
        if any(np.isnan(values).any() for values in own.values()):
            raise InputError(
                f"The samples of {name('…')!r} hold NaN or impossible values. Check that the run converged."
            )
    by_part = {part: drawn[name] for name, part in model.parts.items()}
    parameters = {
        name: likelihood.join({part: by_part[part] for part in likelihood.parts}, chains * draws)
        for name, likelihood in fit.joint.likelihoods.items()
    }
    if CLASSES in drawn:
        parameters[CLASS] = {"log_prob": drawn[CLASSES]["log_prob"][:, None]}
    sampler = replace(fit.sampler, chains=chains, draws=draws)
    return Draws(fit.joint, sampler, parameters, used_unlabelled=fit.used_unlabelled)


def _latent_sites(model: Model, samples: Mapping[str, Any]) -> tuple[Parameters, tuple[int, int]]:
    """Each as (draw, ...), and the number of chains and of draws in each."""
    if not isinstance(samples, Mapping):
        raise InputError(f"with_draws takes a mapping such as mcmc.get_samples(), not a {type(samples).__name__}.")
    with HOST.scope(), HANDLERS:
        anywhere = numpyro.handlers.substitute(
            numpyro.handlers.seed(model, 0), substitute_fn=numpyro.infer.init_to_feasible
        )
        trace = numpyro.handlers.trace(anywhere).get_trace(rows=0)
        latent = {name: site["fn"] for name, site in trace.items() if site["type"] == "sample"}
        sites, leading = {}, set()
        for name, distribution in latent.items():
            values, shape = _values_of(name, samples), distribution.shape()
            front = values.shape[: values.ndim - len(shape)]
            if front + shape != values.shape or len(front) not in (1, 2) or not values.size:
                raise InputError(
                    f"The samples of {name!r} have shape {values.shape}, not (draws, *{shape}). Pass those of model_."
                )
            leading.add((math.prod(front[:-1]), front[-1]))
            sites[name] = values.reshape(-1, *shape)
    if len(leading) > 1:
        raise InputError(
            f"The sites have different numbers of chains and draws: {listed(sorted(leading))}. Pass those of one run."
        )
    return sites, leading.pop() if leading else (1, 1)


def _values_of(site: str, samples: Mapping[str, Any]) -> Array:
    """ArviZ's posterior has a standard deviation in the place of a precision."""
    if site in samples:
        return np.asarray(samples[site], dtype=float)
    if (sd := "_sd".join(site.rsplit("_precision", 1))) in samples:
        return np.asarray(samples[sd], dtype=float) ** -2
    raise InputError(f"The samples lack the site {site!r} of model_. They have {listed(list(samples))}.")
