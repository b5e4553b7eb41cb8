"""Tables beyond one machine. Each Dask partition yields a tally or a pass's sums, which merge in a tree.

Scheduling, retries and progress are Dask's own.
"""

import contextlib
import functools
import os
import sys
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.dataset as ds

from bayesnb.backend.streams import Stream
from bayesnb.backend.threads import one_thread
from bayesnb.data.files.cells import DECLARED_TEXT, TEXT, Cells
from bayesnb.data.files.columns import ColumnKind, read_as
from bayesnb.data.files.header import HeaderSearch
from bayesnb.data.files.numeric import NumberReader
from bayesnb.data.files.parquet import declared_frame
from bayesnb.data.files.reader import to_frame
from bayesnb.data.inputs import as_table
from bayesnb.data.labels import Conventions, Labelled, common_dtype
from bayesnb.data.weights import Weighting
from bayesnb.errors import InputError
from bayesnb.model.tally import Tally

try:
    import dask
    import dask.dataframe as dd
    from dask.diagnostics import ProgressBar

    from bayesnb.partitioned import Partitioned
except ImportError as error:
    raise InputError("Partitioned data needs Dask. Install bayesnb with its dask extra.") from error

# Families and bin edges are settled on about this many rows, from at least this many partitions.
SAMPLE_ROWS, _SAMPLE_PARTITIONS = 100_000, 8
# The sample takes stretches of neighbouring rows, in which a row number still shows as one.
_STRETCH = 100
_LABEL, _WEIGHT, _GROUP = "__bayesnb_label__", "__bayesnb_weight__", "__bayesnb_group__"
_COLUMN_OF = {"y": _LABEL, "sample_weight": _WEIGHT, "groups": _GROUP}


class Counted(NamedTuple):
    """What is kept of some partitions. Without labelled rows they have no tally."""

    tally: Tally | None
    label_dtype: str | None
    n_unlabelled: int


class Partitions:
    """The lazy partitions of X, each with its labels and weights."""

    def __init__(self, X: Any, y: Any, sample_weight: Any, conventions: Conventions, groups: Any = None) -> None:
        X, optional = _as_frame(X), {"sample_weight": sample_weight, "groups": groups}
        given = {"y": y} | {name: series for name, series in optional.items() if series is not None}
        for name, series in given.items():
            if not isinstance(series, dd.Series) or series.npartitions != X.npartitions:
                raise InputError(f"With a Dask X, {name} must be a Dask Series with the same partitions.")
        # As one collection they are read once, and Dask cannot regroup the partitions of one alone.
        meta = _joined(X._meta, *(series._meta for series in given.values()), names=list(given))
        options = {"meta": meta, "align_dataframes": False, "enforce_metadata": False}
        self._target, self.example, self._conventions = y.name, X._meta_nonempty, conventions
        self._is_weighted = sample_weight is not None
        self._parts = dd.map_partitions(_joined, X, *given.values(), names=list(given), **options).to_delayed()

    @functools.cached_property
    def sample(self) -> Labelled:
        """Rows from across the table, or all of a small one."""
        n_parts = len(self._parts)
        each, stride = SAMPLE_ROWS // min(n_parts, _SAMPLE_PARTITIONS), -(-n_parts // _SAMPLE_PARTITIONS)
        found: dict[int, pd.DataFrame] = {}
        for first in range(stride):
            wave = range(first, n_parts, stride)
            found |= zip(wave, dask.compute(*(dask.delayed(_thin)(self._parts[i], each) for i in wave)), strict=True)
            if sum(map(len, found.values())) > SAMPLE_ROWS / 2:
                break
        rows = dd.methods.concat([found[index] for index in sorted(found)])
        return _labelled(rows, self._conventions, self._target, is_whole=True)

    @property
    def assumed(self) -> tuple[str, ...]:
        return self.sample.assumed if self._is_weighted else ()

    def stream(self) -> Stream[tuple[Labelled, Any]]:
        """The rows of each partition that has any weight, with their groups."""
        weights: Weighting = "sampling" if self._is_weighted and self.sample.table.is_sampled else "counts"
        return Partitioned(
            self._parts, functools.partial(_rows, conventions=self._conventions._replace(weights=weights))
        )

    def tally(self, like: Tally) -> Tally:
        """`Labelled.tally` of every row. This pass also finds `label_dtype` and `n_unlabelled`."""
        counted = self.stream().total(functools.partial(_count, like=like), _merge)
        if counted is None or counted.tally is None:
            raise InputError("No partition has a row with a label and a weight above zero.")
        _, self.label_dtype, self.n_unlabelled = counted
        return counted.tally


