"""From variables to the labelled datasets of an ArviZ `DataTree`."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr

from bayesnb.analysis.names import Namer, portable_labels
from bayesnb.backend.arrays import Array
from bayesnb.conjugate.factor import Name
from bayesnb.encoding.source import Column
from bayesnb.families.part import Part, Variable
from bayesnb.inference.predictor import PRIOR_TERM
from bayesnb.model.generative import CLASSES
from bayesnb.model.names import stem_of

# The name of the labels among the observed and predicted values.
TARGET = "y"
# ArviZ gives these a meaning, or uses them for dimensions of its own.
_RESERVED = ("chain", "draw", "sample", "label", "outcome", "row", "summary", "column", "group")


class Labeller:
    """Names the arrays of one export, so that a variable has the same name in every group."""

    def __init__(self, classes: Sequence[Hashable], parts: Mapping[Name, Part] | None = None) -> None:
        """The parameters of these parts keep the names of their NumPyro sites."""
        self._coords = {"outcome": portable_labels(classes)}
        self._names: dict[tuple[Column, str], str] = {(PRIOR_TERM, "prob"): CLASSES("prob")}
        for name, part in (parts or {}).items():
            self._names |= {(part.column, part.prefix + parameter): name(parameter) for parameter in part.names}
        self._namer = Namer([TARGET, *_RESERVED, *self._names.values()])

    def name(self, column: Column, suffix: str = "") -> str:
        """`<column>_<suffix>`, unless that is taken or holds something that a DataTree forbids."""
        if (column, suffix) not in self._names:
            stem = CLASSES.stem if column == PRIOR_TERM and suffix.startswith("group_") else stem_of(column)
            self._names[column, suffix] = self._namer("_".join(filter(None, [stem, suffix])))
        return self._names[column, suffix]

    def dimension(self, column: Column, suffix: str, labels: Sequence[Hashable]) -> str:
        """Each column gets dimensions of its own, since xarray would pad a shared one to the longest."""
        name = self.name(column, suffix)
        if name not in self._coords:
            self._coords[name] = portable_labels(labels)
        return name

    def row_dimension(self, labels: Sequence[Hashable]) -> str:
        self._coords["row"] = portable_labels(labels)
        return "row"

    def array(self, values: Array, dims: Sequence[str] = (), chains: int | None = None, **attrs: Any) -> xr.DataArray:
        """With `chains`, the first axis holds their draws end to end."""
        coords = {dim: self._coords[dim] for dim in dims}
        if chains is not None:
            values = values.reshape(chains, len(values) // chains, *values.shape[1:])
            coords = {"chain": np.arange(chains), "draw": np.arange(values.shape[1])} | coords
        return xr.DataArray(values, coords, list(coords), attrs=attrs)

    def dataset(self, variables: Iterable[Variable], chains: int) -> xr.Dataset:
        arrays = {}
        for column, name, values, levels, shared, groups in variables:
            dims = [] if shared else ["outcome"]
            if groups is not None:
                dims.insert(0, self.dimension(groups[0], "", groups[1]))
            if levels is not None:
                dims.append(self.dimension(column, self._level_suffix(name), levels))
            # A copy keeps a user's edits from reaching the fitted model.
            arrays[self.name(column, name)] = self.array(np.array(values), dims, chains)
        return xr.Dataset(arrays)

    @staticmethod
    def _level_suffix(parameter: str) -> str:
        """A column with several tables has `month_prob` over `month_level`."""
        return f"{parameter.replace('group_', '').rpartition('_')[0]}_level".lstrip("_")

    def sample_stats(self, stats: Mapping[str, Array]) -> xr.Dataset:
        """From a sampler's records (chain, draw)."""
        return xr.Dataset({name: self.array(values.flatten(), chains=len(values)) for name, values in stats.items()})


def as_datatree(groups: Mapping[str, xr.Dataset]) -> xr.DataTree:
    described = {"inference_library": "bayesnb"}
    return xr.DataTree.from_dict({name: group.assign_attrs(described) for name, group in groups.items() if group})
