"""From a user's rows, in memory or in Dask partitions, to their tally."""

from typing import TYPE_CHECKING, Any, NamedTuple, Self

from bayesnb.backend.device import Device
from bayesnb.data.inputs import as_table, is_partitioned
from bayesnb.data.labels import Conventions, Labelled, as_series, common_dtype, encode_labels, require_comparable
from bayesnb.data.schema import Features, Schema
from bayesnb.encoding.order import in_order
from bayesnb.encoding.source import Column
from bayesnb.errors import InputError
from bayesnb.model.tally import Tally

if TYPE_CHECKING:
    from bayesnb.distributed import Partitions


class Batch(NamedTuple):
    schema: Schema
    tally: Tally
    label_dtype: str | None
    n_unlabelled: int = 0
    assumed: tuple[str, ...] = ()
    # The values of a young stream's Gaussian columns, from which another family could take over.
    early: Tally | None = None

    @classmethod
    def partitioned(
        cls, X: Any, y: Any, sample_weight: Any, features: Features, conventions: Conventions, pool_by: Column | None
    ) -> Self:
        """A sample of the partitions settles the families and any bin edges."""
        from bayesnb.distributed import Partitions

        partitions = Partitions(X, y, sample_weight, conventions)
        batch = cls.settling(partitions.sample, features, pool_by)._of_partitions(partitions)
        return batch._replace(assumed=partitions.sample.assumed)

    @classmethod
    def settling(cls, rows: Labelled, features: Features, pool_by: Column | None) -> Self:
        rows.require_labels()
        labelled = rows.with_labels()
        schema = Schema.settle(labelled.table, features, pool_by)
        tally = Tally.of_table(schema.groups, labelled.table, rows.labels.classes, labelled.membership())
        if pool_by is not None:
            tally = tally.grouped(pool_by, labelled.table, labelled.membership())
        return cls(schema, tally, rows.labels.dtype, rows.n_unlabelled, rows.assumed)

    def like(
        self, X: Any, y: Any, sample_weight: Any, conventions: Conventions, device: Device
    ) -> tuple[Self, Labelled | None]:
        """The batch of other rows, read as this one's were, and those rows if they are in memory."""
        if is_partitioned(X):
            from bayesnb.distributed import Partitions

            return self._of_partitions(Partitions(X, y, sample_weight, conventions)), None
        rows = Labelled.of(self.schema.read(X, "NaiveBayes", device).placed(device, 0), y, sample_weight, conventions)
        rows.require_labels()
        assumed = (*rows.assumed, *self.schema.new_keys(X))
        return type(self)(self.schema, rows.tally(self.tally), rows.labels.dtype, rows.n_unlabelled, assumed), rows

    def _of_partitions(self, partitions: "Partitions") -> Self:
        example = as_table(partitions.example)
        if self.schema.align(example).columns != example.columns:
            raise InputError("A model that was fitted without column names takes no Dask table. Fit it on one.")
        tally = partitions.tally(self.tally)
        return type(self)(self.schema, tally, partitions.label_dtype, partitions.n_unlabelled, partitions.assumed)

    def merge(self, other: Self) -> Self:
        self.schema.require_same(other.schema)
        require_comparable(self.tally.classes, other.tally.classes)
        dtype = common_dtype(self.label_dtype, other.label_dtype)
        return type(self)(self.schema, self.tally.merge(other.tally), dtype, self.n_unlabelled + other.n_unlabelled)

    def with_classes(self, classes: Any) -> Self:
        """With these classes too, of which it may have no rows yet."""
        declared = encode_labels(as_series(classes, len(classes)))
        tally = self.tally.for_classes(in_order({*self.tally.classes, *declared.classes}))
        return self._replace(tally=tally, label_dtype=common_dtype(self.label_dtype, declared.dtype))
