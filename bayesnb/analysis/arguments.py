"""Rows as the keyword arguments of the NumPyro model."""

from typing import Any

from bayesnb.data.labels import Labelled
from bayesnb.inference.bridge import observed_columns
from bayesnb.model.generative import Model, Unlabelled
from bayesnb.model.joint import Joint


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
    if rows.n_unlabelled:
        table, weight = rows.without_labels()
        arguments["unlabelled"] = Unlabelled(observed_columns(joint, model, table), weight)
    return arguments
