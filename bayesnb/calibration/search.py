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

# Pairs, then triples on the best of them, then quadruples.
_ROUNDS, _STEMS = 3, 6
# Newton's steps cost the cube of the terms, and the screen the square of the columns.
_MAX_TERMS, _MAX_PAIRED = 600, 64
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
        return WeightPrior(sd, np.full(len(self.mode.bias), _BIAS_SD))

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


def choose(trial: Trial, candidates: Sequence[Candidate]) -> Choice:
    choice = Choice.empty(Evidence.of(trial.rows.membership()))
    if not candidates or len(choice.mode.bias) < 2:
        return choice
    choice, ranked, n_likely = _choose_columns(trial, candidates, choice)
    rivals = {c.axis.column: n_likely if rank < n_likely else len(ranked) for rank, c in enumerate(ranked) if c.axis}
    screen = Screen(trial.rows.table, [c.axis for c in ranked if c.axis][:_MAX_PAIRED], rivals)
    stems = None
    for _ in range(_ROUNDS if len(screen.axes) > 1 else 0):
        prob = choice.probabilities()
        crosses, n_rivals = screen.shortlist(stems, choice.evidence, prob)
        scores = trial.left_out(crosses)
        admitted = _discoveries(z_scores(choice.evidence, scores, prob, choice.mode), n_rivals)
        if not len(admitted):
            break
        choice = choice.rescaled().with_terms([crosses[index] for index in admitted], scores[admitted])
        heaviest = (choice.terms[index] for index in np.argsort(-choice.mode.weight, kind="stable"))
        stems = [term.reading.key for term in heaviest if term.parts][:_STEMS] or None
    return choice


def _choose_columns(
    trial: Trial, candidates: Sequence[Candidate], empty: Choice
) -> tuple[Choice, list[Candidate], int]:
    """The weighted terms of the likely columns; all columns, from the most telling; and how many are likely."""
    terms = [term for candidate in candidates for term in candidate.terms]
    owner = np.repeat(np.arange(len(candidates)), [len(candidate.terms) for candidate in candidates])
    scores, prob = trial.left_out(terms), empty.probabilities()
    z = z_scores(empty.evidence, scores, prob)
    # An idle column scores below zero about half the time and a telling one hardly ever, which counts the idle.
    n_idle = 2 * np.count_nonzero(np.bincount(owner, z) < 0)
    margin = np.maximum.reduceat(z, np.flatnonzero(np.diff(owner, prepend=-1)))
    margin -= chance_level(n_idle * np.bincount(owner))
    ranked, n_likely = [candidates[index] for index in np.argsort(-margin, kind="stable")], int((margin > 0).sum())
    strongest = np.argsort(-z, kind="stable")
    kept = np.sort(strongest[((margin[owner] > 0) & (z > 0))[strongest]][:_MAX_TERMS])
    scales = [candidate.scale for candidate in ranked[:n_likely] if candidate.scale][:_MAX_PAIRED]
    residuals = residual_terms(trial.rows.table, trial.rows.membership(), scales)
    scores = np.concatenate([scores[kept], trial.left_out(residuals)])
    return empty.with_terms([terms[index] for index in kept] + residuals, scores), ranked, n_likely


def _discoveries(z: Array, rivals: Array) -> Array:
    """The candidates that beat chance. As in Benjamini and Hochberg's rule, each one found lowers the bar."""
    found = []
    for n in np.unique(rivals):
        peers = np.flatnonzero(rivals == n)
        peers = peers[np.argsort(-z[peers], kind="stable")]
        passed = np.flatnonzero(z[peers] > chance_level(n / np.arange(1, len(peers) + 1)))
        found += peers[: passed.max(initial=-1) + 1].tolist()
    return np.array(found, dtype=np.intp)
