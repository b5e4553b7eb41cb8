"""What inference found, and predictions from it. A fit is a `Point`, a `ClosedForm` or `Draws`."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from bayesnb.backend.arrays import Array, PerClass, Scores, ScoresByDraw, Shares, Terms
from bayesnb.backend.device import Device
from bayesnb.backend.threads import row_blocks
from bayesnb.conjugate.factor import Parameters
from bayesnb.conjugate.rules import EXACT, Rule
from bayesnb.encoding.source import Source
from bayesnb.errors import UnavailableError
from bayesnb.families.base import Likelihood
from bayesnb.inference.approximation import Approximation
from bayesnb.inference.diagnostics import Diagnostics
from bayesnb.inference.nuts import Run, Sampler
from bayesnb.inference.predictor import PRIOR_TERM, GroupWork
from bayesnb.limits import check_array_size
from bayesnb.model.joint import Joint
from bayesnb.model.tally import CLASS
from bayesnb.scoring.base import Scorer, fold_draws


@dataclass(frozen=True, eq=False)
class Fit(ABC):
    has_posterior: ClassVar[bool] = True

    joint: Joint
    sampler: Sampler
    # With unlabelled rows the joint holds the labelled ones alone, and the posterior does not factorise.
    used_unlabelled: bool = field(default=False, kw_only=True)
    # How closed forms, such as leave-one-out, follow this fit.
    rule: Rule = field(default=EXACT, kw_only=True)
    # The sampler's record, if ours made the fit.
    run: Run | None = field(default=None, kw_only=True)
    approximation: Approximation | None = field(default=None, kw_only=True)

    def __getstate__(self) -> dict[str, Any]:
        """A pickle leaves out the caches, which can be far larger than the model."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @property
    def method(self) -> str:
        return self.rule.name

    @property
    def verdict(self) -> Diagnostics | Approximation | None:
        return self.run.diagnostics if self.run else self.approximation

    @property
    def classes(self) -> tuple[Hashable, ...]:
        return self.joint.classes

    @property
    def device(self) -> Device:
        return self.sampler.device

    @property
    def likelihoods(self) -> list[Likelihood]:
        return list(self.joint.likelihoods.values())

    @property
    def width(self) -> int:
        return sum(likelihood.encoder.width for likelihood in self.likelihoods)

    def require_closed_form(self, what: str, instead: str) -> None:
        self.require_mergeable(what, instead)
        self.joint.require_closed_form(what, instead)

    def require_mergeable(self, what: str, instead: str) -> None:
        if self.used_unlabelled:
            raise UnavailableError(f"{what} needs a closed form, and unlabelled rows leave none. {instead}")
        self.joint.require_mergeable(what, instead)

    # The parameters

    @property
    def n_values(self) -> int:
        """How many values of the parameters `draws` has to give."""
        return self.sampler.chains * self.sampler.draws

    @property
    def n_draws(self) -> int:
        """How many of those are posterior draws."""
        return self.n_values

    @abstractmethod
    def draws(self, name: str, count: int | None = None) -> Parameters:
        """At most `count` values (draw, class, ...) of a block's parameters, or of those named `CLASS`."""

    def draw_batches(self, name: str, count: int) -> Iterator[Parameters]:
        """The same values a few at a time, for blocks with too many parameters to work on them all."""
        drawn, batches = self.draws(name, count), row_blocks(min(count, self.n_values), self.joint.dimension(name))
        return ({key: value[batch] for key, value in drawn.items()} for batch in batches)

    def log_share_draws(self, count: int | None = None) -> Shares:
        if self.joint.fixed_log_shares is None:
            return self.joint.log_shares({CLASS: self.draws(CLASS, count)})
        return np.tile(self.joint.fixed_log_shares, (min(count or self.n_values, self.n_values), 1))

    # Prediction

    @abstractmethod
    def _learned_log_shares(self) -> PerClass: ...

    @abstractmethod
    def _scorer(self, name: str, likelihood: Likelihood) -> Scorer: ...

    @cached_property
    def log_shares(self) -> PerClass:
        return self._learned_log_shares() if self.joint.fixed_log_shares is None else self.joint.fixed_log_shares

    @cached_property
    def scorers(self) -> dict[str, Scorer]:
        return {name: self._scorer(name, likelihood) for name, likelihood in self.joint.likelihoods.items()}

    def for_rows(self, source: Source) -> Self:
        return self

    def by_group(self, source: Source, work: GroupWork) -> Array:
        return work(self, source, slice(None))

    def log_joint(self, source: Source) -> Callable[[slice], Scores]:
        parts = [(self.scorers[name], one.encoder.read(source)) for name, one in self.joint.likelihoods.items()]
        executor, log_shares = source.executor, self.log_shares

        def joint(rows: slice) -> Scores:
            total = executor.repeated(log_shares, rows.stop - rows.start, "F")
            for scorer, read in parts:
                total += scorer.bulk(read(rows), executor)
            return total

        return joint

    def log_joint_draws(self, source: Source, count: int) -> Callable[[slice], ScoresByDraw]:
        log_shares = self.log_share_draws(count)
        parts = [self._scores_under_draws(name, source, len(log_shares)) for name in self.joint.likelihoods]

        def joint(rows: slice) -> ScoresByDraw:
            total = source.executor.repeated(log_shares.ravel(), rows.stop - rows.start)
            for scores in parts:
                total += scores(rows)
            return total.reshape(len(total), *log_shares.shape)

        return joint

    def _scores_under_draws(self, name: str, source: Source, count: int) -> Callable[[slice], Scores]:
        """One block's part of `log_joint_draws`, in which each (draw, class) is a class."""
        likelihood = self.joint.likelihoods[name]
        scorer, read = likelihood.kernel.at(fold_draws(self.draws(name, count))), likelihood.encoder.read(source)
        return lambda rows: scorer.bulk(read(rows), source.executor)

    def explain(self, source: Source) -> tuple[Sequence[Hashable], Terms]:
        n_terms = 1 + sum(len(likelihood.encoder.terms) for likelihood in self.likelihoods)
        shape = {"rows": source.n_rows, "terms": n_terms, "classes": len(self.classes)}
        check_array_size("The explanation", "Explain fewer rows at a time.", **shape)
        names, terms = zip(*(self.itemised(name, source) for name in (CLASS, *self.joint.likelihoods)), strict=True)
        return [term for own in names for term in own], np.concatenate(terms, axis=1)

    def itemised(self, name: str, source: Source) -> tuple[Sequence[Hashable], Terms]:
        """The terms of a block, or of `CLASS`."""
        if name == CLASS:
            return [PRIOR_TERM], np.tile(self.log_shares, (source.n_rows, 1, 1))
        likelihood = self.joint.likelihoods[name]
        return likelihood.itemise(self.scorers[name], likelihood.encoder.read(source)(slice(0, source.n_rows)))
