"""`bayesnb evaluate`."""

import warnings
from collections.abc import Hashable
from pathlib import Path

from bayesnb.cli import terminal
from bayesnb.cli.new_rows import read_for, report_check
from bayesnb.comparison import evaluate
from bayesnb.config.settings import Data
from bayesnb.config.study import load_bundled, read_file
from bayesnb.encoding.order import spelling
from bayesnb.errors import InputError, Notice, listed, warn
from bayesnb.estimators.base import Classifier
from bayesnb.estimators.loading import load


def run(path: Path, data: Data, *, as_json: bool) -> None:
    model = load(path)
    labels = {spelling(label): label for label in model._state.predictor.classes}
    target = data.target or _column_of_labels(data, model, labels)
    frame, X, further = read_for(model, data, {data.weight: "number"} if data.weight else {}, target)
    # A file does not tell 1 from "1", so a label is the class that is spelt like it.
    y = frame[target].astype(object).map(lambda label: labels.get(spelling(label), label), na_action="ignore")
    weight = frame[further[0]] if further else None
    result = evaluate(model, X, y, sample_weight=weight, weights=data.weights)
    report_check(model, X, weight)
    if as_json:
        terminal.say_json(result.to_dict())
    else:
        terminal.say(f"{path.name}, predicting {target}: {result}")


def _column_of_labels(data: Data, model: Classifier, labels: dict[str, Hashable]) -> str:
    """A model file does not name its target."""
    if data.bundled:
        return str(load_bundled(data.bundled)[1].name)
    if data.path is None or not data.path.expanduser().is_file() or not data.header:
        raise InputError("Name the column of true labels with --target.")
    used = {str(column).casefold() for column in model._state.schema.used}
    # The file is read again for the model, and whatever is worth telling is told then.
    with warnings.catch_warnings(action="ignore", category=Notice):
        frame = read_file(data, None, None)
    frame = frame[[name for name in frame if str(name).casefold() not in used]]
    values = {name: frame[name].dropna().drop_duplicates() for name in frame}
    found = [
        name for name, own in values.items() if 0 < len(own) <= len(labels) and own.map(spelling).isin(labels).all()
    ]
    if len(found) != 1:
        which = f"The columns {listed(found)} all hold" if found else "No further column holds only"
        raise InputError(f"{which} the model's labels, {listed(list(labels))}. Name the true ones with --target.")
    warn(f"Took the true labels from the column {found[0]!r}. To name another, pass --target.")
    return str(found[0])
