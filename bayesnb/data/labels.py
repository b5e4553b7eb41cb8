"""From a user's y and sample weights to the class of each row."""

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.exceptions import DataConversionWarning

from bayesnb.backend import resident
from bayesnb.backend.arrays import Array, namespace
from bayesnb.backend.deferred import is_of_jax, jax
from bayesnb.backend.resident import by_shard, imported, rows_of
from bayesnb.counting import Membership
from bayesnb.data.foreign import in_pandas, plainly_typed, whole_characters
from bayesnb.data.table import Table, factorise, plain_values
from bayesnb.data.weights import WEIGHTINGS, Weighting, as_weights, interpret
from bayesnb.encoding.order import as_objects, in_order, places, spelling
from bayesnb.errors import InputError, listed, warn
from bayesnb.limits import MAX_CLASSES, check_array_size
from bayesnb.model.tally import Tally
from bayesnb.priors.options import check_choice

# A target of numbers with more distinct values than this is suspected of being a measurement.
_FEW_CLASSES = 20


class Labels(NamedTuple):
    classes: tuple[Hashable, ...]
    outcome: Array  # (row): an index into the classes, or −1 for a missing label
    dtype: str | None  # of the user's labels, if NumPy has one for them


class Conventions(NamedTuple):
    """What the user has said of the labels and the weights."""

    weights: Weighting | None = None
    # Then −1 may mark a row without a label, as in scikit-learn.
    semi_supervised: bool = False


_UNSTATED = Conventions()


class Labelled(NamedTuple):
    """Rows with their labels and weights."""

    table: Table
    labels: Labels
    # Lines that say what was assumed of the labels and the weights.
    assumed: tuple[str, ...] = ()

    @classmethod
    def of(
        cls,
        table: Table,
        y: Any,
        sample_weight: Any = None,
        conventions: Conventions = _UNSTATED,
        *,
        is_whole: bool = False,
        keep_weightless: bool = False,
    ) -> "Labelled":
        """Rows of weight zero are gone, as if they had been deleted. If they are kept, they lose their labels."""
        if conventions.weights is not None:
            check_choice("weights", conventions.weights, WEIGHTINGS)
        is_plain = sample_weight is None and not conventions.semi_supervised and not keep_weightless
        if is_plain and (on_device := _resident_labels(table, y)):
            return cls(table, on_device)
        series, table = _paired(table, y, sample_weight)
        weight = table.weight
        if weight is None or weight.all():
            labels = encode_labels(series, is_whole=is_whole)
        else:
            labels = encode_labels(series[weight > 0], is_whole=is_whole)
            if keep_weightless:
                outcome = np.full(table.n_rows, -1, labels.outcome.dtype)
                outcome[weight > 0] = labels.outcome
                labels = labels._replace(outcome=outcome)
            else:
                table = table.take(np.flatnonzero(weight))
        labels, of_labels = _minus_one_as_gap(labels) if conventions.semi_supervised else (labels, [])
        table, of_weights = interpret(table, labels.outcome, conventions.weights)
        return cls(table, labels, (*_near_twins(labels.classes), *of_labels, *of_weights))

    @property
    def n_unlabelled(self) -> int:
        return 0 if is_of_jax(self.labels.outcome) else int(np.count_nonzero(self.labels.outcome < 0))

    def require_labels(self) -> None:
        if not self.labels.classes:
            raise InputError("No row has a label: every value of y is missing. Label at least one row of each class.")

    def take(self, rows: Array) -> "Labelled":
        labels = self.labels._replace(outcome=self.labels.outcome[rows])
        return self._replace(table=self.table.take(rows), labels=labels)

    def sample(self, rows: Array) -> "Labelled":
        """A few of the rows, in rising order, for a look on the host."""
        labels = self.labels._replace(outcome=np.asarray(rows_of(self.labels.outcome, rows)))
        return self._replace(table=self.table.sample(rows), labels=labels)

    def with_labels(self) -> "Labelled":
        return self.take(np.flatnonzero(self.labels.outcome >= 0)) if self.n_unlabelled else self

    def without_labels(self) -> tuple[Table, Array]:
        """The rows that have no label, and how many observations each stands for."""
        table = self.table.take(np.flatnonzero(self.labels.outcome < 0))
        return table, Membership(
            np.zeros(table.n_rows, dtype=np.intp), table.weight, 1, table.is_sampled
        ).effective().copies

    def written_out(self) -> "Labelled":
        """Each count of k as k rows."""
        if self.table.weight is None or self.table.is_sampled:
            return self
        copies = np.ceil(self.table.weight)
        check_array_size("The rows written out", "Pass some of the rows, or smaller counts.", rows=copies.sum())
        original = np.repeat(np.arange(len(copies)), copies.astype(np.intp))
        rows = self.take(original)
        return rows._replace(table=rows.table.weighted((self.table.weight / copies)[original]))

    def tally(self, like: Tally) -> Tally:
        """The labelled rows, read as those of another tally were."""
        rows = self.with_labels()
        return like.like(rows.table, self.labels.classes, rows.membership())

    def outcome_among(self, classes: Sequence[Hashable]) -> Array:
        """Each row's index into these classes, or −1."""
        index = np.append(places(self.labels.classes, classes), -1)
        return by_shard(lambda outcome: namespace(outcome).take(index, outcome), self.labels.outcome)

    def membership(self, classes: Sequence[Hashable] | None = None) -> Membership:
        """Among these rows' own classes, or among a fitted model's. Every row must have a label."""
        weight, is_sampled = self.table.weight, self.table.is_sampled
        if classes is None:
            return Membership(self.labels.outcome, weight, len(self.labels.classes), is_sampled)
        if self.n_unlabelled:
            raise InputError(f"y lacks {self.n_unlabelled:,} labels. Pass only the rows that have one.")
        if unknown := in_order({*self.labels.classes} - {*classes}):
            raise InputError(f"y holds the label {unknown[0]!r}, but the model knows only {list(classes)}.")
        return Membership(self.outcome_among(classes), weight, len(classes), is_sampled)

    def membership_in(self, tally: Tally) -> Membership:
        """The training rows' places in their tally. A row that the fit left out has weight zero."""
        outcome, weight = np.asarray(self.outcome_among(tally.classes)), self.table.weight
        if (outcome < 0).any():
            weight = (outcome >= 0) * (1.0 if weight is None else weight)
        return Membership(outcome.clip(min=0), weight, len(tally.classes), tally.is_sampled)