def _as_frame(X: Any) -> Any:
    if not isinstance(X, dd.DataFrame | dd.Series):
        raise InputError(f"Of Dask's collections X must be a DataFrame, not a {type(X).__name__}.")
    return X.to_frame() if isinstance(X, dd.Series) else X


def _joined(X: pd.DataFrame, *given: pd.Series, names: Sequence[str]) -> pd.DataFrame:
    if any(len(series) != len(X) for series in given):
        raise InputError("A partition of y or sample_weight is not as long as X's. Take them all from one table.")
    for name, series in zip(names, given, strict=True):
        # Unlike in memory, a row's match may lie in another partition. Only an index that was reset says nothing.
        if not series.index.equals(X.index) and _may_be_reordered(series.index, X.index):
            raise InputError(
                f"A partition of {name} has another index than X's, so their rows could pair up in two ways. "
                "Take them all from one table, or reset both indexes to pair them by position."
            )
    return X.assign(**{_COLUMN_OF[name]: series.array for name, series in zip(names, given, strict=True)})


def _may_be_reordered(index: pd.Index, other: pd.Index) -> bool:
    is_reset = any(one.equals(pd.RangeIndex(len(one))) for one in (index, other))
    return not is_reset or bool(index.isin(other).all())


def _labelled(part: pd.DataFrame, conventions: Conventions, target: Hashable = None, *, is_whole: bool) -> Labelled:
    table = as_table(part.drop(columns=list(_COLUMN_OF.values()), errors="ignore"))
    return Labelled.of(table, part[_LABEL].rename(target), part.get(_WEIGHT), conventions, is_whole=is_whole)


