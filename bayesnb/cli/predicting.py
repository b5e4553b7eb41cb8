"""`bayesnb predict`."""

import sys
from collections.abc import Hashable, Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import pandas as pd

from bayesnb.cli.new_rows import read_for, report_check
from bayesnb.cli.tables import write_csv, write_json
from bayesnb.config.settings import Data
from bayesnb.config.study import find_label
from bayesnb.encoding.order import spelling
from bayesnb.errors import InputError
from bayesnb.estimators.loading import load
from bayesnb.storage.atomic import replacing


def predict(
    path: Path,
    data: Data,
    carried: Sequence[str],
    interval: float | None,
    costs: Mapping[str, str],
    actions: Mapping[str, str],
) -> pd.DataFrame:
    if interval is not None and not 0 < interval < 1:
        raise InputError(f"--interval takes a probability between 0 and 1, such as 0.9, not {interval:g}.")
    model = load(path)
    frame, X, carried = read_for(model, data, dict.fromkeys(carried))
    proba = model.predict_proba(X)
    report_check(model, X)
    given = _costs(costs, actions, model.classes_.tolist())
    labels = model.predict(X, given) if given else model.classes_[proba.argmax(axis=1)]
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


def _costs(costs: Mapping[str, str], actions: Mapping[str, str], classes: list[Hashable]) -> dict[Hashable, float]:
    try:
        missed = {spelt: float(cost) for spelt, cost in costs.items()}
        further = {(label, action): float(cost) for action, cost in actions.items() for label in classes}
    except ValueError as error:
        raise InputError(f"--cost and --action take numbers, as in --cost ham=10: {error}.") from None
    if taken := actions.keys() & map(spelling, classes):
        raise InputError(f"--action {taken.pop()} names a label. Use --cost for that, or give the action another name.")
    return {**{find_label(spelt, classes): cost for spelt, cost in missed.items()}, **further}  # type: ignore[dict-item]
