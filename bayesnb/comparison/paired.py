"""Methods' scores on the same rows, and the differences between them."""

from collections.abc import Mapping
from itertools import combinations
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from bayesnb.backend.arrays import Array
from bayesnb.comparison.result import BASE_RATE, with_error
from bayesnb.comparison.scores import HeldOut, difference, summarised, values_by_row

# A difference is clear from this many standard errors. One below the second figure, in nats, is of no account.
_CLEAR, _NEGLIGIBLE = 2, 5e-4


class Scored(NamedTuple):
    # For each method and score, the values whose mean it is.
    values: dict[str, dict[str, Array]]
    held_out: HeldOut

    @classmethod
    def of(cls, log_proba: Mapping[str, Array], held_out: HeldOut) -> Self:
        return cls({name: values_by_row(own, held_out) for name, own in log_proba.items()}, held_out)

    def difference(self, score: str, ours: str, theirs: str) -> tuple[float, float]:
        return difference(self.values[ours][score], self.values[theirs][score], self.held_out)

    def rows(self) -> dict[str, dict[str, float]]:
        """Each method's scores, and its `gain` in log loss over the base rate."""
        rows = {name: summarised(own, self.held_out) for name, own in self.values.items()}
        for name in rows.keys() - {BASE_RATE}:
            rows[name]["gain"], rows[name]["gain_se"] = self.difference("log_loss", BASE_RATE, name)
        return rows

    def differences(self) -> pd.DataFrame:
        rows: dict[tuple[str, str], dict[str, float]] = {}
        for first, second in combinations(self.values, 2):
            forth, back = rows.setdefault((first, second), {}), rows.setdefault((second, first), {})
            for score in self.values[first]:
                gap, error = self.difference(score, first, second)
                forth |= {score: gap, f"{score}_se": error}
                back |= {score: -gap, f"{score}_se": error}
        index = pd.MultiIndex.from_tuples(list(rows), names=["method", "against"])
        return pd.DataFrame(list(rows.values()), index).sort_index()

    def verdict(self) -> list[str]:
        """Which method has the least log loss, and which others are clearly behind it."""
        losses = {name: self.held_out.estimate(own["log_loss"])[0] for name, own in self.values.items()}
        best, *others = sorted((name for name in losses if np.isfinite(losses[name])), key=losses.__getitem__)
        if len(losses) < 3 or not others:
            return []
        behind: dict[bool, list[str]] = {True: [], False: []}
        for name in others:
            gap, error = self.difference("log_loss", name, best)
            behind[gap > max(_CLEAR * error, _NEGLIGIBLE)].append(f"{name} ({with_error(gap, error)})")
        parts = (
            f" {how} behind, row by row: {', '.join(own)}."
            for how, own in zip(("Clearly", "Not clearly"), behind.values(), strict=True)
            if own
        )
        return [f"The least log loss is that of {best}.{''.join(parts)}"]


def infinite_losses(rows: Mapping[str, Mapping[str, float]]) -> list[str]:
    return [
        f"The log loss of {method} is infinite: it gave probability zero to the true class of "
        f"{row['infinite_rows']:,.0f} row{'s' * (row['infinite_rows'] > 1)}."
        for method, row in rows.items()
        if row["infinite_rows"]
    ]
