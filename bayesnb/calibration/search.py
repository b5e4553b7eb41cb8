"""Choosing the terms and their weights, on leave-one-out scores throughout."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from bayesnb.backend.arrays import Array
from bayesnb.calibration.crosses import promising
from bayesnb.calibration.terms import Layout, Term
from bayesnb.calibration.views import Candidate
from bayesnb.calibration.weights import Evidence, Mode, WeightPrior, find_mode
from bayesnb.data.labels import Labelled
from bayesnb.families.source import Membership, Reader
from bayesnb.model.model import Assumptions, Model
from bayesnb.model.tally import Tally

ROUNDS = 2
SHORTLIST = 24
K_COL = 1.0
K_PAIR = 1.0
SD = 0.5
SD_PAIR = 0.5
CENTRE = 0.0
BIAS_SD = 2.0
MAX_AXES = 60
STEMS = 6
SD_WORDS = 2.0


def evidence_of(terms: Array, membership: Membership, removed: Array) -> Evidence:
    """Rows that are left out together count as one observation, on average."""
    copies = membership.copies * membership.copies.sum() / (membership.copies @ removed)
    labels = (membership.outcome == np.arange(1, membership.n_classes)[:, None]).astype(float)
    counts = membership.counts()
    return Evidence(terms, labels, copies, np.log(np.where(counts > 0, counts, counts[counts > 0].min() / 2)))


def closed_form(tally: Tally, assumptions: Assumptions) -> Model:
    model = Model(tally, assumptions)
    model.require_closed_form("CalibratedNaiveBayes", "Use a conjugate prior, or NaiveBayes(method='nuts').")
    return model


@dataclass
class Trial:
    """Tries terms on a sample: counts them, and scores each row with `removed` copies of it taken out."""

    rows: Labelled
    removed: Array
    _counted: list = field(default_factory=list)

    def count(self, layout: Layout) -> tuple[Tally, list[Reader]]:
        membership, classes, found = self.rows.membership(), self.rows.labels.classes, []
        for group, whole in zip(layout.groups, layout.whole, strict=True):
            known = next((counted for other, counted in self._counted if other == group), None)
            if known is None:
                started = group.family.start(group.columns, self.rows.table)
                known = Tally.of([started], classes, membership).blocks[0], started[1]
                self._counted += [(group, known)] * whole
            found.append(known)
        return Tally(classes, membership.counts(), tuple(block for block, _ in found)), [read for _, read in found]

    def left_out(self, terms: Sequence[Term]) -> Array:
        layout = Layout.of(terms)
        tally, readers = self.count(layout)
        blocks = list(closed_form(tally, Assumptions()).blocks.values())
        return layout.left_out(blocks, readers, self.rows.membership()._replace(weight=self.removed))


class Choice(NamedTuple):
    terms: list[Term]
    evidence: Evidence
    prior: WeightPrior
    mode: Mode


def prior_for(terms: Sequence[Term], n_classes: int) -> WeightPrior:
    sd = np.array([SD_WORDS if term.reading.whole else SD_PAIR if len(term.columns) > 1 else SD for term in terms])
    return WeightPrior(np.full(len(terms), CENTRE) * sd**2, sd, np.full(n_classes, BIAS_SD))


def weigh(terms: list[Term], evidence: Evidence, weight: Array, bias: Array, tolerance: float = 0.05) -> Choice:
    """The mode from this start, and only the terms that have some weight there."""
    prior = prior_for(terms, len(bias))
    mode = find_mode(evidence, prior, {"weight": weight, "bias": bias}, tolerance)
    kept = np.flatnonzero(mode.weight > 1e-9)
    free = np.append(kept, len(terms) + np.arange(len(bias)))
    return Choice(
        [terms[index] for index in kept],
        evidence._replace(terms=evidence.terms[kept]),
        prior._replace(centre=prior.centre[kept], sd=prior.sd[kept]),
        Mode(mode.weight[kept], mode.bias, mode.curvature[np.ix_(free, free)]),
    )


def z_scores(evidence: Evidence, terms: Array, prob: Array) -> Array:
    """How many standard errors each term's slope lies above zero."""
    whitened, mixed = evidence.whitened(terms, prob), evidence.mixed_curvature(terms, prob)
    return evidence.slopes(terms, prob) / np.sqrt(np.einsum("tc,tc->t", whitened, whitened) + 1e-3)


def choose(trial: Trial, candidates: Sequence[Candidate]) -> Choice:
    terms = [term for candidate in candidates for term in candidate.terms]
    membership = trial.rows.membership()
    evidence, bias = evidence_of(trial.left_out(terms), membership, trial.removed), np.zeros(membership.n_classes)
    prob = evidence.probabilities({"weight": np.zeros(len(terms)), "bias": bias})
    z = z_scores(evidence, evidence.terms, prob)
    owner = np.repeat(np.arange(len(candidates)), [len(candidate.terms) for candidate in candidates])
    sizes = np.maximum(np.bincount(owner, minlength=len(candidates)), 1)
    best = np.full(len(candidates), -np.inf)
    np.maximum.at(best, owner, z)
    n_idle = 2 * np.count_nonzero(np.bincount(owner, z, len(candidates)) < 0)
    passed = best > K_COL * np.sqrt(2 * np.log1p(n_idle * sizes))
    kept = np.flatnonzero(passed[owner] & (z > 0))
    choice = weigh([terms[i] for i in kept], evidence._replace(terms=evidence.terms[kept]), np.zeros(len(kept)), bias)
    axes = [candidates[i].axis for i in np.argsort(-best, kind="stable") if candidates[i].axis][:MAX_AXES]
    stems, tried = [(axis,) for axis in axes], set()
    for _ in range(ROUNDS if len(axes) > 1 and len(bias) > 1 else 0):
        evidence = choice.evidence
        prob = evidence.probabilities(choice.mode.parameters)
        crosses, n = promising(trial.rows.table, stems, axes, evidence, prob, tried, SHORTLIST)
        if not crosses:
            break
        scores = trial.left_out(crosses)
        z = z_scores(evidence, scores, prob)
        kept = np.flatnonzero(z > K_PAIR * np.sqrt(2 * np.log(n)))
        if not len(kept):
            break
        choice = weigh(
            choice.terms + [crosses[i] for i in kept],
            evidence._replace(terms=np.concatenate([evidence.terms, scores[kept]])),
            np.append(choice.mode.weight, np.zeros(len(kept))),
            choice.mode.bias,
        )
        grown = sorted((-w, i) for i, (w, t) in enumerate(zip(choice.mode.weight, choice.terms)) if len(t.columns) > 1)
        stems = [(axis,) for axis in axes] + list(dict.fromkeys(choice.terms[i].reading.key for _, i in grown))[:STEMS]
    return choice
