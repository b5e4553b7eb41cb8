"""Which classes are taken for which."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri

from bayesnb.analysis.intervals import quantile_levels
from bayesnb.analysis.names import flat_index
from bayesnb.analysis.outcomes import wilson
from bayesnb.backend.arrays import Array, ratio


class Decisions(NamedTuple):
    """What was decided for each row. The first actions are the classes."""

    classes: Sequence[Hashable]
    outcome: Array
    predicted: Array
    weight: Array
    observations: Array
    further: Sequence[Hashable] = ()

    def matrix(self) -> pd.DataFrame:
        """The weight of the rows, by true class and predicted one."""
        actions = [*self.classes, *self.further]
        mass = np.bincount(self.outcome * len(actions) + self.predicted, self.weight, len(self.classes) * len(actions))
        mass = mass.astype(int) if (mass % 1 == 0).all() and mass.max() < 2**53 else mass
        return pd.DataFrame(
            mass.reshape(-1, len(actions)), flat_index(self.classes, "true"), flat_index(actions, "predicted")
        )

    def by_class(self, prob: float) -> pd.DataFrame:
        """Each class's precision and recall, with Wilson's intervals at the rows' effective number."""
        z, size = ndtri(quantile_levels(prob)[-1]), len(self.classes)

        def summed(by: Array, values: Array) -> Array:
            return np.bincount(by, values, size)[:size]

        right, table = summed(self.outcome, self.weight * (self.outcome == self.predicted)), {}
        for name, by in ("precision", self.predicted), ("recall", self.outcome):
            mass = summed(by, self.weight)
            share, n = ratio(right, mass, np.nan), ratio(mass**2, summed(by, self.weight**2 / self.observations))
            table[name] = share
            table[f"{name}_lower"], table[f"{name}_upper"] = wilson(share, n, z)
        return pd.DataFrame(
            {"rows": summed(self.outcome, self.observations), **table}, flat_index(self.classes, "class")
        )


def formatted_classes(by_class: pd.DataFrame) -> pd.DataFrame:
    def text(name: str) -> list[str]:
        figures = by_class[[name, f"{name}_lower", f"{name}_upper"]].to_numpy()
        return ["n/a" if np.isnan(own[0]) else "{:.3f} ({:.3f} to {:.3f})".format(*own) for own in figures]

    table = {"rows": by_class["rows"].map("{:,.0f}".format), "precision": text("precision"), "recall": text("recall")}
    return pd.DataFrame(table, by_class.index)
