"""How many independent observations each row is worth, given weights and repeated visits."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from bayesnb.calibration.arrays import Floats, Ints

# Unnamed groups must hold this share of the rows, agree this well on the label, and be this much commoner than chance.
COVERED, AGREEMENT, SURPRISE = 0.5, 0.9, 10.0


def agreement(group: Ints, label: Ints, copies: Floats) -> float:
    """The intraclass correlation of the labels: Cohen's κ of a row with another of its group."""
    size, cell = np.bincount(group, copies), pd.factorize(group.astype(np.int64) * (label.max() + 1) + label)[0]
    alike, others = np.bincount(cell, copies)[cell] - 1, size[group] - 1
    weight = copies * (others > 0)
    if not weight.any():
        return 0.0
    chance = weight @ (np.bincount(label, copies) / copies.sum())[label] / weight.sum()
    observed = weight @ (alike / np.maximum(others, 1e-12)) / weight.sum()
    return float(np.clip((observed - chance) / max(1 - chance, 1e-12), 0, 1))


def hidden_groups(columns: Sequence[Floats | Ints], label: Ints, copies: Floats) -> Ints | None:
    """Rows that share more values than chance allows, and their label too, are visits of one subject."""
    total = copies.sum()
    codes = [pd.factorize(column, use_na_sentinel=False)[0] for column in columns]
    chances = [((np.bincount(code, copies) / total) ** 2).sum() for code in codes]
    group, expected = np.zeros(len(label), np.int64), total
    # The most identifying columns go first. One that changes between visits would part the twins, and is skipped.
    for index in np.argsort(chances, kind="stable"):
        finer = pd.factorize(group * (codes[index].max() + 1) + codes[index])[0]
        size = np.bincount(finer, copies)
        if size[size >= 2].sum() >= COVERED * total:
            group, expected = finer, expected * chances[index]
    size = np.bincount(group, copies)
    is_surprising = size @ (size - 1) / total > SURPRISE * expected
    return group if is_surprising and agreement(group, label, copies) > AGREEMENT else None


def from_counts(copies: Floats, label: Ints, group: Ints | None) -> tuple[Floats, Floats]:
    """`weight` and `held` of rows that stand for so many copies, divided by Kish's design effect of their group."""
    if group is not None:
        copies = copies / (1 + np.maximum(np.bincount(group, copies)[group] - 1, 0) * agreement(group, label, copies))
        return copies, np.ones(len(copies))
    return copies, np.minimum(copies, 1)
