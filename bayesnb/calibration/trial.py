"""Terms on trial: counted on the sample, and scored on each of its rows with that row left out."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from bayesnb.backend.arrays import Array
from bayesnb.calibration.terms import Layout, Term
from bayesnb.data.labels import Labelled
from bayesnb.data.schema import Group
from bayesnb.encoding.source import Reader
from bayesnb.families.base import Removal
from bayesnb.model.assumptions import Assumptions
from bayesnb.model.joint import Joint
from bayesnb.model.tally import Block, Encoded, Tally


def closed_form(tally: Tally, assumptions: Assumptions) -> Joint:
    joint = Joint.of(tally, assumptions)
    joint.require_closed_form("CalibratedNaiveBayes", "Use a conjugate prior, or NaiveBayes(method='nuts').")
    return joint


@dataclass
class Trial:
    rows: Labelled
    # The weight of one observation of each row, which is what leaving it out takes away.
    removed: Array
    # Tokenising is slow, so the blocks of texts are kept.
    _bags: list[tuple[Group, tuple[Block, Reader]]] = field(default_factory=list)

    def count(self, layout: Layout) -> tuple[Tally, list[Reader]]:
        counted = [self._count(group, keep=whole) for group, whole in zip(layout.groups, layout.whole, strict=True)]
        counts = self.rows.membership().counts()
        return Tally(self.rows.labels.classes, counts, tuple(block for block, _ in counted), counts), [
            read for _, read in counted
        ]

    def _count(self, group: Group, *, keep: bool) -> tuple[Block, Reader]:
        for known, counted in self._bags:
            if known == group:
                return counted
        encoded = Encoded(group.family, *group.family.encoder(group.columns, self.rows.table))
        counted = encoded.counted(self.rows.membership()), encoded.read
        if keep:
            self._bags.append((group, counted))
        return counted

    def left_out(self, terms: Sequence[Term]) -> Array:
        """(term, class − 1, row)"""
        layout, membership = Layout.of(terms), self.rows.membership()
        tally, readers = self.count(layout)
        likelihoods = list(closed_form(tally, Assumptions()).likelihoods.values())
        readers = [
            read if one.encoder is block.encoder else one.encoder.read(self.rows.table)
            for one, block, read in zip(likelihoods, tally.blocks, readers, strict=True)
        ]
        return layout.left_out(likelihoods, readers, Removal(membership, membership._replace(weight=self.removed)))
