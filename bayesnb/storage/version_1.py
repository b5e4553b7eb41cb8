"""From a file of format 1 to the document of format 2.

Format 1 holds records under the names that release 0.1.0 gave its classes, and no priors: they were worked out from
the statistics at each use. This module therefore has that release's defaults, which must never follow later ones.
"""

from collections.abc import Callable, Mapping
from numbers import Real
from types import SimpleNamespace
from typing import Any

import numpy as np
from scipy.special import gammaln

from bayesnb.backend.arrays import Array, ratio
from bayesnb.conjugate.normal_gamma import Moments
from bayesnb.conjugate.tables import Tables
from bayesnb.errors import InputError
from bayesnb.storage import version_1_calibration
from bayesnb.storage.families import options_of
from bayesnb.storage.values import PLAIN_DTYPE, Section, put_together

_FAMILIES = {"Gaussian", "LogNormal", "Poisson", "Categorical", "Binned", "Bernoulli", "Multinomial", "Text"}
_LEAST_VARIANCE = 1e-250


class Record(SimpleNamespace):
    """The fields of one of the release's objects, and the name of its class as `kind`."""


def migrate(model: Any, member: Callable[[str], bytes]) -> Section:
    settings, state = (
        {key: _value(node, member) for key, node in model[part].items()} for part in ("settings", "state")
    )
    schema, predictor = state["schema"], state["predictor"]
    table = Section(
        columns=schema.columns,
        named=schema.named,
        features=[Section(**_family(group.family), columns=group.columns) for group in schema.groups],
        remarks=[
            Section(column=column, family=guess.family, reason=guess.reason) for column, guess in schema.remarks.items()
        ],
        absent_is_zero=[],
        label_dtype=state["label_dtype"],
    )
    if predictor.kind == "Calibrated":
        tables = _fit(predictor.tables)
        calibration = version_1_calibration.migrate(predictor, tables["classes"], _run(predictor.run))
        return Section(settings=settings, table=table, **tables, calibration=calibration)
    return Section(settings=settings, table=table, **_fit(predictor))


def _value(node: Any, member: Callable[[str], bytes]) -> Any:
    if isinstance(node, list):
        return [_value(item, member) for item in node]
    if not isinstance(node, dict):
        return node
    [(tag, parts)] = node.items()
    match tag, parts:
        case "strings", _:
            return parts
        case "array", [int(number), dtype, shape, axes] if PLAIN_DTYPE.fullmatch(dtype):
            cells = np.frombuffer(bytearray(member(f"arrays/{number}")), dtype)
            return cells.reshape([shape[axis] for axis in axes]).transpose(np.argsort(axes))
        case "record" | "family" | "distribution", [name, nodes]:
            fields = {key: _value(item, member) for key, item in nodes.items()}
            return _record(name, fields) if tag == "record" else put_together(tag, [name, fields])
    return put_together(tag, _value(parts, member))


def _record(name: str, fields: dict[str, Any]) -> Any:
    """Only what a user could pass to an estimator becomes an object."""
    layer, _, kind = name.partition(".")
    if layer not in ("backend", "conjugate", "families", "model", "inference", "calibration", "data"):
        raise InputError(f"it holds a {name!r:.70}, which is no part of a model. Use a file that `save` wrote.")
    if kind in _FAMILIES:
        return put_together("family", [kind.lower(), fields])
    if kind == "Device":
        return put_together("device", [fields["kind"], fields["dtype"]])
    if kind in ("NormalGamma", "Gamma"):
        return put_together("gamma" if kind == "Gamma" else "normal_gamma", [fields])
    return Record(kind=kind, **fields)


def _family(family: Any) -> Section:
    if not isinstance(family, Record):
        return Section(family=family.name, options=options_of(family))
    if family.kind == "Curves":
        return Section(family="gaussian", options={})
    return Section(family="categorical", options={"concentration": family.concentration, "base": family.base})


def _fit(fit: Record) -> Section:
    tally, stated, rule = fit.model.tally, fit.model.assumptions, fit.model.rule
    parameters: dict[str, Any] = fit.point or {}
    for factor, draws in fit.run.draws.items() if fit.run else ():
        parameters.setdefault(factor.partition(".")[0], {}).update(draws)
    groups, seen = [], []
    for block in tally.blocks:
        seen.append(name := _family(block.family)["family"])
        suffix = str(seen.count(name)) if seen.count(name) > 1 else ""
        own = parameters.get(name + suffix)
        if own and "prob" in own:
            own["prob"] = own["prob"][..., 0, :]
        resolved = _Block(block, tally.classes, stated.concentration, rule, suffix).resolve(own)
        groups.append(Section(**_family(block.family), **resolved, parameters=own))
    fixed, concentration = None, stated.class_concentration or stated.concentration
    if stated.class_prior is not None:
        fixed = np.array([stated.class_prior[label] for label in tally.classes], dtype=float)
    classes = Section(
        labels=tally.classes,
        count=tally.class_counts,
        squared_weights=tally.class_counts,
        concentration=_by_class(concentration if isinstance(concentration, Real | Mapping) else 2, tally.classes, 1)[
            :, 0
        ]
        if fixed is None
        else None,
        probability=None if fixed is None else fixed / fixed.sum(),
        log_prob=parameters["class"]["log_prob"][..., 0, :] if "class" in parameters else None,
    )
    return Section(
        method="nuts" if fit.run else rule,
        weights="counts",
        used_unlabelled=fit.used_unlabelled,
        stated=_fields(stated),
        sampler=_fields(fit.sampler, "room"),
        classes=classes,
        groups=groups,
        run=_run(fit.run),
    )


