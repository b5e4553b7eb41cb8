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
_FOR_IMBALANCE = {"balanced_accuracy": "balanced acc.", "average_precision": "avg. precision"}
# Classes are imbalanced if one has this many times the rows of another.
_IMBALANCE = 2
_WIDTH = 100


@dataclass(frozen=True, repr=False)
class Comparison:
    """Scores on held-out rows.

    `table` has a row for each method, with each score, its standard error (`…_se`), the seconds of all
    folds, its `gain` in log loss over the base rate, and the worst of NUTS's diagnostics.
    `differences` has each score of each `method` less that of each other (`against`), with the standard error of
    that difference. `predictions` has each method's probabilities (row, class)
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
    differences: pd.DataFrame

    @property
    def is_imbalanced(self) -> bool:
        sizes = np.bincount(self.outcome, self.weight)
        return bool(sizes.max() >= _IMBALANCE * sizes[sizes > 0].min())

    @property
    def title(self) -> str:
        return f"{self.observations.sum():,.0f} held-out rows in {self.n_folds} folds, ± one standard error"

    def formatted(self) -> pd.DataFrame:
        """The scores as text."""
        rows, headings = {}, _HEADINGS | (_FOR_IMBALANCE if self.is_imbalanced else {})
        for method, row in self.table.iterrows():
            rows[method] = {heading: with_error(row[name], row[f"{name}_se"]) for name, heading in headings.items()}
            if count := int(row["infinite_rows"]):
                rows[method]["log loss"] = f"inf ({count:,} row{'s' * (count > 1)})"
            if "seconds" in row:
                rows[method]["seconds"] = "" if method == BASE_RATE else f"{row['seconds']:.2f}"
        return pd.DataFrame(rows).T

    def remarks(self) -> list[str]:
        """The notes, after a line on the sampler if it ran."""
        if "nuts" not in self.table.index or "r_hat" not in self.table:
            return self.notes
        r_hat, ess, divergences = self.table.loc["nuts", ["r_hat", "ess", "divergences"]]
        sampler = f"NUTS over all folds: R-hat ≤ {r_hat:.3f}, bulk ESS ≥ {ess:,.0f}, {divergences:,.0f} divergences."
        return [sampler, *self.notes]

    def _tables(self) -> dict[str, pd.DataFrame]:
        return {self.title: self.formatted()}

    def __repr__(self) -> str:
        tables = (f"{title}\n\n{table.to_string()}" for title, table in self._tables().items())
        remarks = "\n".join(textwrap.fill(note, _WIDTH, subsequent_indent="  ") for note in self.remarks())
        return "\n\n".join([*tables, remarks]).rstrip()

    def _repr_html_(self) -> str:
        tables = "".join(f"<p>{title}</p>{table.to_html()}" for title, table in self._tables().items())
        remarks = "".join(f"<p>{html.escape(note)}</p>" for note in self.remarks())
        # The class keeps Jupyter from reading a name such as $x$ as mathematics.
        return f'<div class="tex2jax_ignore mathjax_ignore">{tables}{remarks}</div>'

    def to_dict(self) -> dict[str, Any]:
        """Values that JSON can hold. An infinite score is None, with `infinite_rows` above zero."""
        differences = [{"method": a, "against": b, **plain_numbers(row)} for (a, b), row in self.differences.iterrows()]
        return {
            "rows": round(self.observations.sum()),
            "folds": self.n_folds,
            "scores": {method: plain_numbers(row) for method, row in self.table.iterrows()},
            "differences": differences,
            "notes": self.notes,
        }

    def plot(self) -> Any:
        """A figure of the scores, with their standard errors."""
        from bayesnb import plots

        return plots.comparison(self)


def plain_numbers(row: pd.Series) -> dict[str, float | None]:
    return {str(name): float(value) if math.isfinite(value) else None for name, value in row.items()}


def beats_base_rate(scores: Any) -> bool:
    """From a method's row of the table."""
    return bool(scores["gain"] > 2 * scores["gain_se"])


def against_base_rate(scores: Any) -> str:
    if beats_base_rate(scores):
        return f"beats the base rate, by {with_error(scores['gain'], scores['gain_se'])} in log loss"
    return "does not clearly beat the base rate" if scores["gain"] > 0 else "does not beat the base rate"


def with_error(value: float, error: float) -> str:
    if math.isnan(value):
        return "n/a"
    return f"{value:z.3f}" if math.isnan(error) else f"{value:z.3f} ± {error:.3f}"