def _resident_labels(table: Table, y: Any) -> Labels | None:
    """Labels that lie on a device, as the rows do, are encoded there unless some are missing."""
    if table.executor.home is None or not is_of_jax(y := imported(in_pandas(y))) or y.shape != (table.n_rows,):
        return None
    with table.executor.scope():
        if (y != y).any():
            return None
        values = np.sort(resident.distinct(y))
        _check_classes(values.tolist(), len(y))
        return Labels(tuple(values.tolist()), by_shard(lambda part: resident.places(part, values), y), values.dtype.str)


def _near_twins(labels: Sequence[Hashable]) -> list[str]:
    spelt: dict[str, str] = {}
    for label in labels:
        if isinstance(label, str) and (twin := spelt.setdefault(label.strip().casefold(), label)) != label:
            return [f"The labels {twin!r} and {label!r} count as two classes. If they are one, spell them alike."]
    return []


def _minus_one_as_gap(labels: Labels) -> tuple[Labels, list[str]]:
    is_mark = np.array([spelling(label) == "-1" for label in labels.classes], dtype=bool)
    if not is_mark.any():
        return labels, []
    if (labels.outcome < 0).any():
        return labels, ["Read the label -1 as a class, since y marks its unlabelled rows by gaps."]
    others = tuple(label for label, marks in zip(labels.classes, is_mark, strict=True) if not marks)
    if len(others) == 1 or any(isinstance(label, int | float) and label < 0 for label in others):
        raise InputError(
            f"With semi_supervised=True, -1 among the labels {listed(labels.classes)} could be a class or mark a row "
            "without a label. Mark such rows by None or NaN. If there are none, set semi_supervised=False."
        )
    outcome = np.where(is_mark, -1, (~is_mark).cumsum() - 1).astype(labels.outcome.dtype)[labels.outcome]
    return Labels(others, outcome, labels.dtype), []


def require_same_order(name: str, given: Any, index: pd.Index) -> None:
    """Rows pair by position, which is a mistake if the indexes say otherwise."""
    if isinstance(given, pd.Series | pd.DataFrame) and _is_reordered(given.index, index):
        raise InputError(
            f"{name} has the index of X in another order, so its rows could pair up in two ways. "
            f"Pass {name}.loc[X.index] to pair them by index, or {name}.to_numpy() to pair them by position."
        )


def _paired(table: Table, y: Any, sample_weight: Any) -> tuple[pd.Series, Table]:
    """The labels of a table's rows, and the table with its weights and the name of its target."""
    series, weight = as_series(y, table.n_rows), as_weights(sample_weight, table.n_rows)
    if table.named:
        require_same_order("y", y, table.index)
        require_same_order("sample_weight", sample_weight, table.index)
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


@whole_characters("y")
def as_series(y: Any, n_rows: int) -> pd.Series:
    if isinstance(y, str):
        raise InputError(f"y must hold the labels, not a column's name. Pass X.drop(columns={y!r}) and X[{y!r}].")
    y = imported(in_pandas(y))
    if isinstance(y, pd.DataFrame) and y.shape[1] == 1:
        y = y.iloc[:, 0]
    if y is None:
        raise InputError("This classifier requires y to be passed, but the target y is None. Give each row a label.")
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
    return plainly_typed(y if isinstance(y, pd.Series) else pd.Series(y, copy=False))


@whole_characters("y")
def encode_labels(series: pd.Series, *, is_whole: bool = False) -> Labels:
    """`is_whole` says that these label a whole table, where numbers that hardly repeat are suspect."""
    codes, distinct = factorise(series)
    found, used = plain_values(distinct), np.arange(len(distinct))
    if isinstance(series.dtype, pd.CategoricalDtype):
        used = np.flatnonzero(np.bincount(codes, minlength=len(distinct) + 1)[1:])
        found = [found[code] for code in used]
    _check_classes(found, len(series) if is_whole else 2 * len(series))
    classes = in_order(found)
    index = np.full(len(distinct) + 1, -1, dtype=np.int16)
    index[used + 1] = places(found, classes)
    dtype = getattr(distinct.dtype, "numpy_dtype", distinct.dtype)
    is_plain = isinstance(dtype, np.dtype) and dtype.kind in "biufmM"
    return Labels(tuple(classes), index.take(codes), dtype.str if is_plain else None)


def _check_classes(labels: list[Any], n_rows: int) -> None:
    if len(labels) > MAX_CLASSES:
        raise InputError(
            f"y has {len(labels):,} distinct labels, and the limit is {MAX_CLASSES:,}. "
            "If it is continuous or an identifier, group it into classes, for example with pandas.qcut."
        )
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


def labels_at(classes: np.ndarray, index: Array) -> Array:
    """On the device where `index` lies, if JAX's types hold the labels."""
    if is_of_jax(index) and classes.dtype.kind in "biuf":
        narrow = classes.astype(jax.dtypes.canonicalize_dtype(classes.dtype))
        if (narrow == classes).all():
            return by_shard(lambda part: namespace(part).take(narrow, part), index)
    return classes[np.asarray(index)]
