"""From a user's y and sample weights to the class of each row."""

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.exceptions import DataConversionWarning

from bayesnb.backend.arrays import Array
from bayesnb.data.table import Table, factorise, plain_values
from bayesnb.errors import InputError, warn
from bayesnb.families.base import Block
from bayesnb.families.levels import as_objects, in_order, spelling
from bayesnb.families.source import Membership
from bayesnb.limits import MAX_CLASSES
from bayesnb.model.tally import Tally

# A target of numbers with more distinct values than this is suspected of being a measurement.
_FEW_CLASSES = 20


class Labels(NamedTuple):
    classes: tuple[Hashable, ...]
    outcome: Array  # (row): an index into the classes, or −1 for a missing label
    dtype: str | None  # of the user's labels, if NumPy has one for them


class Labelled(NamedTuple):
    """Rows with their labels. Rows of weight zero are gone, as if they had been deleted."""

    table: Table
    labels: Labels

    @classmethod
    def of(cls, table: Table, y: Any, sample_weight: Any = None, *, is_whole: bool = False) -> "Labelled":
        series, table = paired(table, y, sample_weight)
        weight = table.weight
        if weight is not None and not weight.all():
            table, series = table.take(np.flatnonzero(weight)), series[weight > 0]
        return cls(table, encode_labels(series, is_whole=is_whole))

    @property
    def n_unlabelled(self) -> int:
        return int(np.count_nonzero(self.labels.outcome < 0))

    def take(self, rows: Array) -> "Labelled":
        return Labelled(self.table.take(rows), self.labels._replace(outcome=self.labels.outcome[rows]))

    def with_labels(self) -> "Labelled":
        return self.take(np.flatnonzero(self.labels.outcome >= 0)) if self.n_unlabelled else self

    def tally(self, blocks: Sequence[Block], worth: float = 1.0) -> Tally:
        """The labelled rows in fresh copies of these blocks, with their weights times `worth`."""
        rows = self.with_labels()
        if worth != 1:
            rows = rows._replace(table=rows.table.weighted(worth * rows.membership().copies))
        return Tally.of([block.restart(rows.table) for block in blocks], self.labels.classes, rows.membership())

    def membership(self, classes: Sequence[Hashable] | None = None) -> Membership:
        """Among these rows' own classes, or among a fitted model's. Every row must have a label."""
        if classes is None:
            return Membership(self.labels.outcome, self.table.weight, len(self.labels.classes))
        if self.n_unlabelled:
            raise InputError(f"y lacks {self.n_unlabelled:,} labels. Pass only the rows that have one.")
        place = {label: index for index, label in enumerate(classes)}
        for label in self.labels.classes:
            if label not in place:
                raise InputError(f"y holds the label {label!r}, but the model knows only {list(classes)}.")
        index = np.array([place[label] for label in self.labels.classes])
        return Membership(index[self.labels.outcome], self.table.weight, len(classes))


def training_membership(
    table: Table, y: Any, sample_weight: Any, classes: Sequence[Hashable], counts: Array
) -> Membership:
    """The rows' places in a fit with these class counts. A row that the fit left out has weight zero."""
    series, table = paired(table, y, sample_weight)
    labels, weight = encode_labels(series), table.weight
    place = {label: index for index, label in enumerate(classes)}
    outcome = np.array([*(place.get(label, -1) for label in labels.classes), -1])[labels.outcome]
    if (outcome < 0).any():
        weight = (outcome >= 0) * (1.0 if weight is None else weight)
    membership = Membership(np.maximum(outcome, 0), weight, len(classes))
    if not np.allclose(membership.counts(), counts, rtol=1e-9, atol=0):
        raise InputError(
            f"These are not the training rows: their classes weigh {membership.counts().tolist()}, and the "
            f"model's {counts.tolist()}. Pass the X, y and sample_weight of the fit, or use predict_proba."
        )
    return membership


def paired(table: Table, y: Any, sample_weight: Any) -> tuple[pd.Series, Table]:
    """The labels of a table's rows, and the table with its weights and the name of its target."""
    series, weight = as_series(y, table.n_rows), as_weights(sample_weight, table.n_rows)
    for name, given in ("y", y), ("sample_weight", sample_weight):
        if table.named and isinstance(given, pd.Series | pd.DataFrame) and _is_reordered(given.index, table.index):
            raise InputError(
                f"{name} has the index of X in another order, so its rows could pair up in two ways. "
                f"Pass {name}.loc[X.index] to pair them by index, or {name}.to_numpy() to pair them by position."
            )
    table = table.weighted(weight)
    # A column of the same name may be an earlier state, which does not settle the label as the target would.
    if isinstance(series.name, str) and table.named and series.name in table.position_of:
        codes, distinct = table.factorised(table.position_of[series.name])
        outcome = factorise(series)[0]
        label_of = np.zeros(len(distinct) + 1, outcome.dtype)
        label_of[codes[outcome > 0]] = outcome[outcome > 0]
        if ((label_of[codes] == outcome) | (outcome == 0)).all():
            table.target = series.name
    return series, table


def _is_reordered(index: pd.Index, other: pd.Index) -> bool:
    return not index.equals(other) and index.is_unique and other.is_unique and index.isin(other).all()


