"""A score card: whole points for each finding, and a table from their total to a probability."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit, ndtri

from bayesnb.analysis.account import Account, Profile, log_odds, log_ratio
from bayesnb.analysis.intervals import quantile_levels
from bayesnb.analysis.outcomes import outcome_index
from bayesnb.analysis.ranges import line_names, run_starts
from bayesnb.analysis.ratios import in_table_order
from bayesnb.backend.arrays import Array, ratio
from bayesnb.encoding.order import as_objects
from bayesnb.encoding.source import Column
from bayesnb.errors import InputError, UnavailableError, listed, visible, warn
from bayesnb.priors.options import check_number

# How many points may double the odds. The first of these that is accurate enough is taken.
_SCALES = (1, 2, 3, 4, 5, 6, 8, 10, 12, 15, 20, 25, 30, 40, 50, 60, 80, 100, 150, 200)
# A range spans this many points. Finer points cost nothing on paper, and finer ranges cost lines.
_POINTS_A_RANGE = 4
# A card is judged on simulated rows, and is held to its tolerance on more of them than it promises of real ones.
_ROWS, _HELD, _PROMISED = 4000, 0.985, 0.95
# No finding is worth more nats than this, which is certainty for any purpose and keeps MLE's points finite.
_CERTAIN = 20.0
# The table of risks stops at these log odds.
_LAST_RISK = float(np.log(1e4))


@dataclass(frozen=True, repr=False)
class Scorecard:
    """`points, risks = card` unpacks the two tables.

    `points` has `column`, `value` and `points`. `risks` has each total of `points` with its `probability`, between
    `lower` and `upper`. `departure` says by how much the card's probabilities differ from the model's, and why.
    """

    points: pd.DataFrame
    risks: pd.DataFrame
    departure: pd.DataFrame
    outcome: Hashable
    # This many points double the odds.
    doubling: int

    def __iter__(self) -> Iterator[pd.DataFrame]:
        return iter((self.points, self.risks))

    def __repr__(self) -> str:
        tables = (self.points.to_string(index=False, max_rows=200), self.brief_risks().to_string(index=False))
        return visible("\n\n".join([self.description, *tables]))

    @property
    def description(self) -> str:
        return (
            f"Add each finding's points for the probability of class {self.outcome!r}. Every {self.doubling} points "
            f"double the odds. For {_PROMISED:.0%} of simulated rows, the card is within "
            f"{self.departure['most rows'].iloc[-1]:.3f} of the model."
        )

    def brief_risks(self, most: int = 15) -> pd.DataFrame:
        """The table of risks at round totals, as far as they differ from 0 and 1."""
        risks = self.risks[self.risks["probability"].between(0.002, 0.998)]
        risks = risks if len(risks) > 1 else self.risks
        steps = (step * 10**power for power in range(9) for step in (1, 2, 5))
        step = next(step for step in steps if len(risks) <= most * step)
        return risks[risks["points"] % step == 0].round(4)


class _Column(NamedTuple):
    profile: Profile
    effect: Array  # (cell): what it adds to the log odds
    cell: Array  # (simulated row)

    def lines(self, unit: float) -> tuple[Array, Array]:
        """The first cell of each line, and the mean effect in each cell's line."""
        starts = run_starts(self.profile, np.round(self._held() / (_POINTS_A_RANGE * unit)))
        mass = self.profile.counts.sum(axis=0) + 1e-12
        mean = np.add.reduceat(mass * self.effect, starts) / np.add.reduceat(mass, starts)
        return starts, mean.repeat(np.diff(starts, append=len(mass)))

    def _held(self) -> Array:
        """Ranges beyond the training rows join the last that has one."""
        n_levels = len(self.profile.domain.levels)
        mass = self.profile.counts.sum(axis=0)[n_levels:]
        if not len(mass):
            return self.effect
        first, last = n_levels + np.searchsorted(
            mass.cumsum(), [min(0.5, mass.sum() / 2), max(mass.sum() - 0.5, mass.sum() / 2)]
        )
        return self.effect[np.arange(len(self.effect)).clip(first, min(last, len(self.effect) - 1))]


