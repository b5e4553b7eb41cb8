"""The allow-list of classes whose instances a file may hold. Nothing is ever imported because a file names it."""

import dataclasses
import sys
from typing import Any

from bayesnb.errors import InputError
from bayesnb.families import Family

# The parts of the package that hold fitted state, and in which making a record does no more than check it.
_HOMES = tuple(
    f"bayesnb.{home}"
    for home in (
        *("backend.device", "conjugate.", "families.", "model.", "inference.", "calibration."),
        *("data.schema", "data.guess"),
    )
)


def record_types() -> dict[str, type]:
    """By layer and name, such as "model.Tally", so that a class may move between the files of its layer."""
    return {
        f"{name.split('.')[1]}.{kind.__name__}": kind
        for name, module in sys.modules.copy().items()
        if name.startswith(_HOMES)
        for kind in vars(module).values()
        if isinstance(kind, type) and kind.__module__ == name and _is_record(kind)
    }


def fields_of(record: Any) -> dict[str, Any]:
    """The arguments that would make this record again."""
    if isinstance(record, tuple):
        return record._asdict()  # type: ignore[attr-defined]
    return {field.name: getattr(record, field.name) for field in dataclasses.fields(record) if field.init}


def family_name(family: Family) -> str:
    kind, name = type(family), getattr(family, "name", "")
    # A notebook cell that runs again defines a new class, which is still the same family.
    if getattr(Family.registry.get(name), "__qualname__", None) != kind.__qualname__:
        raise InputError(f"the family {kind.__name__} has no name of its own. Give its class a unique `name`.")
    if others := [key for key in vars(family) if key not in fields_of(family) and not hasattr(kind, key)]:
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


def _is_record(kind: type) -> bool:
    return dataclasses.is_dataclass(kind) or (issubclass(kind, tuple) and hasattr(kind, "_fields"))
