"""The calibrated model's terms and weights in a file."""

import numpy as np

from bayesnb.calibration.newton import Mode
from bayesnb.calibration.predictor import Calibrated
from bayesnb.calibration.terms import Layout, Reading, Term
from bayesnb.calibration.weights import WeightPrior
from bayesnb.data.schema import Group
from bayesnb.inference.fit import Fit
from bayesnb.storage import runs
from bayesnb.storage.values import Section


def describe(fit: Calibrated) -> Section:
    terms = [
        Section(
            columns=list(term.columns),
            view=term.view,
            score=places[0],
            less=[p for p in places[1:] if p >= 0],
            damping=term.damping,
        )
        for term, places in zip(fit.layout.terms, fit.layout.places.tolist(), strict=True)
    ]
    return Section(
        terms=terms,
        summed_groups=list(fit.layout.whole),
        classes=list(fit.weighed_classes),
        prior=Section(cost=fit.prior.cost, sd=fit.prior.sd, bias_sd=fit.prior.bias_sd),
        mode=Section(weight=fit.mode.weight, bias=fit.mode.bias, curvature=fit.mode.curvature),
        draws=None if fit.weight_draws is None else Section(fit.weight_draws),
        run=runs.describe(fit.run),
        rows=fit.n_rows,
        weight_scale=fit.scale,
        copies=[Section(column=column, of=original) for column, original in fit.copies.items()],
    )


def restore(section: Section, tables: Fit) -> Calibrated:
    groups, whole = (
        tuple(Group(block.family, block.encoder.columns) for block in tables.joint.tally.blocks),
        tuple(section["summed_groups"]),
    )
    readings = [
        Reading(family, key, is_whole)
        for (family, columns), is_whole in zip(groups, whole, strict=True)
        for key in ([columns] if is_whole else columns)
    ]
    terms = tuple(
        Term(
            tuple(term["columns"]),
            term["view"],
            readings[term["score"]],
            tuple(readings[p] for p in term["less"]),
            term["damping"],
        )
        for term in section["terms"]
    )
    places = np.array([[term["score"], *term["less"], -1, -1][:3] for term in section["terms"]], dtype=int).reshape(
        -1, 3
    )
    return Calibrated(
        Layout(terms, groups, whole, places),
        tables,
        WeightPrior(**section["prior"]),
        Mode(**section["mode"]),
        tuple(section["classes"]),
        section["rows"],
        section["weight_scale"],
        {copy["column"]: copy["of"] for copy in section["copies"]},
        section["draws"] and dict(section["draws"]),
        runs.restore(section["run"]),
    )
