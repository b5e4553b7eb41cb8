"""Statistics and conjugate priors in a file: named arrays. The names here are the format's, and never change."""

from typing import Any

from bayesnb.conjugate.dirichlet import Counts, Dirichlet
from bayesnb.conjugate.gamma import Gamma, Totals
from bayesnb.conjugate.histograms import Histogram, Histograms
from bayesnb.conjugate.normal_gamma import Moments, NormalGamma
from bayesnb.conjugate.tables import Tables
from bayesnb.families.custom import Rows, Scale
from bayesnb.families.lognormal import AmountPrior, AmountStatistics
from bayesnb.storage.values import Section

# Each type's name in a file, and the names of its fields in order.
_KINDS: dict[str, tuple[type, tuple[str, ...]]] = {
    "counts": (Counts, ("count", "table_sizes")),
    "moments": (Moments, ("count", "mean", "centred_squares")),
    "totals": (Totals, ("count", "sum", "sum_of_log_factorials")),
    "amounts": (AmountStatistics, ("zeros", "logarithms")),
    "histogram": (Histogram, ("value", "count", "dropped_bits")),
    "histograms": (Histograms, ("columns", "most_exact")),
    "rows": (Rows, ("value", "class", "weight")),
    "dirichlet": (Dirichlet, ("concentration", "table_sizes")),
    "normal_gamma": (NormalGamma, ("mean", "strength", "shape", "rate")),
    "gamma": (Gamma, ("shape", "rate")),
    "hurdle": (AmountPrior, ("zeros", "logarithms")),
    "scaled_to": (Scale, ("value",)),
}
_NAMES = {kind: name for name, (kind, _) in _KINDS.items()}


def describe(fields: Any) -> Any:
    if isinstance(fields, Tables):
        return fields.sizes
    if not isinstance(fields, tuple):
        return fields
    if type(fields) is tuple:
        return list(map(describe, fields))
    name = _NAMES[type(fields)]
    return Section(type=name, **dict(zip(_KINDS[name][1], map(describe, fields), strict=True)))


def restore(section: Any) -> Any:
    if isinstance(section, list):
        return tuple(map(restore, section))
    if not isinstance(section, Section):
        return section
    kind, keys = _KINDS[section["type"]]
    fields = kind(*(_tables(section, keys[0]) if key == "table_sizes" else restore(section[key]) for key in keys))
    if len({field.shape[-1] for field in fields if hasattr(field, "ndim")}) > 1:
        raise ValueError("arrays of unequal shapes")
    return fields


def _tables(section: Section, cells: str) -> Tables:
    if section["table_sizes"].sum() != section[cells].shape[-1] or section["table_sizes"].min(initial=0) < 0:
        raise ValueError("tables that do not add up to their cells")
    return Tables.of(section["table_sizes"])
