"""The flags that several commands share, in groups."""

import dataclasses
import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any

from typer import Argument, Option

from bayesnb.errors import InputError

Source = Annotated[
    str,
    Argument(
        metavar="DATA",
        help="A table (CSV, Excel, Parquet, ARFF, or - for standard input), a YAML config, "
        "or one of playtennis, titanic, penguins and spam.",
    ),
]
AsJson = Annotated[bool, Option("--json", help="Print JSON, for scripts.")]


def _option(name: str, metavar: str, description: str) -> Any:
    return Option(name, metavar=metavar, help=description)


@dataclass(frozen=True)
class FileOptions:
    no_header: Annotated[bool, Option("--no-header", help="There is no header: columns are named 1, 2, ...")] = False
    sheet: Annotated[str | None, _option("--sheet", "NAME", "The sheet of a workbook.")] = None
    decimal: Annotated[str | None, _option("--decimal", ".|,", "The decimal mark, if the numbers do not show it.")] = (
        None
    )
    encoding: Annotated[str | None, _option("--encoding", "NAME", "The text's encoding, such as cp1251.")] = None
    keep_na: Annotated[bool, Option("--keep-na", help="Keep NA as a value in columns of text.")] = False

    def settings(self) -> dict[str, Any]:
        """Under `data` in a config."""
        header = False if self.no_header else None
        keep_na = self.keep_na or None
        return given(header=header, sheet=self.sheet, decimal=self.decimal, encoding=self.encoding, keep_na=keep_na)


@dataclass(frozen=True)
class Modelling:
    target: Annotated[str | None, _option("--target", "COLUMN", "The column to predict.")] = None
    config: Annotated[str | None, _option("--config", "FILE", "A config to apply to the table.")] = None
    feature: Annotated[
        list[str] | None,
        _option("--feature", "COLUMN=FAMILY", "A column's family, such as Fare=lognormal. Repeatable."),
    ] = None
    drop: Annotated[list[str] | None, _option("--drop", "COLUMN", "Leave a column out. Repeatable.")] = None
    number: Annotated[list[str] | None, _option("--number", "COLUMN", "Read a column as numbers. Repeatable.")] = None
    weight: Annotated[str | None, _option("--weight", "COLUMN", "The rows' counts or sampling weights.")] = None
    weights: Annotated[str | None, _option("--weights", "counts|sampling", "Which of the two they are.")] = None
    pool_by: Annotated[str | None, _option("--pool-by", "COLUMN", "Pool partly across its groups, such as sites.")] = (
        None
    )
    concentration: Annotated[
        str | None, _option("--concentration", "NUMBER|auto", "The Dirichlet prior: more smooths more.")
    ] = None
    draws: Annotated[int | None, _option("--draws", "N", "Posterior draws for each chain.")] = None
    chains: Annotated[int | None, _option("--chains", "N", "Chains of draws.")] = None
    warmup: Annotated[int | None, _option("--warmup", "N", "Warm-up steps of NUTS.")] = None
    target_accept: Annotated[float | None, _option("--target-accept", "P", "The acceptance rate of NUTS.")] = None
    device: Annotated[str | None, _option("--device", "cpu|gpu|tpu", "Where to compute.")] = None
    seed: Annotated[int | None, _option("--seed", "N", "The seed of the draws and the folds.")] = None

    def sections(self) -> dict[str, dict[str, Any]]:
        sampler = ("draws", "chains", "warmup", "target_accept", "device", "seed")
        return {
            "data": given(target=self.target, weight=self.weight, weights=self.weights, numbers=self.number),
            "features": pairs("--feature", "Fare=lognormal", self.feature) | dict.fromkeys(self.drop or (), "drop"),
            "model": given(pool_by=self.pool_by),
            "priors": given(concentration=self.concentration),
            "sampler": given(**{key: getattr(self, key) for key in sampler}),
        }


@dataclass(frozen=True)
class Fitting:
    method: Annotated[str | None, _option("--method", "NAME", "Plain naive Bayes by mle, map, exact, nuts or svi.")] = (
        None
    )
    calibrated: Annotated[
        bool | None, Option("--calibrated/--plain", help="The calibrated model (the default), or textbook naive Bayes.")
    ] = None

    def settings(self) -> dict[str, Any]:
        return given(method=self.method, calibrated=self.calibrated)


@dataclass(frozen=True)
class Folds:
    folds: Annotated[int | None, _option("--folds", "N", "Folds of cross-validation, 5 by default.")] = None
    groups: Annotated[str | None, _option("--groups", "COLUMN", "Rows alike in this column share a fold.")] = None

    def settings(self) -> dict[str, Any]:
        return given(folds=self.folds, groups=self.groups)


def given(**flags: Any) -> dict[str, Any]:
    return {key: value for key, value in flags.items() if value is not None}


def pairs(flag: str, example: str, items: list[str] | None) -> dict[str, str]:
    """Split at the last equals sign, since a name may hold one."""
    for item in items or ():
        if "=" not in item:
            raise InputError(f"{flag} takes a name and a value, as in {flag} {example}, not {item!r}.")
    return {name: value for name, _, value in (item.rpartition("=") for item in items or ())}


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the fields of each dataclass parameter as flags, and hand the command the dataclass."""
    own = inspect.signature(command).parameters
    groups: dict[str, Any] = {name: p.annotation for name, p in own.items() if dataclasses.is_dataclass(p.annotation)}
    members = {name: inspect.signature(group).parameters for name, group in groups.items()}

    @functools.wraps(command)
    def run(**flags: Any) -> None:
        built = {name: group(**{key: flags.pop(key) for key in members[name]}) for name, group in groups.items()}
        command(**flags, **built)

    spread = [member for name, p in own.items() for member in (members[name].values() if name in groups else [p])]
    run.__signature__ = inspect.Signature([p.replace(kind=p.KEYWORD_ONLY) for p in spread])  # type: ignore[attr-defined]
    run.__annotations__ = {p.name: p.annotation for p in spread}
    return run
