"""`bayesnb predict`."""

import sys
from collections.abc import Hashable, Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import pandas as pd

from bayesnb.cli.tables import write_csv, write_json
from bayesnb.config.settings import Data
from bayesnb.config.study import find_label, load_bundled, read_file, respelt
from bayesnb.data.files import ColumnKind
from bayesnb.data.files.as_fitted import fitted_kinds
from bayesnb.errors import InputError, announce
from bayesnb.estimators.loading import load
from bayesnb.storage.atomic import replacing


def predict(
    path: Path, data: Data, carried: Sequence[str], interval: float | None, costs: Mapping[str, str]
) -> pd.DataFrame:
    if interval is not None and not 0 < interval < 1:
        raise InputError(f"--interval takes a probability between 0 and 1, such as 0.9, not {interval:g}.")
    model = load(path)
    schema, familiar = model._state.schema, model._state.familiar
    columns, kinds = schema.columns, fitted_kinds(schema, familiar)
    # Without a header, a column's place is all that tells which it is, so none can be left out.
    names = [str(column) for column in columns if column in kinds or not data.header]
    spelt = {name.casefold(): name for name in names}
    carried = [name if name in names else spelt.get(name.casefold(), name) for name in carried]
    frame = _read(data, dict.fromkeys(names) | {str(column): kind for column, kind in kinds.items()}, carried)
    X = schema.read(frame.reindex(columns=list(map(str, columns))).set_axis(list(columns), axis=1))
    # In a file, even a rare new level is often a known one spelt another way.
    announce(familiar.doubts(X, every_level=True))

    proba = model.predict_proba(X)
    labels = model.predict(X, _costs(costs, model.classes_)) if costs else model.classes_[proba.argmax(axis=1)]
    results: dict[str, Any] = {"predicted": labels}
    bounds = None if interval is None else model.predict_interval(X, prob=interval)
    for index, label in enumerate(model.classes_):
        results[f"prob_{label}"] = proba[:, index]
        if bounds is not None:
            results |= {f"{end}_{label}": bounds.xs(end, axis=1, level=-1).iloc[:, index] for end in ("lower", "upper")}
    if clash := [name for name in carried if name in results]:
        raise InputError(f"--id {clash[0]} has the name of an output column. Rename it in the table.")
    return pd.DataFrame({name: frame[name] for name in carried} | results, index=frame.index)


def write(table: pd.DataFrame, out: Path | None, *, as_json: bool) -> None:
    with nullcontext(sys.stdout.buffer) if out is None else replacing(out) as stream:
        (write_json if as_json else write_csv)(table, stream)


def _read(data: Data, kinds: dict[str, ColumnKind | None], carried: Sequence[str]) -> pd.DataFrame:
    wanted = dict.fromkeys([*kinds, *carried]) | kinds
    if data.bundled:
        X, y = load_bundled(data.bundled)
        return respelt(X.join(y), wanted)
    if data.path is None or data.path.is_dir():
        raise InputError("predict reads one table. Name a file, or a config with data.path.")
    return read_file(data, None, wanted)


def _costs(costs: Mapping[str, str], classes: Any) -> dict[Hashable, float]:
    try:
        numbers = list(map(float, costs.values()))
    except ValueError as error:
        raise InputError(f"--cost takes numbers, as in --cost ham=10: {error}.") from None
    return {find_label(spelt, classes.tolist()): cost for spelt, cost in zip(costs, numbers, strict=True)}
