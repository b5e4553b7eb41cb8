"""The groups of a pooled model in a file: their statistics, and the priors of how they vary."""

from dataclasses import replace
from typing import Any

import numpy as np

from bayesnb.model.joint import Joint
from bayesnb.model.tally import CLASS, ByGroup, Tally
from bayesnb.pooling.shifts import Shifts
from bayesnb.pooling.tilts import Tilts
from bayesnb.pooling.variation import Variation
from bayesnb.storage import arrays
from bayesnb.storage.values import Section


def describe(joint: Joint) -> Section | None:
    if joint.tally.by_group is None:
        return None
    column, tally = joint.tally.by_group
    counted = {tuple(block.encoder.columns): block.statistics for block in tally.blocks}
    blocks = zip(joint.tally.blocks, joint.likelihoods, strict=True)
    return Section(
        column=column,
        pairs=list(map(list, tally.classes)),  # type: ignore[arg-type]
        count=tally.class_counts,
        squared_weights=tally.squares,
        statistics=[arrays.describe(counted.get(tuple(block.encoder.columns))) for block, _ in blocks],
        variation=[_describe_variation(joint.variation.get(name)) for name in joint.likelihoods],
        class_variation=_describe_variation(joint.variation[CLASS]),
    )


def _describe_variation(prior: Variation | None) -> Section | None:
    if isinstance(prior, Tilts):
        return Section(type="tilts", basis=prior.basis, table=prior.table, **prior.scales)
    return None if prior is None else Section(type="shifts", **prior.scales)


def restore(section: Section | None, joint: Joint) -> Joint:
    """`joint` is the model as it is without its groups."""
    if section is None:
        return joint
    own = zip(joint.tally.blocks, section["statistics"], strict=True)
    blocks = tuple(block._replace(statistics=arrays.restore(counted)) for block, counted in own if counted is not None)
    pairs = tuple(map(tuple, section["pairs"]))
    by_group = ByGroup(
        section["column"], Tally(pairs, section["count"], blocks, section["squared_weights"], joint.tally.is_sampled)
    )
    shared: dict[str, Any] = {name: one.prior for name, one in joint.likelihoods.items()} | {CLASS: joint.class_prior}
    described = zip(shared, [*section["variation"], section["class_variation"]], strict=True)
    extent = np.zeros((len(by_group.labels), 0))
    variation: dict[str, Variation] = {
        name: Shifts(shared[name], one["group_sd"])
        if one["type"] == "shifts"
        else Tilts(shared[name], one["basis"], one["table"], one["group_sd"], one.get("class_sd"), extent)
        for name, one in described
        if one is not None
    }
    return replace(joint, tally=replace(joint.tally, by_group=by_group), variation=variation)
