"""A fitted state as JSON, with its arrays set aside as plain bytes."""

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from bayesnb.backend.deferred import is_distribution
from bayesnb.backend.device import Device
from bayesnb.errors import InputError, warn
from bayesnb.families import Family
from bayesnb.families.levels import as_objects
from bayesnb.storage.distributions import build_distribution, describe_distribution
from bayesnb.storage.records import family_name, family_named, fields_of, record_types
from bayesnb.storage.scalars import SCALARS, TAGS

# Booleans, numbers, dates and durations: never objects, which would be pointers.
_PLAIN_DTYPE = re.compile(r"[<>|][biuf]\d{1,2}|[<>][mM]8(\[\w+\])?")


class Encoder:
    """Any value that JSON lacks becomes an object with one key, which names its type."""

    def __init__(self) -> None:
        self.arrays: list[np.ndarray] = []
        self._record_names = {kind: name for name, kind in record_types().items()}

    def encode(self, value: Any) -> Any:
        kind = type(value)
        if value is None or kind in (bool, int, str) or (kind is float and math.isfinite(value)):
            return value
        if kind is list:
            return [self.encode(item) for item in value]
        if kind in TAGS:
            return {TAGS[kind]: self.encode(SCALARS[TAGS[kind]].parts(value))}
        if kind in self._record_names:
            return {"record": [self._record_names[kind], self.named(fields_of(value))]}
        if isinstance(value, Family):
            return {"family": [family_name(value), self.named(fields_of(value))]}
        if isinstance(value, Mapping | pd.Series):
            return {"mapping": [[self.encode(key), self.encode(item)] for key, item in value.items()]}
        if isinstance(value, pa.LargeStringArray):
            return {"strings": value.to_pylist()}
        if isinstance(value, np.generic):
            return {"numpy.scalar": [self._array(np.asarray(value))]}
        if isinstance(value, np.ndarray):
            return self._array(value)
        if is_distribution(value):
            name, arguments = describe_distribution(value)
            return {"distribution": [name, self.named(arguments)]}
        if callable(value):
            raise InputError(
                f"a prior is the function {getattr(value, '__name__', value)}, and a model file holds no code. "
                "State it as a NumPyro distribution."
            )
        raise InputError(
            f"it holds {value!r:.60}, and a model file has no place for a {kind.__name__}. "
            "Use strings, numbers, dates or tuples as labels, levels and names."
        )

    def named(self, values: Mapping[str, Any]) -> dict[str, Any]:
        return {name: self.encode(value) for name, value in values.items()}

    def _array(self, array: np.ndarray) -> dict[str, Any]:
        if not _PLAIN_DTYPE.fullmatch(array.dtype.str):
            return {"objects": [list(array.shape), self.encode(array.ravel().tolist())]}
        # The order of the cells in memory sets the order of sums, and so the last bit of a probability.
        axes = sorted(range(array.ndim), key=lambda axis: -array.strides[axis])
        self.arrays.append(array.transpose(axes).ravel())
        return {"array": [len(self.arrays) - 1, array.dtype.str, list(array.shape), axes]}


class Decoder:
    def __init__(self, read_array: Callable[[int], bytearray]) -> None:
        self._read_array, self._record_types = read_array, record_types()

    def decode(self, node: Any) -> Any:
        if isinstance(node, list):
            return [self.decode(item) for item in node]
        if not isinstance(node, dict):
            return node
        [(tag, parts)] = node.items()
        match tag, parts:
            case "record", [name, fields] if name in self._record_types:
                record = self._record_types[name](**self.named(fields))
                return _present(record) if isinstance(record, Device) else record
            case "family", [name, fields]:
                return family_named(name)(**self.named(fields))
            case "distribution", [name, arguments]:
                return build_distribution(name, self.named(arguments))
            case "mapping", _:
                return dict(self.decode(parts))
            case "strings", _:
                return pa.array(parts, pa.large_string())
            case "array", [int(number), dtype, shape, axes] if _PLAIN_DTYPE.fullmatch(dtype):
                cells = np.frombuffer(self._read_array(number), dtype).reshape([shape[axis] for axis in axes])
                return cells.transpose(np.argsort(axes))
            case "objects", [shape, items]:
                return as_objects(self.decode(items)).reshape(shape)
            case "numpy.scalar", [array]:
                return self.decode(array)[()]
            case _ if tag in SCALARS:
                return SCALARS[tag].build(*self.decode(parts))
        raise InputError(f"it holds {node!r:.70}, which is no part of a model. Use a file that `save` wrote.")

    def named(self, nodes: Mapping[str, Any]) -> dict[str, Any]:
        return {name: self.decode(node) for name, node in nodes.items()}


def _present(device: Device) -> Device:
    try:
        return Device.named(device)
    except InputError:
        warn(f"The model was fitted on a {device.kind!r} device. There is none here, so it uses the default one.")
        return replace(device, kind=None)
