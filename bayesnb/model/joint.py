"""The model with its priors resolved: the joint density of the parameters and the training rows, as factors."""

from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from bayesnb.backend.arrays import Array, PerClass, log, ratio
from bayesnb.conjugate.dirichlet import Counts, Dirichlet
from bayesnb.conjugate.factor import Factor, Parameters, Statistics
from bayesnb.conjugate.rules import EXACT, Rule
from bayesnb.encoding.base import Encoder
from bayesnb.errors import UnavailableError, listed
from bayesnb.families.base import Context, Family, Likelihood
from bayesnb.model.assumptions import UNIFORM, Assumptions
from bayesnb.model.groups import Groups
from bayesnb.model.tally import CLASS, Tally
from bayesnb.pooling.tilts import Tilts
from bayesnb.pooling.variation import Variation


class Resolved(NamedTuple):
    """What a block's options and defaults came to."""

    encoder: Encoder
    statistics: Statistics
    prior: object


@dataclass(frozen=True, eq=False)
class Joint:
    # All that was counted, as a further batch needs it.
    tally: Tally
    assumptions: Assumptions
    class_prior: Dirichlet | PerClass
    class_counts: PerClass
    # One for each block of the tally, by a name such as "gaussian" or "gaussian2".
    likelihoods: dict[str, Likelihood]
    # Under `pool_by`: how the groups vary in each block that pools, and in the class probabilities.
    variation: dict[str, Variation] = field(default_factory=dict)

    @classmethod
    def of(cls, tally: Tally, assumptions: Assumptions, rule: Rule = EXACT) -> Self:
        effective, likelihoods = tally.effective(), {}
        for (name, family, context), block in zip(_settings(tally, assumptions, rule), effective.blocks, strict=True):
            encoder, statistics = family.modelled(block.encoder, block.statistics, context)
            likelihoods[name] = family.likelihood(
                family, encoder, statistics, family.resolve_prior(encoder, statistics, context), context
            )
        joint = cls(tally, assumptions, _class_prior(tally, assumptions), effective.class_counts, likelihoods)
        joint = joint._pooled() if tally.by_group else joint
        # A prior that does not suit the classes should fail now, not at the first prediction.
        _ = joint.factors
        return joint

    @classmethod
    def restored(
        cls,
        tally: Tally,
        assumptions: Assumptions,
        rule: Rule,
        class_prior: Dirichlet | PerClass,
        resolved: Sequence[Resolved],
    ) -> Self:
        """As it was saved, without meeting any default again."""
        likelihoods = {
            name: family.likelihood(family, *pieces, context)
            for (name, family, context), pieces in zip(_settings(tally, assumptions, rule), resolved, strict=True)
        }
        return cls(tally, assumptions, class_prior, tally.class_counts * tally.scale.max(), likelihoods)

    def _pooled(self) -> Self:
        joint = self._with({name: one.within_groups(grouped) for name, one, grouped in self._pooling()})
        variation = {name: one.variation(grouped) for name, one, grouped in joint._pooling()}
        joint = joint._with({name: replace(one, prior=variation[name].shared) for name, one, _ in joint._pooling()})
        assert self.groups is not None
        variation[CLASS] = Tilts.of_classes(*self.factors[CLASS], len(self.groups.labels))
        return replace(joint, variation=variation)

    def _with(self, likelihoods: dict[str, Likelihood]) -> Self:
        changed = {name: one for name, one in likelihoods.items() if one is not self.likelihoods[name]}
        return replace(self, likelihoods=self.likelihoods | changed) if changed else self

    def _pooling(self) -> list[tuple[str, Likelihood, Any]]:
        statistics = self.groups.statistics if self.groups else {}
        return [(name, one, statistics[name]) for name, one in self.likelihoods.items() if name in statistics]

    @cached_property
    def groups(self) -> Groups | None:
        return self.tally.by_group and Groups.of(self.tally.by_group, self.classes, self.likelihoods)

    @property
    def classes(self) -> tuple[Hashable, ...]:
        return self.tally.classes

    def __getstate__(self) -> dict[str, object]:
        """A pickle leaves out the caches."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @cached_property
    def factors(self) -> dict[str, Factor]:
        factors = {}
        if isinstance(self.class_prior, Dirichlet):
            factors[CLASS] = Factor(self.class_prior, Counts(self.class_counts[None], self.class_prior.tables))
        for name, likelihood in self.likelihoods.items():
            factors |= {name + suffix: factor for suffix, factor in likelihood.factors.items()}
        if groups := self.variation and self.groups:
            return factors | {name: Factor(own, groups.statistics[name]) for name, own in self.variation.items()}
        return factors

    def factors_of(self, name: str) -> list[Factor]:
        """Those of one block, or of `CLASS`."""
        return [factor for key, factor in self.factors.items() if block_of(key) == name]

    def dimension(self, name: str | None = None) -> int:
        """How many numbers one draw of a block's parameters holds, or of all of them."""
        return sum(factor.prior.dimension for factor in (self.factors_of(name) if name else self.factors.values()))

    @cached_property
    def fixed_log_shares(self) -> PerClass | None:
        return None if isinstance(self.class_prior, Dirichlet) else log(self.class_prior)

    def log_shares(self, parameters: Mapping[str, Parameters]) -> Array:
        """log π, as (..., class)."""
        if self.fixed_log_shares is not None:
            return self.fixed_log_shares
        learned = parameters[CLASS]["log_prob"][..., 0, :]
        if self.assumptions.class_prior is None:
            return learned
        # Groups keep their differences: all their odds move as those of the training rows must to become the stated.
        moved = learned + log(ratio(np.asarray(self.assumptions.of_classes(self.classes)), self.class_counts))
        return moved - np.logaddexp.reduce(moved, axis=-1, keepdims=True)

    def log_constant(self) -> float:
        """What the training rows' log density holds beyond the factors."""
        fixed, counts = 0.0, self.class_counts
        if self.fixed_log_shares is not None:
            fixed = counts[counts > 0] @ self.fixed_log_shares[counts > 0]
        return fixed + sum(likelihood.log_constant() for likelihood in self.likelihoods.values())

    def describe(self, factor: str) -> str:
        """A factor's name in the user's words."""
        name = block_of(factor)
        return "the class probabilities" if name == CLASS else listed(self.likelihoods[name].encoder.terms, 4)

    def require_closed_form(self, what: str, instead: str) -> None:
        if self.groups:
            raise UnavailableError(f"{what} needs a closed form, and pool_by leaves none. {instead}")
        self.require_mergeable(what, instead)

    def require_mergeable(self, what: str, instead: str) -> None:
        for name, factor in self.factors.items():
            if not factor.is_conjugate and name not in self.variation:
                raise UnavailableError(
                    f"{what} needs a closed form, and there is none: the prior of {self.describe(name)} "
                    f"is not conjugate. {instead}"
                )

    def log_evidence(self) -> float:
        return self.log_constant() + sum(factor.log_evidence() for factor in self.factors.values())


