"""A config at work: its rows, and the estimator and the comparison that it describes."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import pandas as pd

import bayesnb as nb
from bayesnb.config.families import build_family, by_label, concentration, family_type
from bayesnb.config.files import bundled_configs
from bayesnb.config.settings import Config, Data, require_known
from bayesnb.data.files import ColumnKind, read_table
from bayesnb.data.files.header import HeaderSearch
from bayesnb.data.inputs import as_table
from bayesnb.data.labels import Conventions, Labelled
from bayesnb.encoding.order import spelling
from bayesnb.errors import InputError, warn

if TYPE_CHECKING:
    from bayesnb.comparison import Comparison
    from bayesnb.estimators.base import Classifier

# The options of a family that state its prior.
_PRIORS = "prior", "concentration", "base"


@dataclass(frozen=True, eq=False)
class Study:
    config: Config
    X: Any  # a pandas DataFrame, or Dask's for a folder
    y: Any
    weight: Any = None
    groups: Any = None

    @classmethod
    def of(cls, config: Config) -> Self:
        X, y = _load(config)
        set_aside = [config.data.weight, config.evaluation.groups]
        if y.name in set_aside:
            raise InputError(f"{y.name!r} is the target, so it cannot give weights or groups. Name another column.")
        named = [*config.features, *config.query, *filter(None, [*set_aside, config.model.pool_by])]
        X = respelt(X, [name for name in named if name.casefold() != y.name.casefold()])
        weight, groups = (X[name] if name else None for name in set_aside)
        kept = [name for name in X.columns if name not in set_aside or name == config.model.pool_by]
        return cls(config, X[kept], y, weight, groups)

    @property
    def name(self) -> str:
        data = self.config.data
        return data.path.name if data.path else str(data.bundled)

    @cached_property
    def class_sizes(self) -> dict[Hashable, int]:
        """How many rows have each label, or stand behind its counts."""
        counts = self.y.value_counts() if self.counts is None else self.counts.groupby(self.y).sum()
        counts = counts if isinstance(counts, pd.Series) else counts.compute()
        return counts[counts > 0].sort_index().round().astype(int).to_dict()

    @cached_property
    def counts(self) -> Any:
        """The weights, if they are counts."""
        if self.weight is None:
            return None
        conventions = Conventions(self.config.data.weights)
        if isinstance(self.X, pd.DataFrame):
            rows = Labelled.of(as_table(self.X), self.y, self.weight, conventions)
        else:
            from bayesnb.distributed import Partitions

            rows = Partitions(self.X, self.y, self.weight, conventions).sample
        return None if rows.table.is_sampled else self.weight

    @cached_property
    def options(self) -> dict[str, Any]:
        """The estimator's arguments that the config sets, apart from the method."""
        priors, sampler = self.config.priors, self.config.sampler
        listed = {column: entry for column, entry in self.config.features.items() if column in self.X.columns}
        options = {
            "features": {column: build_family(column, entry, self._label) for column, entry in listed.items()} or None,
            "concentration": concentration(priors.concentration),
            "class_prior": by_label(priors.class_prior, self._label),
            "class_concentration": by_label(priors.class_concentration, self._label),
            "pool_by": self.config.model.pool_by,
            "weights": self.config.data.weights,
            "random_state": sampler.seed,
            **sampler.model_dump(exclude={"seed"}),
        }
        return {name: value for name, value in options.items() if value is not None}

    @property
    def is_calibrated(self) -> bool:
        """It is, unless the config asks for the textbook model: outright, by a method, or by a prior of its tables."""
        model, options = self.config.model, self.options
        if model.calibrated is not None:
            return model.calibrated
        families = options.get("features", {}).values()
        has_prior = any(getattr(one, key, None) != getattr(type(one), key, None) for one in families for key in _PRIORS)
        return not (model.method or has_prior or options.keys() & {"concentration", "class_concentration"})

    def fit(self) -> "Classifier":
        method: dict[str, Any] = {"method": self.config.model.method} if self.config.model.method else {}
        if not self.is_calibrated:
            return nb.NaiveBayes(**method, **self.options).fit(self.X, self.y, self.weight)
        model = nb.CalibratedNaiveBayes(**method)
        accepted = {name: value for name, value in self.options.items() if name in model.get_params()}
        if unused := [name for name in self.options if name not in accepted]:
            warn(f"The calibrated model does not use the setting of {' or '.join(unused)}.")
        return model.set_params(**accepted).fit(self.X, self.y, self.weight, self.groups)

    def compare(self, including: str | None = None) -> "Comparison":
        """Of the config's methods, and of one more if they lack it."""
        if not isinstance(self.X, pd.DataFrame):
            raise InputError(f"{self.config.data.path} is a folder, which only `fit` reads. Name one file in it.")
        methods, folds = self.config.evaluation.methods, self.config.evaluation.folds
        methods = [*methods, including] if methods and including else methods
        return nb.compare(
            self.X, self.y, methods=methods, cv=folds, groups=self.groups, sample_weight=self.weight, **self.options
        )

    def _label(self, spelt: str) -> Hashable:
        return find_label(spelt, self.class_sizes)


def find_label(spelt: str, classes: Iterable[Hashable]) -> Hashable:
    """The class that a config or a flag means, where every label is text."""
    labels = {spelling(label): label for label in classes}
    require_known(spelling(spelt), labels, "class")
    return labels[spelling(spelt)]


def load_bundled(name: str) -> tuple[pd.DataFrame, pd.Series]:
    require_known(name, bundled_configs(), "bundled data set")
    return getattr(nb.datasets, f"load_{name}")()


def read_file(data: Data, target: str | None, kinds: dict[str, ColumnKind | None] | None) -> pd.DataFrame:
    """The rows are numbered as a spreadsheet shows them, so that a message about one leads to it."""
    options = data.model_dump(include={"header", "sheet", "decimal", "encoding", "keep_na"})
    return read_table(str(data.path), target, columns=kinds, row_numbers=True, **options)


def _load(config: Config) -> tuple[Any, Any]:
    data = config.data
    if data.bundled:
        X, y = load_bundled(data.bundled)
        target = data.target or str(y.name)
        frame = respelt(X.join(y), [target])
        return frame, frame.pop(target)
    if data.path is None:
        raise InputError("The config names no data. Add `path:` and `target:` under `data:`.")
    if data.target is None:
        raise InputError(f"Name the column of {data.path} to predict, with --target or with data.target in a config.")
    families = {column: family_type(column, entry) for column, entry in config.features.items()}
    numeric = [column for column, family in families.items() if family and family.numeric and column != data.target]
    numbers = filter(None, [*data.numbers, *numeric, data.weight])
    if data.path.is_dir():
        from bayesnb.distributed import read_parquet_folder

        return read_parquet_folder(data.path, data.target, numbers)
    frame = read_file(data, data.target, dict.fromkeys(numbers, "number"))
    return frame, frame.pop(data.target)


def respelt(X: Any, wanted: Iterable[str]) -> Any:
    """The table with these columns named as the config names them, whatever their case and spacing."""
    present = list(X.columns)
    try:
        names = HeaderSearch(list(dict.fromkeys(wanted)), has_header=False).respell(present)
    except InputError as error:
        raise InputError(f"The table does not match the settings: {error}") from None
    return X.rename(columns=dict(zip(present, names, strict=True)))