def _fields(record: Record, *dropped: str) -> Section:
    return Section({key: value for key, value in vars(record).items() if key not in ("kind", *dropped)})


def _run(run: Record | None) -> Section | None:
    return run and Section(sample_stats=run.stats, diagnostics=_fields(run.diagnostics))  # type: ignore[return-value]


class _Block:
    """A block's encoding, statistics and prior, as the release made them from its statistics or their `reference`."""

    def __init__(self, block: Record, classes: Any, concentration: Any, rule: str, suffix: str) -> None:
        self.block, self.classes, self.concentration, self.rule, self.suffix = (
            block,
            classes,
            concentration,
            rule,
            suffix,
        )
        self.statistics, self.scaling = block.statistics, block.reference or block.statistics

    def resolve(self, parameters: Any) -> Section:
        block = self.block
        match block.kind:
            case "GaussianBlock":
                return self._numbers(self._encoding("numbers"))
            case "CurveBlock":
                blends = [[Section(weight=k, **_fields(scale)) for k, scale in blend] for blend in block.columns]
                return self._numbers(Section(type="blends", blends=blends))
            case "LogNormalBlock":
                return self._amounts()
            case "PoissonBlock":
                return self._poisson()
            case "CustomBlock":
                rows = Section(
                    {
                        "type": "rows",
                        "value": self.statistics.x,
                        "class": self.statistics.outcome,
                        "weight": self.statistics.weight,
                    }
                )
                encoding = self._encoding("supported_numbers", parameters=list(parameters))
                return Section(
                    encoding=encoding,
                    statistics=rows,
                    prior=Section(type="scaled_to", value=self.scaling.x),
                    counted={},
                )
            case "CategoricalBlock":
                return self._tables(self._encoding("levels", levels=block.levels, declared=block.n_declared))
            case "BinnedBlock":
                return self._tables(
                    self._encoding(
                        "bins", edges=block.edges, bins=0 if np.ndim(block.family.bins) else block.family.bins
                    )
                )
            case "BernoulliBlock":
                return self._tables(self._encoding("flags"))
            case "MultinomialBlock":
                return self._tables(self._encoding("word_counts", name=f"counts{self.suffix}"), default=1.1)
            case "GridBlock":
                grids = [list(map(_fields, grid)) for grid in block.columns]
                return self._tables(Section(type="grids", grids=grids, seen=self.statistics.n.any(axis=0)))
            case "TextBlock":
                return self._text()
        raise KeyError(block.kind)

    def _encoding(self, kind: str, **details: Any) -> Section:
        return Section(type=kind, columns=self.block.columns, **details)

    def _tables(self, encoding: Section, default: float = 2.0) -> Section:
        sizes = self.statistics.tables.sizes
        prior = self._dirichlet(self.scaling.n, sizes, default)
        return Section(encoding=encoding, statistics=_counts(self.statistics.n, sizes), prior=prior, counted={})

    def _text(self) -> Section:
        words, seen, least = self.block.vocabulary, self.scaling.n.sum(axis=0), self.block.family.min_count
        kept = seen > 0 if least == 1 else seen >= least * (1 - 1e-12)
        every = self._tables(self._encoding("words", words=words, rare_words=0), default=1.1)
        if kept.all():
            return every
        common, sizes = [word for word, is_kept in zip(words, kept, strict=True) if is_kept], np.array([kept.sum()])
        return Section(
            encoding=self._encoding("words", words=common, rare_words=len(words) - len(common)),
            statistics=_counts(self.statistics.n[:, kept], sizes),
            prior=self._dirichlet(self.scaling.n[:, kept], sizes, 1.1),
            counted={"encoding": every["encoding"], "statistics": every["statistics"]},
        )

    def _dirichlet(self, n: Array, sizes: Array, default: float) -> Section:
        family, tables = self.block.family, Tables.of(sizes)
        concentration = next(one for one in (family.concentration, self.concentration, default) if one is not None)
        measure = np.ones(n.shape[1])
        if getattr(family, "base", None) == "pooled":
            measure = tables.normalise(n.sum(axis=0) + 1) * tables.spread(sizes)
        if isinstance(concentration, str):
            measure = measure * tables.spread(_best_concentration(n, tables, measure, floor=float(self.rule == "map")))
        elif isinstance(concentration, Real):
            measure = measure * float(concentration)
        return Section(type="dirichlet", concentration=np.broadcast_to(measure, n.shape), table_sizes=sizes)

    def _numbers(self, encoding: Section) -> Section:
        return self._normal(encoding, self.statistics, self.scaling)

    def _normal(self, encoding: Section, own: Record, scaling: Record) -> Section:
        moments = Moments(scaling.n, scaling.mean, scaling.squares)
        pooled = moments.pooled()
        varies, has_spread = pooled.variance > _LEAST_VARIANCE, moments.variance > _LEAST_VARIANCE
        overall = np.where(varies, pooled.variance, 1.0)
        median = np.ma.median(np.ma.masked_array(moments.variance, ~has_spread), axis=0)
        within = np.where(has_spread.any(axis=0), np.ma.getdata(median), overall)
        reach = np.where(moments.n > 0, (moments.mean - pooled.mean) ** 2, 0.0).max(axis=0)
        strength = np.clip(within / np.maximum(overall, reach), _LEAST_VARIANCE, 1.0)
        statistics = Section(type="moments", count=own.n, mean=own.mean, centred_squares=own.squares)
        return Section(
            encoding=Section(encoding, constant=np.where(varies, np.nan, pooled.mean)),
            statistics=Section(statistics, count=own.n * varies),
            prior=self._conjugate("normal_gamma", mean=pooled.mean, strength=strength, shape=1.0, rate=within),
            counted={"encoding": Section(encoding, constant=None), "statistics": statistics},
        )

    def _amounts(self) -> Section:
        has_zeros, always = self.scaling.zeros.any(axis=0), np.ones(len(self.block.columns), dtype=bool)
        logs = self._normal(self._encoding("amounts", has_zeros=always), self.statistics.logs, self.scaling.logs)

        def signs(amounts: Record, has_zeros: Array) -> tuple[Array, Array]:
            return np.stack([amounts.logs.n, amounts.zeros], axis=-1)[
                :, np.stack([always, has_zeros], axis=-1)
            ], 1 + has_zeros

        def amounts(has_zeros: Array, logs: Section) -> Section:
            return Section(type="amounts", zeros=_counts(*signs(self.statistics, has_zeros)), logarithms=logs)

        return Section(
            encoding=Section(logs["encoding"], has_zeros=has_zeros),
            statistics=amounts(has_zeros, logs["statistics"]),
            prior=Section(
                type="hurdle", zeros=self._dirichlet(*signs(self.scaling, has_zeros), 2.0), logarithms=logs["prior"]
            ),
            counted=logs["counted"] | {"statistics": amounts(always, logs["counted"]["statistics"])},
        )

    def _poisson(self) -> Section:
        own, mean = self.statistics, ratio(self.scaling.total.sum(axis=0), self.scaling.n.sum(axis=0))
        totals = Section(type="totals", count=own.n, sum=own.total, sum_of_log_factorials=own.log_factorials)
        return Section(
            encoding=self._encoding("whole_numbers", constant=np.where(mean > 0, np.nan, 0.0)),
            statistics=Section(totals, count=own.n * (mean > 0)),
            prior=self._conjugate("gamma", shape=2.0, rate=ratio(2.0, mean, 1.0)),
            counted={"encoding": self._encoding("whole_numbers", constant=None), "statistics": totals},
        )

    def _conjugate(self, kind: str, **defaults: Any) -> Section:
        stated, n_columns = self.block.family.prior, len(self.block.columns)
        given = stated._asdict() if isinstance(stated, tuple) else {}  # type: ignore[attr-defined]
        fields = {key: default if given.get(key) is None else given[key] for key, default in defaults.items()}
        return Section(type=kind, **{key: _by_class(value, self.classes, n_columns) for key, value in fields.items()})


