"""Terms on trial: counted on the sample, and scored on each of its rows with that row left out."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from bayesnb.backend.arrays import Array
from bayesnb.calibration.terms import Layout, Term
from bayesnb.data.labels import Labelled
from bayesnb.data.schema import Group
from bayesnb.families.base import Block
from bayesnb.families.source import Reader
from bayesnb.model.model import Assumptions, Model
from bayesnb.model.tally import Tally


def closed_form(tally: Tally, assumptions: Assumptions) -> Model:
    model = Model(tally, assumptions)
    model.require_closed_form("CalibratedNaiveBayes", "Use a conjugate prior, or NaiveBayes(method='nuts').")
    return model


@dataclass
class Trial:
    rows: Labelled
    # The weight of one observation of each row, which is what leaving it out takes away.
    removed: Array
    # Tokenising is slow, so the blocks of texts are kept.
    _bags: list[tuple[Group, tuple[Block, Reader]]] = field(default_factory=list)

    def count(self, layout: Layout) -> tuple[Tally, list[Reader]]:
        counted = [self._count(group, keep=whole) for group, whole in zip(layout.groups, layout.whole, strict=True)]
        tally = Tally(self.rows.labels.classes, self.rows.membership().counts(), tuple(block for block, _ in counted))
        return tally, [read for _, read in counted]

    def _count(self, group: Group, *, keep: bool) -> tuple[Block, Reader]:
        for known, counted in self._bags:
            if known == group:
                return counted
        block, read = group.family.start(group.columns, self.rows.table)
        counted = Tally.of([(block, read)], self.rows.labels.classes, self.rows.membership()).blocks[0], read
        if keep:
            self._bags.append((group, counted))
        return counted

    def left_out(self, terms: Sequence[Term]) -> Array:
        """(term, class − 1, row)"""
        layout = Layout.of(terms)
        tally, readers = self.count(layout)
        blocks = list(closed_form(tally, Assumptions()).blocks.values())
        return layout.left_out(blocks, readers, self.rows.membership()._replace(weight=self.removed))
