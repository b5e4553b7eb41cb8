"""Whether a batch is like the training rows, judged from the stored statistics.

Each column is asked some questions, such as "is the cell empty?" or "is it below the median?".
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from bayesnb.analysis.account import Account, Bag, Profile
from bayesnb.analysis.names import flat_index
from bayesnb.analysis.ranges import even_starts
from bayesnb.analysis.strangeness import beyond, usual_ranges
from bayesnb.analysis.two_samples import Answer, Sample, differs, exceeds
from bayesnb.backend.arrays import Array, PerClass, ratio
from bayesnb.data.familiar import Familiar
from bayesnb.data.table import Table
from bayesnb.encoding.source import Column
from bayesnb.errors import InputError
from bayesnb.families.domain import GAP, UNSEEN, Summary, numbers_of
from bayesnb.model.tally import Tally

# The most that the chance of a false alarm may be, for all the questions of a batch together.
_FALSE_ALARM = 0.05
# However sure, a mean that has moved by fewer standard deviations is of no account.
_LEAST_SHIFT = 0.1
_RANGES, _COMMON_USES = 10, 20
# By Chebyshev, at most this share of any column lies four standard deviations out.
_BEYOND_FOUR_SD = 1 / 16
_FIELDS = ["gaps", "training_gaps", "unseen", "out_of_range", "drift", "suspect", "reason"]


class Finding(NamedTuple):
    """What the batch shows of one column."""

    gaps: float
    training_gaps: float
    unseen: float
    out_of_range: float
    drift: float
    answers: list[Answer]


def check(account: Account, familiar: Familiar, columns: Sequence[Column], table: Table) -> pd.DataFrame:
    batch, usual = _Batch.of(table, account.tally), usual_ranges(familiar)
    findings: dict[Column, list[Finding]] = {}
    for one in account.readable:
        column = one.domain.column
        try:
            found = batch.of_words(one) if isinstance(one, Bag) else batch.of_cells(one, usual.get(column))
        except InputError as error:
            found = Finding(np.nan, np.nan, np.nan, np.nan, np.nan, [Answer(np.inf, str(error))])
        findings.setdefault(column, []).append(found)
    needed = np.log(sum(len(one.answers) for own in findings.values() for one in own) / _FALSE_ALARM or 1.0)
    rows = {}
    for column, own in findings.items():
        answers = [answer for one in own for answer in one.answers if answer.evidence > needed]
        rows[column] = (*np.fmax.reduce([one[:5] for one in own]), bool(answers), answers[0].reason if answers else "")
    counted = {word for bag in account.bags if bag.domain.column not in columns for word in bag.domain.levels}
    names = list(dict.fromkeys([*(column for column in columns if column not in counted), *rows]))
    unused = (*[np.nan] * 5, False, "")
    return pd.DataFrame([rows.get(name, unused) for name in names], flat_index(names, "column"), _FIELDS)


def suspicions(checked: pd.DataFrame, most: int = 8) -> list[str]:
    """A line for each suspect column."""
    reasons = checked["reason"][checked["suspect"]]
    lines = [f"Column {column!r} is unlike the training rows. {reason}" for column, reason in reasons[:most].items()]
    return lines + [f"{len(reasons) - most:,} more columns are as unlike them."] * (len(reasons) > most)


class _Batch(NamedTuple):
    table: Table
    weight: Array
    # How many independent rows a unit of weight is worth, here and in training.
    rows_a_unit: float
    trained_a_unit: float
    # From each class's effective rows back to its weight, and the classes' whole weight.
    unscale: PerClass
    trained: float

    @classmethod
    def of(cls, table: Table, tally: Tally) -> Self:
        weight, trained = np.ones(table.n_rows) if table.weight is None else table.weight, tally.class_counts.sum()
        own = weight.sum() / (weight @ weight) if table.is_sampled else 1.0
        theirs = trained / tally.squares.sum() if tally.is_sampled else 1.0
        return cls(table, weight, own, theirs, ratio(1.0, tally.scale), trained)

    def of_cells(self, profile: Profile, usual: Array | None) -> Finding:
        domain, cell = profile.domain, profile.domain.locate(self.table)
        stored = self.unscale @ profile.counts
        mass = np.bincount(cell - UNSEEN, self.weight, len(stored) - UNSEEN)
        unseen, gaps, mass = mass[0], mass[GAP - UNSEEN], mass[-UNSEEN:]
        stored_gaps = 0.0 if profile.is_adjusted else max(self.trained - stored.sum(), 0.0)
        if None in domain.levels:
            level = list(domain.levels).index(None)
            gaps, stored_gaps, mass[level], stored[level] = mass[level], stored[level], 0, 0
        ours = Sample.of(np.array([gaps, unseen + mass.sum()]), self.rows_a_unit)
        theirs = Sample.of(np.array([stored_gaps, stored.sum()]), self.trained_a_unit)
        filled, known = Sample.of(np.append(mass, unseen), self.rows_a_unit), Sample.of(stored, self.trained_a_unit)
        outside = 0.0
        if usual is not None:
            outside = float(ratio(self.weight @ (beyond(self.table, domain.column, usual) > 0), unseen + mass.sum()))
        # Good and Turing: new levels come about as often as those that were seen once.
        novelty = _seen_once(profile.counts[:, : len(domain.levels)]) / max(known.n, 1)
        answers = [
            differs(ours.of_events(ours.share[0]), theirs.of_events(theirs.share[0]), "of its cells are empty"),
            exceeds(filled.of_events(filled.share[-1]), known.of_events(novelty), "of its values are new"),
            exceeds(
                filled.of_events(outside),
                known.of_events(_far_allowance(domain.summary, usual)),
                "of its values lie far outside the usual range",
            ),
        ]
        starts, n_levels = even_starts(profile, _RANGES), len(domain.levels)
        lines = [np.add.reduceat(sample.share[: len(mass)], starts) for sample in (filled, known)]
        shares = [np.append(own, own[n_levels:].cumsum()) for own in lines]
        drift = float(abs(shares[0] - shares[1]).max()) if filled.n else np.nan
        if domain.summary is not None:
            # The model's own spread over the ranges may be wrong, so only what was stored is held against the batch.
            shares = [own[:n_levels] for own in shares]
            answers += self._moments(domain.summary.transform(numbers_of(self.table, domain.column)), domain.summary)
        # New rows come later than those of training, and often from one day or month, which is no fault.
        if not profile.is_dated and not domain.aspect:
            what = "of its values fall into one level or range"
            answers.append(differs(filled.of_events(shares[0]), known.of_events(shares[1]), what))
        if domain.summary is None and len(domain.edges) and not profile.is_dated:
            # The commonest value, such as the zero among amounts, would hide a change in the few others.
            others = (np.arange(len(mass)) >= n_levels) & (np.arange(len(mass)) != stored.argmax())
            what = "of its values other than the commonest lie below one mark"
            answers.append(self._below_marks(mass[others], stored[others], what))
        return Finding(ours.share[0], theirs.share[0], filled.share[-1], outside, drift, answers)

    def _below_marks(self, mass: Array, stored: Array, what: str) -> Answer:
        ours, theirs = Sample.of(mass, self.rows_a_unit), Sample.of(stored, self.trained_a_unit)
        return differs(ours.of_events(ours.share.cumsum()), theirs.of_events(theirs.share.cumsum()), what)

    def of_words(self, bag: Bag) -> Finding:
        """The words of a text are not independent, so a text counts as one row however long it is."""
        (words, unseen), stored = bag.domain.locate(self.table), self.unscale @ bag.domain.counts
        length = words.sum(axis=1)
        has_words = self.weight @ (length + unseen > 0)
        mass = np.append(self.weight @ words, self.weight @ unseen)
        ours = Sample(ratio(mass, mass.sum()), has_words * self.rows_a_unit)
        theirs = Sample(ratio(stored, stored.sum()), min(self.trained, stored.sum()) * self.trained_a_unit)
        # Words that were left out as rare are unseen too, and the rarest that were kept stand in for them.
        uses = bag.domain.counts.sum(axis=0)
        least = max(uses.min(where=uses > 0, initial=np.inf), 1.0)
        novelty = least * uses[uses < least + 0.5].sum() / max(uses.sum(), 1)
        # In the order of their use, words are like a number. Rare ones would owe their places to chance.
        order = np.argsort(-stored, kind="stable")[: np.count_nonzero(uses >= _COMMON_USES)]
        common = [one.of_events(ratio(own := one.share[order], own.sum()).cumsum()) for one in (ours, theirs)]
        common = [
            one._replace(n=one.n * whole.share[order].sum()) for one, whole in zip(common, (ours, theirs), strict=True)
        ]
        # Training's count holds its own new words, unless they were left out as rare. The doubt is the batch's gain.
        mean = np.array([stored.sum() / self.trained])
        counted = ratio(mean * self.weight.sum() - mass[:-1].sum(), mass[-1]).clip(0, 1)
        lengths = Summary(np.array([self.trained * self.trained_a_unit]), mean, 2 * mean**2)
        in_rows = self._replace(unscale=np.ones(1), trained_a_unit=1.0)
        answers = [
            exceeds(ours.of_events(ours.share[-1]), theirs.of_events(novelty), "of its words are new"),
            *in_rows._moments(length + counted * unseen, lengths, "number of words"),
            differs(common[0], common[1], "of its common words are among the very commonest"),
        ]
        drift = float(abs(common[0].share - common[1].share).max(initial=0)) if has_words else np.nan
        return Finding(1 - has_words / self.weight.sum(), np.nan, ours.share[-1], 0.0, drift, answers)

    def _moments(self, x: Array, summary: Summary, what: str = "value") -> Iterator[Answer]:
        """A mean is measured against the batch's own squares too, so that no outlier can raise an alarm."""
        weight, stored = self.weight[~np.isnan(x)], self.unscale * summary.n
        if not weight.sum() or not stored.sum():
            return
        mean = np.average(summary.mean, weights=stored)
        variance = np.average(summary.variance + (summary.mean - mean) ** 2, weights=stored)
        x = x[~np.isnan(x)]
        shift, squares = (np.average(own, weights=weight) for own in (x - mean, (x - mean) ** 2))
        n = 1 / (1 / (weight.sum() * self.rows_a_unit) + 1 / (stored.sum() * self.trained_a_unit))
        is_material = shift**2 > _LEAST_SHIFT**2 * variance
        scale = "" if summary.transform is np.asarray else ", on the family's scale"
        yield Answer(
            float(is_material * n * ratio(shift**2, max(variance, squares)) / 2),
            f"Its mean {what} is {mean + shift:.4g}, against {mean:.4g} in training{scale}.",
        )
        # Other units move the mean of a column of one sign, but only the spread of one that is centred on zero.
        if not scale and x.min() < 0 < x.max() and squares > 0 and variance > 0:
            kurtosis = max(np.average(((x - mean) ** 2 / squares) ** 2, weights=weight), 4.0)
            change = max(abs(np.log(squares / variance)) - np.log(1.5), 0)
            yield Answer(
                float(n * min(change, 2) ** 2 / (kurtosis - 1) / 2),
                f"Its spread is {np.sqrt(squares):.4g}, against {np.sqrt(variance):.4g} in training.",
            )


def _seen_once(counts: Array) -> float:
    rows = counts.sum(axis=0)
    return float(rows[rows < 1.5].sum())


def _far_allowance(summary: Summary | None, usual: Array | None) -> float:
    """The most of the training rows that can have lain outside the usual range. A histogram shows that none did."""
    if summary is None or usual is None:
        return 0.0
    # Where only the mean is known, that leaves Markov's bound.
    return float(summary.mean.max() / usual[1]) if summary.is_assumed else _BEYOND_FOUR_SD
