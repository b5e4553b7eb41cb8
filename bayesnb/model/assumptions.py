"""The priors that belong to no single family."""

from collections.abc import Hashable, Mapping, Sequence
from numbers import Real
from typing import Any, NamedTuple, Self

import numpy as np

from bayesnb.backend.arrays import PerClass
from bayesnb.conjugate.dirichlet import Dirichlet
from bayesnb.conjugate.tables import Tables
from bayesnb.errors import InputError, listed
from bayesnb.priors.options import by_class, check_concentration, check_number

UNIFORM = "uniform"
# With this default MAP is Laplace smoothing.
_CLASS_CONCENTRATION = 2.0


class Assumptions(NamedTuple):
    concentration: Any = None
    class_prior: Mapping[Hashable, float] | str | None = None
    class_concentration: float | Mapping[Hashable, float] | None = None

    @classmethod
    def of(cls, **given: Any) -> Self:
        """Checked copies, which a later edit of the user's mappings cannot reach."""
        copies: dict[str, Any] = {
            name: dict(value) if hasattr(value, "items") else value for name, value in given.items()
        }
        assumptions = cls(**copies)
        assumptions._check()
        return assumptions

    def _check(self) -> None:
        check_concentration(self.concentration)
        if self.class_concentration is not None:
            check_number("class_concentration", self.class_concentration)
        if self.class_prior is None:
            return
        if self.class_concentration is not None:
            raise InputError("class_prior fixes the class probabilities, so leave out class_concentration.")
        if isinstance(self.class_prior, str) and self.class_prior == UNIFORM:
            return
        if not isinstance(self.class_prior, Mapping):
            raise InputError(
                f"class_prior must map each label to a probability, or be 'uniform', but is {self.class_prior!r}."
            )
        check_number("Each probability in class_prior", self.class_prior, positive=False)
        if (least := min(self.class_prior.values(), default=0)) < 0:
            raise InputError(f"Each probability in class_prior must be at least 0, not {least!r}.")
        total = sum(self.class_prior.values())
        if abs(total - 1) > 1e-6:
            raise InputError(f"The probabilities in class_prior must sum to 1, but sum to {total:g}.")

    def require_classes(self, classes: Sequence[Hashable]) -> None:
        """Where these are all the classes, a prior for another is a slip."""
        for label in self.class_prior if isinstance(self.class_prior, Mapping) else ():
            if label not in classes:
                raise InputError(f"class_prior names {label!r}, but the labels in y are {listed(classes)}.")

    def of_classes(self, classes: Sequence[Hashable]) -> Dirichlet | PerClass:
        """The prior of the class probabilities, or those probabilities if they are fixed."""
        if self.class_prior is not None:
            named = dict.fromkeys(classes, 1.0) if isinstance(self.class_prior, str) else self.class_prior
            shares = np.array(by_class("class_prior", named, classes), dtype=float)
            if not shares.any():
                raise InputError(f"class_prior gives no probability to any of {listed(classes)}. Pass other rows too.")
            return shares / shares.sum()
        concentration: Any = self.class_concentration or self.concentration
        if isinstance(concentration, Mapping):
            concentration = by_class("class_concentration", concentration, classes)
        elif not isinstance(concentration, Real):
            concentration = _CLASS_CONCENTRATION
        return Dirichlet(np.full((1, len(classes)), concentration, dtype=float), Tables.of([len(classes)]))
