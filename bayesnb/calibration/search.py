"""Choosing the terms: first each column's own, and then crosses that say something more."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from bayesnb.backend.arrays import Array
from bayesnb.calibration.crosses import Screen, chance_level
from bayesnb.calibration.lines import residual_terms
from bayesnb.calibration.newton import Mode, find_mode, z_scores
from bayesnb.calibration.terms import Term
from bayesnb.calibration.trial import Trial
from bayesnb.calibration.views import Candidate
from bayesnb.calibration.weights import Evidence, WeightPrior
from bayesnb.encoding.source import Source

# Pairs, then triples on the best of them, then quadruples.
_ROUNDS, _STEMS = 3, 6
# Newton's steps cost the cube of the terms, and the screen the square of the columns.
_MAX_TERMS, _MAX_PAIRED = 600, 256
# The prior's first scale, which the evidence then revises. A bag of words stands for many columns, and gets more.
_FIRST_SCALE, _BAG_SCALE = 0.5, 4.0
_BIAS_SD = 2.0
# In nats of the log posterior: while choosing, and for the final weights.
_ROUGH, _FINE = 0.1, 1e-3


class Choice(NamedTuple):
    """Terms with their evidence, and the mode of their weights under a prior of this scale."""

    terms: list[Term]
    evidence: Evidence
    scale: float
    mode: Mode

    @classmethod
    def empty(cls, evidence: Evidence) -> Self:
        bias = np.zeros(len(evidence.log_shares))
        return cls([], evidence, _FIRST_SCALE, Mode(np.zeros(0), bias, np.eye(len(bias))))

    @property
    def prior(self) -> WeightPrior:
        sd = self.scale * np.array([_BAG_SCALE if term.reading.whole else 1.0 for term in self.terms])
        return WeightPrior(np.array([term.optimism for term in self.terms]), sd, np.full(len(self.mode.bias), _BIAS_SD))

    def probabilities(self) -> Array:
        return self.evidence.probabilities(self.mode.parameters)

    def with_terms(self, terms: list[Term], scores: Array) -> Self:
        evidence = self.evidence._replace(terms=np.concatenate([self.evidence.terms, scores]))
        start = self.mode._replace(weight=np.append(self.mode.weight, np.zeros(len(terms))))
        return self._replace(terms=self.terms + terms, evidence=evidence, mode=start).weighed(_ROUGH)

    def weighed(self, tolerance: float) -> Self:
        """At the mode, without the terms that have no weight there."""
        mode = find_mode(self.evidence, self.prior, self.mode.parameters, tolerance)
        kept = np.flatnonzero(mode.weight > 0)
        evidence = self.evidence._replace(terms=self.evidence.terms[kept])
        return self._replace(terms=[self.terms[index] for index in kept], evidence=evidence, mode=mode.among(kept))

    def rescaled(self) -> Self:
        """MacKay's step towards the scale of the highest evidence. Two imagined weights steady it."""
        sd = self.prior.sd
        well_determined = (1 - np.linalg.inv(self.mode.curvature).diagonal()[: len(sd)] / sd**2).sum()
        squares = ((self.mode.weight * self.scale / sd) ** 2).sum()
        return self._replace(scale=float(np.sqrt((squares + 2 * _FIRST_SCALE**2) / (well_determined + 2))))

    def settled(self) -> Self:
        return self.rescaled().weighed(_ROUGH).rescaled().weighed(_FINE)


class _Ranking(NamedTuple):
    """The columns from the most telling to the least, of which the first `n_likely` beat chance."""

    candidates: list[Candidate]
    n_likely: int

    def screen(self, source: Source) -> Screen:
        # A column that says nothing alone seldom says much in a pair. Squaring its rivals raises its bar by √2.
        rivals = {
            candidate.axis: self.n_likely if rank < self.n_likely else len(self.candidates) ** 2
            for rank, candidate in enumerate(self.candidates[:_MAX_PAIRED])
            if candidate.axis
        }
        return Screen(source, list(rivals), np.array(list(rivals.values())))


def choose(trial: Trial, candidates: Sequence[Candidate]) -> Choice:
    choice = Choice.empty(Evidence.of(trial.rows.membership()))
    if not candidates or len(choice.mode.bias) < 2:
        return choice
    choice, ranking = _choose_columns(trial, candidates, choice)
    screen, stems = ranking.screen(trial.rows.table), None
    for _ in range(_ROUNDS if len(screen.axes) > 1 else 0):
        prob = choice.probabilities()
        crosses, rivals = screen.shortlist(stems, choice.evidence, prob)
        scores = trial.left_out(crosses)
        admitted = _discoveries(z_scores(choice.evidence, scores, prob, choice.mode), rivals)
        if not len(admitted):
            break
        choice = choice.rescaled().with_terms([crosses[index] for index in admitted], scores[admitted])
        heaviest = (choice.terms[index] for index in np.argsort(-choice.mode.weight, kind="stable"))
        stems = [term.reading.key for term in heaviest if term.parts][:_STEMS] or None
    return choice


def _choose_columns(trial: Trial, candidates: Sequence[Candidate], empty: Choice) -> tuple[Choice, _Ranking]:
    """Weigh the columns that tell of the class by themselves, and the residuals that do."""
    terms = [term for candidate in candidates for term in candidate.terms]
    n_terms = np.array([len(candidate.terms) for candidate in candidates])
    starts, scores, prob = n_terms.cumsum() - n_terms, trial.left_out(terms), empty.probabilities()
    z = z_scores(empty.evidence, scores, prob)
    # An idle column scores below zero about half the time and a telling one hardly ever, which counts the idle.
    n_idle = 2 * np.count_nonzero(np.add.reduceat(z, starts) < 0)
    margin = np.maximum.reduceat(z, starts) - chance_level(n_idle * n_terms)
    ranking = _Ranking([candidates[index] for index in np.argsort(-margin, kind="stable")], int((margin > 0).sum()))
    eligible = np.flatnonzero(np.repeat(margin > 0, n_terms) & (z > 0))
    kept = eligible[np.argsort(-z[eligible], kind="stable")[:_MAX_TERMS]]

    scales = [candidate.scale for candidate in ranking.candidates[:_MAX_PAIRED] if candidate.scale]
    residuals = residual_terms(trial.rows.table, trial.rows.membership(), scales)
    residual_scores = trial.left_out(residuals)
    telling = np.flatnonzero(z_scores(empty.evidence, residual_scores, prob) > chance_level(len(residuals)))
    chosen = [terms[index] for index in kept] + [residuals[index] for index in telling]
    return empty.with_terms(chosen, np.concatenate([scores[kept], residual_scores[telling]])), ranking


def _discoveries(z: Array, rivals: Array) -> Array:
    """The candidates that beat chance. As in Benjamini and Hochberg's rule, each one found lowers the bar."""
    found = []
    for n in np.unique(rivals):
        peers = np.flatnonzero(rivals == n)
        peers = peers[np.argsort(-z[peers], kind="stable")]
        passed = np.flatnonzero(z[peers] > chance_level(n / np.arange(1, len(peers) + 1)))
        found += peers[: passed.max(initial=-1) + 1].tolist()
    return np.array(found, dtype=np.intp)
