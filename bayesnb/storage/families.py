"""Families in a file: a name and options. Nothing is ever imported because a file names it."""

import dataclasses
from typing import Any

from bayesnb.errors import InputError
from bayesnb.families import Family


def options_of(family: Family) -> dict[str, Any]:
    return {field.name: getattr(family, field.name) for field in dataclasses.fields(family) if field.init}


def family_name(family: Family) -> str:
    kind, name = type(family), getattr(family, "name", "")
    # A notebook cell that runs again defines a new class, which is still the same family.
    if getattr(Family.registry.get(name), "__qualname__", None) != kind.__qualname__:
        raise InputError(f"the family {kind.__name__} has no name of its own. Give its class a unique `name`.")
    if others := [key for key in vars(family) if key not in options_of(family) and not hasattr(kind, key)]:
        raise InputError(
            f"the family {kind.__name__} keeps {others[0]!r} outside its fields. Make it a frozen dataclass."
        )
    return name


def family_named(name: str) -> type[Family]:
    if name not in Family.registry:
        raise InputError(
            f"it uses the family {name!r:.60}, which is not built in. Import or define that class before loading."
        )
    return Family.registry[name]
