"""Columns and words by how well they separate the classes."""

from collections.abc import Hashable, Iterable

import numpy as np
import pandas as pd

from bayesnb.analysis.intervals import DEFAULT_PROB, affordable_draws, bounds_of, draw_count
from bayesnb.analysis.names import flat_index
from bayesnb.analysis.summary import interval_prob
from bayesnb.backend.arrays import Array
from bayesnb.inference.fit import Fit
from bayesnb.limits import check_array_size

_DEFAULT_DRAWS = 400


def rank(
    fit: Fit, prob: float | None = None, draws: int | None = None, blocks: Iterable[str] | None = None
) -> pd.DataFrame:
    prob = interval_prob(fit, prob)
    names: list[Hashable] = []
    bounds, favoured = [np.empty((0, 3))], []
    for name in fit.joint.likelihoods if blocks is None else blocks:
        block_names, information, favours = _measure(fit, name, draws)
        names += block_names
        bounds.append(bounds_of(information, prob or DEFAULT_PROB))
        favoured += favours
    lower, median, upper = np.concatenate(bounds).T
    table = pd.DataFrame({"information": median}, flat_index(names, "term"))
    if prob is not None:
        table = table.assign(lower=lower, upper=upper)
    if any(label != "" for label in favoured):
        table["favours"] = pd.Series(favoured, table.index, dtype=object)
    return table.sort_values("information", ascending=False, kind="stable")


def _measure(fit: Fit, name: str, draws: int | None) -> tuple[list[Hashable], Array, list[Hashable]]:
    """One block's columns or words, their information (draw, term), and the class that uses each word most."""
    joint, block = fit.joint, fit.joint.likelihoods[name]
    affordable = affordable_draws(joint.dimension(name), _DEFAULT_DRAWS)
    count = draw_count(fit.n_values if draws is None else fit.n_draws, draws, affordable)
    check_array_size("The ranking", "Lower draws=.", draws=count, terms=joint.dimension(name) // len(fit.classes))
    batches, shares = fit.draw_batches(name, count), np.exp(fit.log_share_draws(count))
    parts, use = [], np.zeros(())
    for batch in batches:
        own, shares = np.split(shares, [len(next(iter(batch.values())))])
        names, information = block.information(batch, own)
        parts.append(information)
        if block.family.bag_of_words and len(names):
            use = use + block.kernel.at({key: values.mean(axis=0) for key, values in batch.items()}).log_prob.T  # type: ignore[attr-defined]
    favours = [fit.classes[c] for c in np.argmax(use, axis=0)] if np.ndim(use) else [""] * len(names)
    return list(names), np.concatenate(parts), favours
