"""A comparison, and the ways to show it."""

import html
import math
import textwrap
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

BASE_RATE = "base rate"
_HEADINGS = {
    "accuracy": "accuracy",
    "roc_auc": "ROC AUC",
    "log_loss": "log loss",
    "brier": "Brier",
    "calibration_error": "calib. error",
}
_WIDTH = 100


@dataclass(frozen=True, repr=False)
class Comparison:
    """Scores on held-out rows.

    `table` has a row for each method, with each score, its standard error (`…_se`), the seconds of all
    folds, its `gain` in log loss over the base rate, and the worst of NUTS's diagnostics.
    `predictions` has each method's probabilities (row, class)
    for the scored rows in their order, and `outcome` the index of their true class among `classes`.
    Each entry has a `weight` and stands for some `observations`. A counted row has an entry for each of its folds.
    """

    table: pd.DataFrame
    predictions: dict[str, np.ndarray]
    outcome: np.ndarray
    classes: np.ndarray
    weight: np.ndarray
    observations: np.ndarray
    n_folds: int
    notes: list[str]

    @property
    def title(self) -> str:
        return f"{self.observations.sum():,.0f} held-out rows in {self.n_folds} folds, ± one standard error"

    def formatted(self) -> pd.DataFrame:
        """The scores as text."""
        rows = {}
        for method, row in self.table.iterrows():
            rows[method] = {heading: _estimate(row[name], row[f"{name}_se"]) for name, heading in _HEADINGS.items()}
            if count := int(row["infinite_rows"]):
                rows[method]["log loss"] = f"inf ({count:,} row{'s' * (count > 1)})"
            rows[method]["seconds"] = "" if method == BASE_RATE else f"{row['seconds']:.2f}"
        return pd.DataFrame(rows).T

    def remarks(self) -> list[str]:
        """The notes, after a line on the sampler if it ran."""
        if "nuts" not in self.table.index:
            return self.notes
        r_hat, ess, divergences = self.table.loc["nuts", ["r_hat", "ess", "divergences"]]
        sampler = f"NUTS over all folds: R-hat ≤ {r_hat:.3f}, bulk ESS ≥ {ess:,.0f}, {divergences:,.0f} divergences."
        return [sampler, *self.notes]

    def __repr__(self) -> str:
        remarks = "\n".join(textwrap.fill(note, _WIDTH, subsequent_indent="  ") for note in self.remarks())
        return f"{self.title}\n\n{self.formatted().to_string()}\n\n{remarks}".rstrip()

    def _repr_html_(self) -> str:
        remarks = "".join(f"<p>{html.escape(note)}</p>" for note in self.remarks())
        # The class keeps Jupyter from reading a name such as $x$ as mathematics.
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><p>{self.title}</p>{self.formatted().to_html()}{remarks}</div>'
        )

    def to_dict(self) -> dict[str, Any]:
        """Values that JSON can hold. An infinite score is None, with `infinite_rows` above zero."""
        scores = {
            method: {name: float(value) if math.isfinite(value) else None for name, value in row.items()}
            for method, row in self.table.iterrows()
        }
        return {"rows": round(self.observations.sum()), "folds": self.n_folds, "scores": scores, "notes": self.notes}

    def plot(self) -> Any:
        """A figure of the scores, with their standard errors."""
        from bayesnb import plots

        return plots.comparison(self)


def beats_base_rate(scores: Any) -> bool:
    """From a method's row of the table."""
    return bool(scores["gain"] > 2 * scores["gain_se"])


def against_base_rate(scores: Any) -> str:
    if beats_base_rate(scores):
        return f"beats the base rate, by {_estimate(scores['gain'], scores['gain_se'])} in log loss"
    return "does not clearly beat the base rate" if scores["gain"] > 0 else "does not beat the base rate"


def _estimate(value: float, error: float) -> str:
    if math.isnan(value):
        return "n/a"
    return f"{value:z.3f}" if math.isnan(error) else f"{value:z.3f} ± {error:.3f}"
