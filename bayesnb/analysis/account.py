"""One account of what each column says of the class, which both estimators supply.

Likelihood ratios, score cards, the value of a finding and the check of a batch are all sums over its tables.
"""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from bayesnb.analysis.intervals import DEFAULT_DRAWS, affordable_draws, draw_count
from bayesnb.backend.arrays import Array, ClassByCell, PerClass, Shares, log, ratio
from bayesnb.conjugate.dirichlet import Dirichlet
from bayesnb.families.base import Likelihood
from bayesnb.families.domain import Domain
from bayesnb.inference.fit import Fit
from bayesnb.limits import check_array_size
from bayesnb.model.groups import Groups
from bayesnb.model.tally import Tally
from bayesnb.scoring.base import fold_draws


class Profile(NamedTuple):
    """A column's cells, and how likely each is in each class."""

    domain: Domain
    log_prob: Array  # (cell, class)
    draws: Callable[[], Array]  # (draw, cell, class)
    # Whether the prior was made from the training rows.
    borrows_rows: bool = False
    # Whether this is an effect beside the other columns. Any gaps of training are then among its levels.
    is_adjusted: bool = False
    # Whether the edges are moments, in seconds since 1970.
    is_dated: bool = False

    @property
    def counts(self) -> ClassByCell:
        """The training rows. Where a family keeps no histogram, they are spread as the model expects."""
        counts, n_levels = self.domain.counts, len(self.domain.levels)
        if self.domain.summary is None:
            return counts
        prob = np.exp(self.log_prob[n_levels:].T)
        return np.hstack([counts[:, :n_levels], self.domain.summary.n[:, None] * ratio(prob, prob.sum(1)[:, None])])


class Bag(NamedTuple):
    """The words of a text, and what one use of each adds to the scores."""

    domain: Domain
    log_prob: Array  # (word, class)
    draws: Callable[[], tuple[Array, Array]]  # (draw, kind of word, class), and each word's kind
    term_name: Callable[[Hashable], Hashable]
    mean_length: float
    # A text's scores are divided by its length to this power. `log_prob` is for one of mean length.
    damping: float = 0.0


@dataclass(frozen=True)
class Account:
    """A row's scores are `base`, plus the `log_prob` of its cell in each profile and pair, plus those of its words."""

    tally: Tally
    log_shares: PerClass
    base: PerClass
    profiles: list[Profile]
    bags: list[Bag]
    pairs: list[Profile]
    # None for a point estimate.
    share_draws: Callable[[], Shares] | None

    @property
    def readable(self) -> list[Profile | Bag]:
        return [*self.profiles, *self.bags]


def draws_for(available: int, cells: int, draws: int | None, most: int = DEFAULT_DRAWS) -> int:
    count = draw_count(available, draws, affordable_draws(cells, most))
    check_array_size("The draws of the columns' effects", "Lower draws=.", draws=count, cells=cells)
    return count


def generative_account(fit: Fit, draws: int | None = None) -> Account:
    likelihoods = fit.joint.likelihoods
    domains = {name: one.domains for name, one in likelihoods.items() if not one.family.bag_of_words}
    size = sum(domain.counts.size for own in domains.values() for domain in own)
    count = cache(lambda: draws_for(fit.n_draws, size, draws))

    @cache
    def drawn(name: str) -> list[Array]:
        return likelihoods[name].tabulate(likelihoods[name].kernel.at(fold_draws(fit.draws(name, count()))))

    def draws_of(name: str, index: int) -> Array:
        table = drawn(name)[index]
        return table.reshape(len(table), count(), len(fit.classes)).swapaxes(0, 1)

    def borrows_rows(name: str) -> bool:
        """A pooled table's own rows, taken together, would confound the groups."""
        return likelihoods[name].family.borrows_rows and name not in fit.joint.variation

    profiles = [
        Profile(domain, table, partial(draws_of, name, index), borrows_rows(name))
        for name, own in domains.items()
        for index, (domain, table) in enumerate(zip(own, likelihoods[name].tabulate(fit.scorers[name]), strict=True))
        if domain.counts.any()
    ]
    bags = [bag_of(fit, name, count) for name, one in likelihoods.items() if name not in domains and one.parts]
    share_draws = (lambda: fit.log_share_draws(count())) if fit.has_posterior else None
    return Account(fit.joint.tally, fit.log_shares, fit.log_shares, profiles, bags, [], share_draws)


def with_groups(account: Account, groups: Groups) -> Account:
    """With the column of groups among the profiles, for its counts alone."""
    domain = groups.domain._replace(counts=groups.domain.counts * account.tally.scale[:, None])
    nothing = np.zeros(domain.counts.T.shape)
    return replace(account, profiles=[*account.profiles, Profile(domain, nothing, lambda: nothing[None])])


def bag_of(fit: Fit, name: str, count: Callable[[], int]) -> Bag:
    likelihood: Likelihood = fit.joint.likelihoods[name]

    def draws() -> tuple[Array, Array]:
        if fit.method == "exact":
            belief = likelihood.factors[""].posterior
        else:
            belief = Dirichlet.matching(fit.draws(name, count())["log_prob"], likelihood.statistics.tables)
        return likelihood.word_draws(belief, np.random.default_rng(fit.sampler.seed), count())  # type: ignore[attr-defined]

    (domain,), (log_prob,) = likelihood.domains, likelihood.tabulate(fit.scorers[name])
    mean_length = max(domain.counts.sum() / likelihood.context.class_sizes.sum(), 1.0)
    return Bag(domain, log_prob, draws, likelihood.encoder.word_name, mean_length)


def log_odds(scores: Array, outcome: int) -> Array:
    """Of one class against the rest, from scores (..., class)."""
    return scores[..., outcome] - np.logaddexp.reduce(np.delete(scores, outcome, axis=-1), axis=-1)


def log_ratio(scores: Array, log_shares: Array, outcome: int) -> Array:
    """What scores (..., cell, class) add to the log odds of one class against the rest, which mix by their shares."""
    others = np.arange(scores.shape[-1]) != outcome
    # Where no class can have a value, as under MLE, the ratio is 0 / 0.
    with np.errstate(invalid="ignore"):
        if len(others) == 2:
            return scores[..., outcome] - scores[..., 1 - outcome]
        shares = np.exp(log_shares[..., others]) + np.finfo(float).tiny
        rest, peak = scores[..., others], np.nan_to_num(scores[..., others].max(axis=-1), neginf=0)
        mixed = np.exp(rest - peak[..., None]) @ (shares / shares.sum(axis=-1, keepdims=True))[..., None]
        return scores[..., outcome] - peak - log(mixed[..., 0])
