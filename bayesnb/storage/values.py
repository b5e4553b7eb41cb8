"""A document as JSON, with its arrays set aside. A value that JSON lacks is an object whose one key is `$type`."""

import math
import re
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from bayesnb.backend.deferred import is_distribution
from bayesnb.backend.device import Device
from bayesnb.conjugate.gamma import Gamma
from bayesnb.conjugate.normal_gamma import NormalGamma
from bayesnb.encoding.order import as_objects
from bayesnb.errors import InputError, warn
from bayesnb.families import Family
from bayesnb.storage.distributions import build_distribution, describe_distribution
from bayesnb.storage.families import family_name, family_named, options_of
from bayesnb.storage.scalars import SCALARS, TAGS

# Booleans, numbers, dates and durations: never objects, which would be pointers.
PLAIN_DTYPE = re.compile(r"[<>|][biuf]\d{1,2}|[<>][mM]8(\[\w+\])?")
_PRIORS: dict[str, Any] = {"normal_gamma": NormalGamma, "gamma": Gamma}


class Section(dict[str, Any]):
    """A JSON object of the schema, as opposed to a mapping of the user's."""


class Writer:
    def __init__(self) -> None:
        # By the name of its member, which is its path in the document.
        self.arrays: dict[str, np.ndarray] = {}

    def encode(self, value: Any, path: str) -> Any:
        kind = type(value)
        if value is None or kind in (bool, int, str) or (kind is float and math.isfinite(value)):
            return value
        if kind is Section:
            return {key: self.encode(item, f"{path}/{key}") for key, item in value.items()}
        if kind is list:
            return [self.encode(item, f"{path}/{index}") for index, item in enumerate(value)]
        if isinstance(value, pa.LargeStringArray):
            return value.to_pylist()
        if isinstance(value, np.ndarray) and PLAIN_DTYPE.fullmatch(value.dtype.str):
            self.arrays[f"{path}.npy"] = value
            return {"$array": f"{path}.npy"}
        tag, parts = _taken_apart(value)
        return {f"${tag}": self.encode(parts, path)}


def _taken_apart(value: Any) -> tuple[str, list[Any]]:
    if tag := TAGS.get(type(value)):
        return tag, SCALARS[tag].parts(value)
    for tag, prior in _PRIORS.items():
        if type(value) is prior:
            return tag, [Section(value._asdict())]
    if isinstance(value, Family):
        return "family", [family_name(value), Section(options_of(value))]
    if isinstance(value, Device):
        return "device", [value.kind, value.dtype, value.index]
    if isinstance(value, Mapping | pd.Series):
        return "mapping", [[key, item] for key, item in value.items()]
    if isinstance(value, np.generic):
        return "numpy.scalar", [np.asarray(value)]
    if isinstance(value, np.ndarray):
        return "objects", [list(value.shape), value.ravel().tolist()]
    if is_distribution(value):
        name, arguments = describe_distribution(value)
        return "distribution", [name, Section(arguments)]
    if callable(value):
        raise InputError(
            f"an option is the function {getattr(value, '__name__', value)}, and a model file holds no code. "
            "State a prior as a NumPyro distribution. For a tokenizer, split the text beforehand or use pickle."
        )
    raise InputError(
        f"it holds {value!r:.60}, and a model file has no place for a {type(value).__name__}. "
        "Use strings, numbers, dates or tuples as labels, levels and names."
    )


def decode(node: Any, read_array: Callable[[str], np.ndarray]) -> Any:
    if isinstance(node, list):
        return [decode(item, read_array) for item in node]
    if not isinstance(node, dict):
        return node
    if len(node) != 1 or not (tag := next(iter(node))).startswith("$"):
        return Section({key: decode(item, read_array) for key, item in node.items()})
    return read_array(node[tag]) if tag == "$array" else put_together(tag[1:], decode(node[tag], read_array))


def put_together(tag: str, parts: list[Any]) -> Any:
    match tag, parts:
        case "family", [name, options]:
            return family_named(name)(**options)
        case "distribution", [name, arguments]:
            return build_distribution(name, arguments)
        case "device", _:
            return _present(Device(*parts))
        case "mapping", _:
            return dict(parts)
        case "objects", [shape, items]:
            return as_objects(items).reshape(shape)
        case "numpy.scalar", [array]:
            return array[()]
        case _, [fields] if tag in _PRIORS:
            return _PRIORS[tag](**fields)
        case _ if tag in SCALARS:
            return SCALARS[tag].build(*parts)
    raise InputError(f"it holds a {tag!r:.70}, which is no part of a model. Use a file that `save` wrote.")


def _present(device: Device) -> Device:
    try:
        return Device.named(device)
    except InputError:
        warn(f"The model was fitted on a {device.kind!r} device. There is none here, so it uses the default one.")
        return Device(None, device.dtype)
