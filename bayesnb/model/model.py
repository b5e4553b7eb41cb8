"""Naive Bayes as a generative NumPyro model."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Any, NamedTuple, Self

import numpy as np

from bayesnb.backend.arrays import Array, log
from bayesnb.backend.deferred import dist, jnp, numpyro
from bayesnb.conjugate.dirichlet import Counts, Dirichlet
from bayesnb.conjugate.factor import Factor, Parameters, Rule
from bayesnb.conjugate.tables import Tables
from bayesnb.errors import InputError, UnavailableError, listed
from bayesnb.families.base import Block, Setting
from bayesnb.families.source import Cells
from bayesnb.families.tabular import TableFamily
from bayesnb.model.tally import Tally
from bayesnb.priors.options import by_class, check_concentration, check_number

# The name of the class probabilities among the factors and the parameters.
CLASS = "class"
UNIFORM = "uniform"


class Assumptions(NamedTuple):
    """The priors that belong to no single family."""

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


@dataclass(frozen=True, eq=False)
class Model:
    """π ~ Dirichlet, y ~ Categorical(π), and each column given y from its family.

    Call it as any NumPyro model: `model(rows=10)` generates rows, and `model(**estimator.encode(X, y))`
    observes them. `model.on_statistics()` has the density of the training rows, at a cost that does not
    grow with their number.
    """

    tally: Tally
    assumptions: Assumptions
    rule: Rule = "exact"

    def __call__(
        self,
        rows: int = 1,
        outcome: Array = None,
        cells: Mapping[str, Cells] | None = None,
        weight: Array = 1.0,
        label_weight: Array = 1.0,
    ) -> dict[str, Parameters]:
        parameters = by_block({name: factor.prior.sample(name) for name, factor in self.factors.items()})
        with numpyro.plate("row", rows), numpyro.handlers.scale(scale=label_weight):
            classes = dist.Categorical(logits=jnp.asarray(self.log_shares(parameters)))
            outcome = numpyro.sample("y", classes, obs=outcome)
        with numpyro.plate("row", rows), numpyro.handlers.scale(scale=weight):
            for name, block in self.blocks.items():
                own = {key: jnp.asarray(value) for key, value in parameters[name].items()}
                block.observe(own, outcome, None if cells is None else cells[name])
        return parameters

    def on_statistics(self) -> dict[str, Parameters]:
        numpyro.factor("constant", self.log_constant())
        return by_block({name: factor(name) for name, factor in self.factors.items()})

    @property
    def classes(self) -> tuple[Hashable, ...]:
        return self.tally.classes

    @cached_property
    def effective(self) -> Tally:
        return self.tally.effective()

    @cached_property
    def blocks(self) -> dict[str, Block]:
        """By the names that begin their NumPyro sites."""
        sizes = self.tally.class_counts * self.tally.worth
        setting = Setting(self.classes, sizes, self.assumptions.concentration, self.rule)
        blocks, seen = {}, Counter[str]()
        for block in self.effective.blocks:
            name = block.family.name
            seen[name] += 1
            suffix = "" if seen[name] == 1 else str(seen[name])
            blocks[name + suffix] = replace(block, setting=setting._replace(suffix=suffix))
        return blocks

    @cached_property
    def factors(self) -> dict[str, Factor]:
        factors = {} if self.assumptions.class_prior else {CLASS: self._class_factor()}
        for name, block in self.blocks.items():
            factors |= {name + suffix: factor for suffix, factor in block.factors.items()}
        return factors

    def factors_of(self, name: str) -> list[Factor]:
        """Those of one block, or of `CLASS`."""
        return [factor for key, factor in self.factors.items() if block_of(key) == name]

    def dimension(self, name: str) -> int:
        """How many numbers one draw of a block's parameters holds."""
        return sum(factor.prior.dimension for factor in self.factors_of(name))

    def _class_factor(self) -> Factor:
        concentration: Any = self.assumptions.class_concentration or self.assumptions.concentration
        if isinstance(concentration, Mapping):
            concentration = by_class("class_concentration", concentration, self.classes)
        elif not isinstance(concentration, Real):
            concentration = TableFamily.default_concentration
        counts = Counts(self.effective.class_counts[None], Tables.of([len(self.classes)]))
        return Factor(Dirichlet(np.full(counts.n.shape, concentration, dtype=float), counts.tables), counts)

    @cached_property
    def fixed_log_shares(self) -> Array | None:
        stated = self.assumptions.class_prior
        if stated is None:
            return None
        named = dict.fromkeys(self.classes, 1.0) if isinstance(stated, str) else stated
        shares = np.array(by_class("class_prior", named, self.classes), dtype=float)
        if not shares.any():
            raise InputError(f"class_prior gives no probability to any of {listed(self.classes)}. Pass other rows too.")
        return log(shares / shares.sum())

    def log_shares(self, parameters: Mapping[str, Parameters]) -> Array:
        """log π, as (..., class)."""
        fixed = self.fixed_log_shares
        return parameters[CLASS]["log_prob"][..., 0, :] if fixed is None else fixed

    def log_constant(self) -> float:
        """What the training rows' log density holds beyond the factors."""
        fixed, counts = 0.0, self.effective.class_counts
        if self.fixed_log_shares is not None:
            fixed = counts[counts > 0] @ self.fixed_log_shares[counts > 0]
        return fixed + sum(block.log_constant() for block in self.blocks.values())

    def describe(self, factor: str) -> str:
        """A factor's name in the user's words."""
        name = block_of(factor)
        return "the class probabilities" if name == CLASS else listed(self.blocks[name].terms, 4)

    def require_closed_form(self, what: str, instead: str) -> None:
        for name, factor in self.factors.items():
            if not factor.is_conjugate:
                raise UnavailableError(
                    f"{what} needs a closed form, and there is none: the prior of {self.describe(name)} "
                    f"is not conjugate. {instead}"
                )

    def log_evidence(self) -> float:
        return self.log_constant() + sum(factor.log_evidence() for factor in self.factors.values())


def block_of(factor: str) -> str:
    """The factors "name" and "name.part" belong to the block "name"."""
    return factor.partition(".")[0]


def by_block(by_factor: Mapping[str, Parameters]) -> dict[str, Parameters]:
    gathered: dict[str, Parameters] = {}
    for name, parameters in by_factor.items():
        gathered.setdefault(block_of(name), {}).update(parameters)
    return gathered
