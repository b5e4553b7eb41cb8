"""The keys of a config. `docs/command-line.md` explains each."""

import difflib
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from bayesnb.errors import InputError

type Method = Literal["mle", "map", "exact", "nuts", "svi"]


def require_known(name: object, known: Collection[str], what: str = "key") -> None:
    if name not in known:
        folded = {word.casefold(): word for word in known}
        close = difflib.get_close_matches(str(name).casefold(), folded, n=1)
        remedy = f"Did you mean {folded[close[0]]!r}?" if close else f"Choose from {', '.join(known)}."
        raise InputError(f"unknown {what} {name!r}. {remedy}")


def describe(error: ValidationError) -> str:
    """The first fault, in one line."""
    fault = error.errors()[0]
    where = ".".join(part for part in fault["loc"] if isinstance(part, str) and "[" not in part)
    if fault["type"] == "value_error":
        problem = str(fault["ctx"]["error"])
    elif fault["type"] in ("model_type", "dict_type"):
        problem = f"expected indented lines of `key: value`, not {fault['input']!r:.60}."
    else:
        problem = f"{fault['msg'].removeprefix('Input ')}, not {fault['input']!r:.60}."
    return f"{where}: {problem}" if where else problem


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, given: Any) -> Any:
        if not isinstance(given, Mapping):
            return given
        for key in given:
            require_known(key, cls.model_fields)
        return {key: value for key, value in given.items() if value is not None}


class Data(Section):
    bundled: str | None = None
    path: Path | None = None
    target: str | None = None
    weight: str | None = None
    weights: Literal["counts", "sampling"] | None = None
    header: bool = True
    sheet: str | None = None
    decimal: Literal[".", ","] | None = None
    encoding: str | None = None
    keep_na: bool = False
    numbers: list[str] = []

    @model_validator(mode="after")
    def _check_one_source(self) -> Self:
        if self.bundled and self.path:
            raise InputError("give either bundled or path, not both.")
        return self


class Priors(Section):
    # A number, "auto" or a distribution, which `families.concentration` tells apart.
    concentration: Any = None
    class_prior: dict[str, float] | Literal["uniform"] | None = None
    class_concentration: float | dict[str, float] | None = None


class Model(Section):
    method: Method | None = None
    calibrated: bool | None = None
    pool_by: str | None = None


class Sampler(Section):
    draws: int | None = None
    chains: int | None = None
    warmup: int | None = None
    target_accept: float | None = None
    device: Literal["cpu", "gpu", "tpu"] | None = None
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0


class Evaluation(Section):
    folds: Annotated[int, Field(ge=2)] = 5
    methods: list[str] | None = None
    groups: str | None = None


class Config(Section):
    data: Data = Field(default_factory=Data)
    # A family's name, or its name and options, which `families.build_family` checks against its fields.
    features: dict[str, Any] = {}
    priors: Priors = Field(default_factory=Priors)
    model: Model = Field(default_factory=Model)
    sampler: Sampler = Field(default_factory=Sampler)
    evaluation: Evaluation = Field(default_factory=Evaluation)
    query: dict[str, str | None] = {}

    @classmethod
    def of(cls, given: object) -> Self:
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            raise InputError(describe(error)) from None

    def overridden(self, **sections: Mapping[str, Any]) -> Self:
        """A copy in which these keys are replaced."""
        merged = self.model_dump()
        for name, keys in sections.items():
            # A column's name is found in any case, so one in another case is the same key.
            replaced = {key.casefold() for key in keys}
            merged[name] = {key: old for key, old in merged[name].items() if key.casefold() not in replaced} | {**keys}
        return self.of(merged)
