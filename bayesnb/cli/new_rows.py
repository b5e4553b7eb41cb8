"""A file's rows as a saved model reads them, with whatever is odd about them."""

from collections.abc import Mapping
from contextlib import suppress

import pandas as pd

from bayesnb.analysis.batch_check import suspicions
from bayesnb.config.settings import Data
from bayesnb.config.study import load_bundled, read_file, respelt
from bayesnb.data.files import ColumnKind
from bayesnb.data.files.as_fitted import fitted_kinds
from bayesnb.data.table import Table
from bayesnb.errors import InputError, UnavailableError, announce
from bayesnb.estimators.base import Classifier


def read_for(
    model: Classifier, data: Data, further: Mapping[str, ColumnKind | None], target: str | None = None
) -> tuple[pd.DataFrame, Table, list[str]]:
    """The whole table, the model's columns, and the names that the `further` columns have in the table."""
    schema, familiar = model._state.schema, model._state.familiar
    columns, kinds = schema.columns, fitted_kinds(schema, familiar)
    # Without a header, a column's place is all that tells which it is, so none can be left out.
    names = [str(column) for column in columns if column in kinds or not data.header]
    spelt = {name.casefold(): name for name in names}
    further = {name if name in names else spelt.get(name.casefold(), name): kind for name, kind in further.items()}
    wanted = dict.fromkeys(names) | further | {str(column): kind for column, kind in kinds.items()}
    frame = _read(data, wanted, target)
    X = schema.read(frame.reindex(columns=list(map(str, columns))).set_axis(list(columns), axis=1))
    # In a file, even a rare new level is often a known one spelt another way.
    announce(familiar.doubts(X, every_level=True))
    return frame, X, list(further)


def report_check(model: Classifier, X: Table, weight: pd.Series | None = None) -> None:
    # The calibrated models of release 0.1.0 keep nothing to check against.
    with suppress(UnavailableError):
        announce(suspicions(model.check(X, weight)))


def _read(data: Data, wanted: dict[str, ColumnKind | None], target: str | None) -> pd.DataFrame:
    if data.bundled:
        X, y = load_bundled(data.bundled)
        return respelt(X.join(y), [*wanted, *filter(None, [target])])
    if data.path is None or data.path.is_dir():
        raise InputError("This command reads one table. Name a file, or a config with data.path.")
    return read_file(data, target, wanted)