def _counts(n: Array, sizes: Array) -> Section:
    return Section(type="counts", count=n, table_sizes=sizes)


def _by_class(value: Any, classes: Any, n_columns: int) -> Array:
    column = np.array([value[label] for label in classes])[:, None] if isinstance(value, Mapping) else value
    return np.full((len(classes), n_columns), column, dtype=float)


def _best_concentration(n: Array, tables: Tables, measure: Array, floor: float) -> Array:
    """What "auto" chose for each table: the highest evidence, by ever finer grids of powers of two."""
    label, cell = np.nonzero(n)
    owner, totals, sizes = tables.owner[cell], tables.sum(n), np.maximum(tables.sizes, 1)

    def log_evidence(exponent: Array) -> Array:
        alpha, total = (floor + 2**exponent)[owner] * measure[cell], (floor + 2**exponent) * sizes
        cells = np.bincount(owner, gammaln(alpha + n[label, cell]) - gammaln(alpha), len(sizes))
        return cells - (gammaln(total + totals) - gammaln(total)).sum(axis=0) - 1e-6 * exponent**2

    best = np.full(len(sizes), 2.0)
    for reach in 9 / 4.0 ** np.arange(5):
        grid = (best + np.linspace(-reach, reach, 9)[:, None]).clip(-7, 11)
        best = grid[np.argmax([log_evidence(exponent) for exponent in grid], axis=0), np.arange(len(sizes))]
    return floor + 2**best
