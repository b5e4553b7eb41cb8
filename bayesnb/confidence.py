"""Whether a fit is surer than it is right, judged by its leave-one-out predictions for a sample of its rows."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from bayesnb.counting import Membership
from bayesnb.data.labels import Labelled
from bayesnb.data.shapes import SAMPLE_ROWS, sample_rows
from bayesnb.data.table import Table
from bayesnb.errors import UnavailableError, warn
from bayesnb.inference.fit import Fit
from bayesnb.inference.left_out import left_out_joint
from bayesnb.inference.predictor import probabilities
from bayesnb.model.tally import CLASS

# Confidence must exceed accuracy by so much, and by so many standard errors.
_LEAST_GAP, _STANDARD_ERRORS = 0.03, 3
# Among fewer rows, leaving one out tilts the class shares against it.
_LEAST_ROWS = 100
# A wide table has fewer rows set aside.
_CELLS = 2**20


class Overconfidence(NamedTuple):
    confidence: float
    accuracy: float


@dataclass(eq=False)
class Audit:
    """Fitting only sets some rows aside. They are scored, and let go, when the finding is first needed."""

    found: Overconfidence | None = None
    _pending: tuple[Fit, Table, Membership] | None = None
    _is_told: bool = False

    @classmethod
    def of(cls, fit: Fit, rows: Labelled | None) -> Self:
        # Class probabilities that were fixed need not be those of the rows.
        if rows is None or not fit.has_posterior or CLASS not in fit.joint.factors:
            return cls()
        labelled = rows.with_labels()
        some = labelled.sample(sample_rows(labelled.table, int(np.clip(_CELLS // max(fit.width, 1), 128, SAMPLE_ROWS))))
        return cls(None, (fit, some.table, some.membership_in(fit.joint.tally)))

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        """A pickle holds no rows."""
        return type(self), (self.finding(),)

    def finding(self) -> Overconfidence | None:
        if pending := self._pending:
            self.found, self._pending = _overconfidence(*pending), None
        return self.found

    def tell_once(self) -> None:
        if not self._is_told and (found := self.finding()):
            self._is_told = True
            warn(
                f"This model is overconfident: on training rows that were left out, it is {found.confidence:.0%} sure "
                f"on average but right for {found.accuracy:.0%}. So its intervals are too narrow and too extreme. "
                "Use CalibratedNaiveBayes, or drop one of each pair of columns that dependence(X, y) flags."
            )


def _overconfidence(fit: Fit, table: Table, membership: Membership) -> Overconfidence | None:
    if table.n_rows < _LEAST_ROWS:
        return None
    try:
        fit.require_closed_form("Leave-one-out", "")
        proba = probabilities(fit, table, left_out_joint(fit, table, membership))
    except UnavailableError:
        return None
    # Counts have had their say in which rows were sampled.
    weight = membership.copies if membership.is_sampled else np.ones(table.n_rows)
    weight = weight / weight.sum()
    sure, is_right = proba.max(axis=1), proba.argmax(axis=1) == membership.outcome
    gap = weight @ (sure - is_right)
    error = np.sqrt(max(weight**2 @ (sure - is_right - gap) ** 2, weight**2 @ (sure * (1 - sure))))
    is_clear = gap > max(_LEAST_GAP, _STANDARD_ERRORS * error)
    return Overconfidence(float(weight @ sure), float(weight @ is_right)) if is_clear else None
