"""The calibrated model. `mode.py` and `laplace.py` are a quick route to the normal approximation of this density."""

import operator
from typing import Any

import numpy as np

from bayesnb.backend.arrays import Array, namespace
from bayesnb.backend.deferred import dist, jnp, numpyro
from bayesnb.backend.streams import Stream
from bayesnb.calibration.arrays import Floats, Rows
from bayesnb.calibration.design import Design
from bayesnb.calibration.prior import OWN_SD, SHARED_SD, Prior
from bayesnb.limits import check_array_size


def model(
    terms: Array,
    features: Array,
    y: Array | None = None,
    observations: Array | float = 1.0,
    *,
    log_shares: Array,
    centre: Array,
    kind: Array,
    scale: Array,
) -> None:
    """`terms` are ℓ (term, output, row), each row left out. `features` are φ (row, coefficient), the first all 1.

    `kind` (term, kind) marks the terms that share a weight, `centre` is the prior mean of their logarithms, and
    `scale` is each coefficient's prior standard deviation.
    """
    shared = numpyro.sample("shared", dist.Normal(0, SHARED_SD).expand([kind.shape[1]]).to_event(1))
    weight = numpyro.sample("weight", dist.LogNormal(centre + kind @ shared, OWN_SD).to_event(1))
    delta = numpyro.sample("delta", dist.Normal(0, scale[:, None]).expand([len(scale), terms.shape[1]]).to_event(2))
    score = jnp.einsum("t,tkr->rk", weight, terms) + features @ delta
    # Two classes have one output, and the first scores zero.
    score = jnp.pad(score, ((0, 0), (len(log_shares) - score.shape[1], 0)))
    with numpyro.plate("row", len(score)), numpyro.handlers.scale(scale=observations):
        numpyro.sample("y", dist.Categorical(logits=log_shares + score), obs=y)


def prior_arguments(design: Design, prior: Prior) -> dict[str, Floats]:
    kind = prior.family[:, None] == range(prior.family.max(initial=-1) + 1)
    scale = prior.variance[prior.group] ** 0.5
    return {"log_shares": design.log_shares, "centre": prior.centre, "kind": kind.astype(float), "scale": scale}


def row_arguments(stream: Stream[Rows], design: Design) -> dict[str, Any]:
    """Of training rows, written out in full."""
    n_rows = stream.total(lambda rows: [len(rows.label)])[0]
    width = design.coefficients[-1].stop + design.terms[-1].stop * design.n_outputs
    check_array_size("The model's rows", "Use fewer rows. method='map' fits without them.", rows=n_rows, values=width)

    def of_chunk(rows: Rows) -> list[tuple[Array, ...]]:
        chunk = design.chunk(rows, left_out=True)
        terms, features = design.layout.terms(chunk, left_out=True), design.layout.features(chunk.cells)
        return [(terms, namespace(terms).hstack(features), rows.label, rows.weight)]

    terms, features, y, observations = map(np.concatenate, zip(*stream.total(of_chunk, operator.add), strict=True))
    return {"terms": terms.transpose(1, 2, 0).copy(), "features": features, "y": y, "observations": observations}