def as_series(y: Any, n_rows: int) -> pd.Series:
    if isinstance(y, str):
        raise InputError(f"y must hold the labels, not a column's name. Pass X.drop(columns={y!r}) and X[{y!r}].")
    if isinstance(y, pd.DataFrame) and y.shape[1] == 1:
        y = y.iloc[:, 0]
    if y is None:
        raise InputError("This classifier requires y to be passed, but the target y is None. Give each row a label.")
    if hasattr(y, "to_pandas"):
        y = y.to_pandas()
    if isinstance(y, list | tuple | range) and not (y and isinstance(y[0], list | np.ndarray)):
        y = pd.Series(as_objects(y), dtype=object)
    if not isinstance(y, pd.Series | pd.Index | pd.api.extensions.ExtensionArray):
        y = np.asarray(y)
        if y.ndim == 2 and y.shape[1] == 1:
            warn("A column-vector y was passed when a 1d array was expected.", DataConversionWarning)
            y = y[:, 0]
        if y.ndim != 1:
            raise InputError(f"y must hold one label for each row, but has shape {y.shape}.")
    if len(y) != n_rows:
        raise InputError(f"X has {n_rows:,} rows but y has {len(y):,} labels. They must be equally long.")
    return y if isinstance(y, pd.Series) else pd.Series(y, copy=False)


def as_weights(sample_weight: Any, n_rows: int) -> Array | None:
    if sample_weight is None:
        return None
    try:
        weight = np.asarray(sample_weight, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"sample_weight must hold numbers: {error}.") from None
    weight = np.full(n_rows, weight) if weight.ndim == 0 else weight
    if weight.shape != (n_rows,):
        raise InputError(f"X has {n_rows:,} rows but sample_weight has shape {weight.shape}. Give each row one.")
    bad = ~((weight >= 0) & (weight < 1e100))
    if bad.any():
        row = int(np.argmax(bad))
        raise InputError(f"sample_weight holds {weight[row]} at position {row}. Weights must be finite and at least 0.")
    if not weight.any():
        raise InputError("Every sample weight is zero, which leaves no rows. Give some rows a weight above zero.")
    return weight


def encode_labels(series: pd.Series, *, is_whole: bool = False) -> Labels:
    """`is_whole` says that these label a whole table, where numbers that hardly repeat are suspect."""
    codes, distinct = factorise(series)
    found, used = plain_values(distinct), np.arange(len(distinct))
    if isinstance(series.dtype, pd.CategoricalDtype):
        used = np.flatnonzero(np.bincount(codes, minlength=len(distinct) + 1)[1:])
        found = [found[code] for code in used]
    _check_classes(found, len(series) if is_whole else 2 * len(series))
    classes = in_order(found)
    place = {label: index for index, label in enumerate(classes)}
    index = np.full(len(distinct) + 1, -1, dtype=np.int16)
    index[used + 1] = [place[label] for label in found]
    dtype = getattr(distinct.dtype, "numpy_dtype", distinct.dtype)
    is_plain = isinstance(dtype, np.dtype) and dtype.kind in "biufmM"
    return Labels(tuple(classes), index.take(codes), dtype.str if is_plain else None)


def _check_classes(labels: list[Any], n_rows: int) -> None:
    if len(labels) > MAX_CLASSES:
        raise InputError(
            f"y has {len(labels):,} distinct labels, and the limit is {MAX_CLASSES:,}. "
            "If it is continuous or an identifier, group it into classes, for example with pandas.qcut."
        )
    spelt: dict[str, Any] = {}
    for label in labels:
        if isinstance(label, str) and (twin := spelt.setdefault(label.strip().casefold(), label)) != label:
            warn(f"The labels {twin!r} and {label!r} count as two classes. If they are one, spell them alike.")
            break
    if not all(isinstance(label, int | float) for label in labels):
        return
    odd = next((label for label in labels if not float(label).is_integer()), None)
    if any(np.isinf(float(label)) for label in labels):
        raise InputError("y holds infinity, which is no class. Use NaN for a missing label.")
    is_mostly_distinct = 2 * len(labels) > n_rows
    if odd is None and not (is_mostly_distinct and len(labels) > 5 * _FEW_CLASSES):
        return
    if len(labels) > _FEW_CLASSES or (is_mostly_distinct and len(labels) > 2):
        raise InputError(
            f"Unknown label type: y looks continuous, with {len(labels):,} distinct numbers such as "
            f"{odd or labels[0]!r} in {n_rows:,} rows. Group it into classes, for example with pandas.qcut, "
            "or pass strings if each number is a class."
        )


def require_comparable(ours: Sequence[Hashable], theirs: Sequence[Hashable]) -> None:
    """Strings on one side alone are the same classes recoded, not new ones."""
    if {*(isinstance(label, str) for label in ours)}.isdisjoint(isinstance(label, str) for label in theirs) and theirs:
        raise InputError(
            f"The labels {list(theirs[:5])} are of another type than the model's {list(ours[:5])}. Code them alike."
        )
    known = {spelling(label): label for label in ours}
    for label in set(theirs) - set(ours):
        if type(twin := known.get(spelling(label), label)) is not type(label):
            raise InputError(f"The label {label!r} is of another type than the model's {twin!r}. Code them alike.")


def common_dtype(*dtypes: str | None) -> str | None:
    return dtypes[0] if len(set(dtypes)) == 1 else None


def label_array(classes: Sequence[Hashable], dtype: str | None) -> np.ndarray:
    """The classes in the type in which the user gave them."""
    if dtype is not None:
        return pd.Index(classes).to_numpy(dtype)
    kinds = set(map(type, classes))
    return np.array(classes) if kinds in ({bool}, {int}, {float}) else as_objects(classes)