def _thin(part: pd.DataFrame, n_rows: int) -> pd.DataFrame:
    if len(part) <= n_rows:
        return part
    starts = np.linspace(0, len(part) - _STRETCH, n_rows // _STRETCH).astype(int)
    return part.iloc[(starts[:, None] + np.arange(_STRETCH)).ravel()]


def _rows(part: pd.DataFrame, conventions: Conventions) -> Iterator[tuple[Labelled, pd.Series | None]]:
    if not part.empty and (_WEIGHT not in part or part[_WEIGHT].any()):
        groups = part.get(_GROUP)
        kept = groups[part[_WEIGHT] > 0] if groups is not None and _WEIGHT in part else groups
        yield _labelled(part, conventions, is_whole=False), kept


def _count(part: tuple[Labelled, Any], like: Tally) -> Counted:
    rows, _ = part
    return Counted(rows.tally(like) if rows.labels.classes else None, rows.labels.dtype, rows.n_unlabelled)


def _merge(*parts: Counted) -> Counted:
    tallies = [part.tally for part in parts if part.tally is not None]
    dtype = common_dtype(*(part.label_dtype for part in parts if part.tally is not None))
    merged = functools.reduce(Tally.merge, tallies) if tallies else None
    return Counted(merged, dtype, sum(part.n_unlabelled for part in parts))


def by_partition(predict: Callable[[Any], np.ndarray], X: Any, empty: pd.DataFrame | pd.Series) -> Any:
    """Each partition's predictions, lazily, under X's index. `empty` is the result for no rows."""
    X = _as_frame(X)
    # A model fills caches as it predicts, so its name in the graph must not depend on its contents.
    return X.map_partitions(
        _predict, dask.delayed(_Prediction(predict, empty), traverse=False), meta=empty.set_axis(X._meta.index)
    )


class _Prediction(NamedTuple):
    predict: Callable[[Any], np.ndarray]
    empty: Any


def _predict(X: pd.DataFrame, prediction: _Prediction) -> pd.DataFrame | pd.Series:
    predict, empty = prediction
    with one_thread():
        values = predict(X) if len(X) else empty.to_numpy()
    return pd.Series(values, X.index, empty.dtype) if values.ndim == 1 else pd.DataFrame(values, X.index, empty.columns)


def read_parquet_folder(path: str | os.PathLike[str], target: str, numbers: Iterable[str] = ()) -> tuple[Any, Any]:
    """The lazy X and y of a folder of Parquet files, typed as `read_table` types one such file."""
    kinds: dict[str, ColumnKind | None] = dict.fromkeys(numbers, "number")
    search = HeaderSearch(list(dict.fromkeys([target, *kinds])), has_header=True)
    try:
        schema, pieces = _row_groups(Path(path).resolve())
        # Which text is handed on as levels is settled once, so that every partition agrees.
        spread = pieces[:: -(-len(pieces) // _SAMPLE_PARTITIONS)]
        heads = [piece.scanner(schema=schema).head(SAMPLE_ROWS // len(spread)) for piece in spread]
        sample = declared_frame(pa.concat_tables(heads))
        example = to_frame(Cells(search.name_columns(sample)), target, kinds, decimal=None, keep_na=True)
    except (OSError, InputError, pa.ArrowException) as error:
        raise InputError(f"Cannot read the folder {os.fspath(path)!r}: {error}") from None
    read = functools.partial(_read_row_group, schema=schema, names=list(sample), dtypes=example.dtypes, kinds=kinds)
    with dask.config.set({"dataframe.convert-string": False}):
        table = dd.from_map(read, pieces, meta=dd.utils.clear_known_categories(example[:0]), enforce_metadata=False)
    return table.drop(columns=target), table[target]


def _row_groups(folder: Path) -> tuple[pa.Schema, list[ds.Fragment]]:
    """The row groups of the folder's files, and a schema that fits them all."""
    found = ds.dataset(folder, format="parquet", schema=pa.schema([])).files
    files = [file for file in found if file.endswith((".parquet", ".parq", ".pq"))]
    dataset = ds.dataset(files, format="parquet", partitioning="hive", partition_base_dir=folder.as_posix())
    pieces = [piece for file in dataset.get_fragments() for piece in file.split_by_row_group()]
    if not pieces:
        raise InputError("it holds no Parquet files with rows.")
    schemas = [dataset.schema, *(piece.physical_schema for piece in pieces)]
    return pa.unify_schemas(schemas, promote_options="permissive"), pieces


def _read_row_group(
    piece: ds.Fragment, schema: pa.Schema, names: list[str], dtypes: pd.Series, kinds: dict[str, ColumnKind | None]
) -> pd.DataFrame:
    part = declared_frame(piece.to_table(schema=schema).select(names)).set_axis(dtypes.index, axis=1)
    for name, dtype in dtypes.items():
        if name in kinds:
            part[name] = read_as(part[name], NumberReader(Cells(part)), "number")
        elif part[name].dtype == DECLARED_TEXT:
            text = part[name].astype(TEXT)
            is_levels = isinstance(dtype, pd.CategoricalDtype)
            part[name] = pd.Categorical(text, dtype.categories.union(text.dropna().unique())) if is_levels else text
    return part


@contextlib.contextmanager
def scheduler(address: str | None) -> Iterator[None]:
    """Compute on the cluster at this address, or else on this machine's threads with a progress bar."""
    if address is None:
        with ProgressBar(minimum=2, out=sys.stderr):
            yield
        return
    from distributed import Client

    try:
        client = Client(address, timeout=10)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address!r}: {error}") from None
    with client:
        yield
