"""Rows as the keyword arguments of the NumPyro model."""

from typing import Any

import numpy as np

from bayesnb.data.labels import Labelled
from bayesnb.errors import InputError
from bayesnb.inference.bridge import observed_columns
from bayesnb.model.generative import Model, Unlabelled
from bayesnb.model.joint import Joint
from bayesnb.pooling.variation import NEW


def arguments_for(joint: Joint, model: Model, rows: Labelled) -> dict[str, Any]:
    arguments: dict[str, Any] = {"rows": rows.table.n_rows - rows.n_unlabelled}
    if arguments["rows"]:
        labelled = rows.with_labels()
        membership = labelled.membership(joint.classes)
        weight = membership.effective().copies
        # The classes keep their weighted shares, as in `Tally.effective`.
        label_weight = membership.copies * (weight / membership.copies).max()
        x = observed_columns(joint, model, labelled.table)
        arguments |= {"y": membership.outcome, "x": x, "weight": weight, "label_weight": label_weight}
        if joint.groups:
            arguments["group"] = joint.groups.of_training_rows(labelled.table)
            for row in np.flatnonzero(arguments["group"] == NEW)[:1]:
                label = labelled.table.series(labelled.table.position_of[joint.groups.column]).tolist()[row]
                raise InputError(
                    f"Column {joint.groups.column!r} has {label!r}, and model_ has only the groups of training. "
                    "Pass the rows of those, or fit on all the groups."
                )
            arguments["weight"], arguments["label_weight"] = joint.groups.effective(membership, arguments["group"])
    if rows.n_unlabelled:
        if joint.groups:
            raise InputError("A pooled model_ observes only rows with a label. Pass y, without gaps.")
        table, weight = rows.without_labels()
        arguments["unlabelled"] = Unlabelled(observed_columns(joint, model, table), weight)
    return arguments
