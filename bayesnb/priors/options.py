"""Checks on the priors that users state."""

import dataclasses
import math
from collections.abc import Hashable, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from bayesnb.backend.arrays import Array
from bayesnb.backend.deferred import is_distribution, jax
from bayesnb.errors import InputError


def check_number(name: str, value: Any, *, positive: bool = True) -> None:
    """Refuse anything but a finite number, or a mapping from class label to such numbers."""
    for number in value.values() if isinstance(value, Mapping) else [value]:
        if not isinstance(number, Real) or not math.isfinite(number) or (positive and float(number) <= 0):
            kind = "a finite number above 0" if positive else "a finite number"
            raise InputError(f"{name} must be {kind}, not {number!r}.")


def check_whole(name: str, value: Any, least: int, most: int | None = None) -> None:
    if not isinstance(value, int | np.integer) or not least <= value <= (most or value):
        allowed = f"of at least {least}" if most is None else f"from {least} to {most:,}"
        raise InputError(f"{name} must be a whole number {allowed}, not {value!r}.")


def check_choice(name: str, value: Any, choices: Sequence[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")


def check_positive(name: str, *distributions: Any) -> None:
    if any(np.any(np.asarray(getattr(one.support, "lower_bound", -1)) < 0) for one in distributions):
        raise InputError(f"{name} allows values of 0 and below. Use a positive one, such as HalfNormal or Gamma.")


def check_concentration(value: Any) -> None:
    if value is None or (isinstance(value, str) and value == "auto"):
        return
    if is_distribution(value):
        check_positive("The prior of concentration", value)
    elif not isinstance(value, Real) or not 0 < float(value) < math.inf:
        raise InputError(
            f"concentration must be a finite number above 0, 'auto' or a NumPyro distribution, not {value!r}."
        )


def fingerprint(option: Any) -> Hashable:
    """Equal for equal options. NumPyro's distributions compare by identity, which a copy loses."""
    if is_distribution(option):
        leaves, structure = jax.tree.flatten(option)
        return structure, fingerprint(leaves)
    if dataclasses.is_dataclass(option):
        return id(type(option)), fingerprint(vars(option))
    if isinstance(option, Mapping):
        return frozenset((key, fingerprint(value)) for key, value in option.items())
    if isinstance(option, list | tuple):
        return tuple(map(fingerprint, option))
    return fingerprint(option.tolist()) if hasattr(option, "tolist") else option


def by_class(name: str, mapping: Mapping[Hashable, Any], classes: Sequence[Hashable]) -> list[Any]:
    """The mapping's values in class order. It may name further classes, which a later batch can bring."""
    absent = [label for label in classes if label not in mapping]
    if absent:
        raise InputError(
            f"{name} has no entry for the class {absent[0]!r}. It names {list(mapping)}, "
            f"and needs an entry for each of {list(classes)}."
        )
    return [mapping[label] for label in classes]


def fill_in[Prior: tuple[Array, ...]](stated: Any, default: Prior, classes: Sequence[Hashable]) -> Prior:
    """A conjugate prior with (class, column) fields: the stated ones, and the default's for the rest."""
    shape = (len(classes), max(np.size(field) for field in default))
    fields = []
    for given, fallback in zip(stated or [None] * len(default), default, strict=True):
        if isinstance(given, Mapping):
            given = np.array(by_class("The prior", given, classes))[:, None]
        fields.append(np.full(shape, fallback if given is None else given, dtype=float))
    return type(default)(*fields)
