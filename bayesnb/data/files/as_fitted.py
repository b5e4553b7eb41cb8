"""Reading a new file as a model's training rows were read. Its families and levels tell how."""

import pandas as pd

from bayesnb.data.familiar import Familiar
from bayesnb.data.files.columns import ColumnKind, kind_of
from bayesnb.data.schema import Schema
from bayesnb.encoding.order import as_objects
from bayesnb.encoding.source import Column


def fitted_kinds(schema: Schema, familiar: Familiar) -> dict[Column, ColumnKind]:
    """How to read each column that the model uses."""
    kinds: dict[Column, ColumnKind] = {
        column: "number" if family.numeric else "string" for family, columns in schema.groups for column in columns
    }
    return kinds | {column: kind_of(pd.Series(as_objects(known.levels))) for column, known in familiar.levels.items()}
