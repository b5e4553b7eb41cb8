"""Families and priors from a config's text. A family's options are its fields, so a new family needs nothing here."""

import dataclasses
from collections.abc import Callable, Hashable, Mapping
from typing import Any, Literal, get_args

from pydantic import TypeAdapter, ValidationError

from bayesnb.config.settings import describe, require_known
from bayesnb.data.guess import DROP
from bayesnb.errors import InputError
from bayesnb.families import Family
from bayesnb.storage.distributions import DISTRIBUTIONS, build_distribution

# From a class label as the config spells it to the label itself.
type Labels = Callable[[str], Hashable]


def family_type(column: str, entry: Any) -> type[Family] | None:
    """The class that an entry under `features` names. None drops the column."""
    name = entry.get("family") if isinstance(entry, Mapping) else entry
    if not isinstance(name, str):
        raise InputError(f"features.{column}: no family is named. Give one, as in `family: gaussian`.")
    try:
        require_known(name, [*sorted(Family.registry), DROP], "family")
    except InputError as error:
        raise InputError(f"features.{column}: {error}") from None
    return Family.registry.get(name)


def build_family(column: str, entry: Any, label: Labels) -> Family | str:
    kind = family_type(column, entry)
    if kind is None:
        return DROP
    options = {key: value for key, value in entry.items() if key != "family"} if isinstance(entry, Mapping) else {}
    types = {field.name: field.type for field in dataclasses.fields(kind)}
    try:
        for key in options:
            require_known(key, types)
        return kind(**{key: _option(key, value, types[key], label) for key, value in options.items()})
    except InputError as error:
        raise InputError(f"features.{column}: {error}") from None


def concentration(given: Any) -> Any:
    if isinstance(given, Mapping):
        return _distribution(given)
    return _as(float | Literal["auto"] | None, given, "concentration")


def by_label(given: Any, label: Labels) -> Any:
    """One value for all classes as it is, and a mapping with its keys turned into labels."""
    return {label(key): value for key, value in given.items()} if isinstance(given, Mapping) else given


def _option(key: str, given: Any, annotation: Any, label: Labels) -> Any:
    if key == "concentration":
        return concentration(given)
    if key == "prior":
        return _prior(_as(dict[str, Any], given, key), annotation, label)
    return _as(annotation, given, key)


def _prior(given: dict[str, Any], annotation: Any, label: Labels) -> Any:
    """A distribution for each parameter, or else the numbers of the conjugate prior that the family accepts."""
    conjugate = next((kind for kind in get_args(annotation) if hasattr(kind, "_fields")), None)
    if conjugate is None or any(isinstance(entry, Mapping) and "distribution" in entry for entry in given.values()):
        return {name: _distribution(entry) for name, entry in given.items()}
    for key in given:
        require_known(key, conjugate._fields)
    return conjugate(**{key: by_label(_as(float | dict[str, float], given[key], key), label) for key in given})


def _distribution(given: Any) -> Any:
    arguments = _as(dict[str, Any], given, "a distribution")
    name = str(arguments.pop("distribution", ""))
    require_known(name, DISTRIBUTIONS, "distribution")
    return build_distribution(name, {key: _as(float | list[float], value, key) for key, value in arguments.items()})


def _as(annotation: Any, given: Any, key: str) -> Any:
    try:
        return TypeAdapter(annotation).validate_python(given)
    except ValidationError as error:
        raise InputError(f"{key} {describe(error).rpartition(': ')[2]}") from None