def _class_prior(tally: Tally, assumptions: Assumptions) -> Dirichlet | PerClass:
    if tally.by_group:
        # Stated shares only move the learned ones, but must suit the classes all the same.
        assumptions.of_classes(tally.classes)
        return assumptions._replace(class_prior=None).of_classes(tally.classes)
    is_unstated = assumptions.class_prior is None and assumptions.class_concentration is None
    if is_unstated and tally.blocks and not any(block.family.uses_class_prior for block in tally.blocks):
        assumptions = assumptions._replace(class_prior=UNIFORM)
    return assumptions.of_classes(tally.classes)


def _settings(tally: Tally, assumptions: Assumptions, rule: Rule) -> Iterator[tuple[str, Family, Context]]:
    """Each block's name, its family under the estimator's concentration, and its context."""
    seen, sizes = Counter[str](), tally.class_counts * tally.scale
    for family, _, _ in tally.blocks:
        seen[family.name] += 1
        suffix = "" if seen[family.name] == 1 else str(seen[family.name])
        yield (
            family.name + suffix,
            family.under(assumptions.concentration),
            Context(tally.classes, sizes, rule.least_concentration, suffix),
        )


def block_of(factor: str) -> str:
    """The factors "name" and "name.part" belong to the block "name"."""
    return factor.partition(".")[0]


def by_block(by_factor: Mapping[str, Parameters]) -> dict[str, Parameters]:
    gathered: dict[str, Parameters] = {}
    for name, parameters in by_factor.items():
        gathered.setdefault(block_of(name), {}).update(parameters)
    return gathered