def scorecard(account: Account, names: Sequence[Column], outcome: Hashable, tolerance: float, prob: float) -> Scorecard:
    check_number("tolerance", tolerance)
    if tolerance >= 1:
        raise InputError(f"tolerance is a difference in probability, such as 0.02, not {tolerance!r}.")
    index = outcome_index(outcome, account.tally.classes, account.tally.class_counts)
    _require_card(account, index)
    rng, base = np.random.default_rng(0), float(log_odds(account.base, index))
    label = _drawn(rng, np.exp(account.log_shares)[:, None], np.zeros(_ROWS, np.intp))
    columns = [
        _Column(one, _effect(one.log_prob, account.log_shares, index), _drawn(rng, np.exp(one.log_prob), label))
        for one in in_table_order(account.profiles, names)
    ]
    additive = base + sum(column.effect[column.cell] for column in columns)
    for doubling in _SCALES:
        unit = np.log(2) / doubling
        lines = [column.lines(unit) for column in columns]
        total = sum(np.round(mean / unit)[column.cell] for column, (_, mean) in zip(columns, lines, strict=True))
        if np.quantile(abs(expit(base + unit * total) - expit(additive)), _HELD) <= tolerance:
            break
    ranged = base + sum(mean[column.cell] for column, (_, mean) in zip(columns, lines, strict=True))
    scores = account.base + sum(column.profile.log_prob[column.cell] for column in columns)
    paired = sum(
        (pair.log_prob[_drawn(rng, pair.domain.counts.T, label)] for pair in account.pairs), np.zeros(scores.shape)
    )
    stages: list[Any] = [
        base + unit * total,
        ranged,
        additive,
        log_odds(scores, index),
        log_odds(scores + paired, index),
    ]
    points = _points(columns, lines, unit)
    reach = points.groupby("place")["points"].agg(["min", "max"]).clip([-np.inf, 0], [0, np.inf], axis=1).sum()
    lowest, highest = np.clip(reach, (-_LAST_RISK - base) // unit, (_LAST_RISK - base) // unit + 1)
    totals = np.arange(lowest, highest + 1)
    doubt = _doubt(account, columns, index, np.asarray(total), totals) * ndtri(quantile_levels(prob)[-1])
    odds = base + unit * totals
    risks = {
        "points": totals.astype(int),
        "lower": expit(odds - doubt),
        "probability": expit(odds),
        "upper": expit(odds + doubt),
    }
    label_of = account.tally.classes[index]
    card = Scorecard(points.drop(columns="place"), pd.DataFrame(risks), _departure(stages), label_of, doubling)
    if (worst := card.departure["most rows"]).iloc[-1] > tolerance:
        cause = str(worst.iloc[:-1].idxmax())
        warn(f"The card departs from the model by over {worst.iloc[-1]:.2g} in 5% of rows. {_REMEDIES[cause]}")
    return card


_REMEDIES = {
    "rounding": "Its points are too coarse for this tolerance, so raise tolerance=.",
    "ranges": "Its ranges are too coarse for this tolerance, so raise tolerance=.",
    "other classes": "The other classes differ among themselves, so fit on two classes: this one and the rest.",
    "omitted pairs": "It leaves out the pairs, so fit with pairs=0 for a model that a card can follow.",
}


def _require_card(account: Account, index: int) -> None:
    if account.bags:
        raise UnavailableError(
            f"A score card has no room for the words of {listed([bag.domain.column for bag in account.bags])}. "
            "Read them in likelihood_ratios(), or fit without that column."
        )
    if not account.profiles:
        raise UnavailableError("No column of this model varies, so there is nothing to score. Fit on other columns.")
    if not np.isfinite(log_odds(account.log_shares, index)):
        raise UnavailableError(
            "The class prior leaves no doubt of this outcome. Give it a probability between 0 and 1."
        )


def _effect(log_prob: Array, log_shares: Array, index: int) -> Array:
    return np.nan_to_num(log_ratio(log_prob, log_shares, index)).clip(-_CERTAIN, _CERTAIN)


def _drawn(rng: np.random.Generator, weight: Array, label: Array) -> Array:
    """A cell for each row, from the weights (cell, class) of its class."""
    cumulative = ratio(weight.cumsum(axis=0), weight.sum(axis=0), 1.0) + np.arange(weight.shape[1])
    return (np.searchsorted(cumulative.T.ravel(), label + rng.random(len(label))) - label * len(weight)).clip(
        0, len(weight) - 1
    )


def _points(columns: Sequence[_Column], lines: Sequence[tuple[Array, Array]], unit: float) -> pd.DataFrame:
    rows = []
    for place, (column, (_, mean)) in enumerate(zip(columns, lines, strict=True)):
        points = np.round(mean / unit).astype(int)
        starts = run_starts(column.profile, points)
        named = zip(line_names(column.profile, starts), points[starts], strict=True)
        rows += [(place, column.profile.domain.name, value, own) for value, own in named]
    fields = map(as_objects, zip(*rows, strict=True))
    table = pd.DataFrame(dict(zip(("place", "column", "value", "points"), fields, strict=True)), dtype=object)
    return table.astype({"place": int, "points": int})


def _doubt(account: Account, columns: Sequence[_Column], index: int, total: Array, totals: Array) -> Array:
    """The posterior standard deviation of the log odds of a typical row with each of the `totals`."""
    if account.share_draws is None:
        return np.full(len(totals), np.nan)
    shares = account.share_draws()
    variance: Any = log_odds(shares, index).var() + sum(
        _effect(column.profile.draws(), shares, index).var(axis=0)[column.cell] for column in columns
    )
    groups = np.array_split(np.argsort(total, kind="stable"), 20)
    return np.sqrt(
        np.interp(totals, [total[own].mean() for own in groups], [np.median(variance[own]) for own in groups])
    )


def _departure(stages: Sequence[Array]) -> pd.DataFrame:
    """From the log odds at each stage on the way from the card to the model."""
    risks = expit(np.array(stages))
    gaps = np.nan_to_num(abs(np.vstack([np.diff(risks, axis=0), risks[-1] - risks[0]])))
    table = {"typical": np.median(gaps, axis=1), "most rows": np.quantile(gaps, _PROMISED, axis=1)}
    return pd.DataFrame(table, pd.Index([*_REMEDIES, "all"], name="cause")).round(6)
