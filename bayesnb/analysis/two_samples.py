"""The evidence that some events have other shares in a batch than in training.

It is a log likelihood ratio, whose chance of exceeding t is below about exp(−t) at any sizes. Both sides count as
samples, so a large batch is not blamed for the training rows' noise.
"""

from typing import NamedTuple, Self

import numpy as np
from scipy.special import rel_entr

from bayesnb.backend.arrays import Array, ratio

# However sure, a difference below this is of no account.
_LEAST_SHARE = 0.02


class Sample(NamedTuple):
    """Some shares, and how many independent rows they rest on."""

    share: Array
    n: float

    @classmethod
    def of(cls, mass: Array, rows_a_unit: float) -> Self:
        return cls(ratio(mass, mass.sum()), float(mass.sum() * rows_a_unit))

    def of_events(self, share: Array | float) -> Self:
        return self._replace(share=np.atleast_1d(share).clip(0, 1))


class Answer(NamedTuple):
    evidence: float  # in nats
    reason: str


def differs(ours: Sample, theirs: Sample, what: str) -> Answer:
    """Of the event whose shares differ most surely, with a discount for the choice among so many."""
    if not ours.n or not theirs.n or not len(ours.share):
        return Answer(0.0, "")
    both = ((ours.n * ours.share + theirs.n * theirs.share) / (ours.n + theirs.n)).clip(1e-300, 1 - 1e-16)
    evidence = sum(n * (rel_entr(share, both) + rel_entr(1 - share, 1 - both)) for share, n in (ours, theirs))
    evidence = evidence * (abs(ours.share - theirs.share) >= _LEAST_SHARE)
    best = int(np.argmax(evidence))
    reason = f"{ours.share[best]:.0%} {what}, against {theirs.share[best]:.0%} in training."
    return Answer(float(evidence[best] - np.log(len(evidence)) / 2), reason)


def exceeds(ours: Sample, theirs: Sample, what: str) -> Answer:
    """`theirs` is an upper bound."""
    answer = differs(ours.of_events(np.maximum(ours.share, theirs.share)), theirs, what)
    return answer._replace(reason=answer.reason.replace("against", "against up to"))
