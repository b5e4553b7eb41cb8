"""A fitted model as the document that `docs/model-file.md` describes, and back."""

from typing import Any

from bayesnb.calibration.derived import Curves, Grids
from bayesnb.calibration.predictor import Calibrated
from bayesnb.confidence import Audit, Overconfidence
from bayesnb.conjugate.dirichlet import Dirichlet
from bayesnb.conjugate.tables import Tables
from bayesnb.data.guess import Guess
from bayesnb.data.schema import Group, Schema
from bayesnb.families.base import Family, Likelihood
from bayesnb.fitted import Fitted
from bayesnb.inference.closed_form import ClosedForm
from bayesnb.inference.draws import Draws
from bayesnb.inference.fit import Fit
from bayesnb.inference.methods import METHODS, at_point, of_draws
from bayesnb.inference.nuts import Sampler
from bayesnb.inference.point import Point
from bayesnb.model.assumptions import Assumptions
from bayesnb.model.joint import Joint, Resolved
from bayesnb.model.tally import CLASS, Block, Tally
from bayesnb.storage import arrays, calibration, encodings, pooling, runs
from bayesnb.storage.encodings import listed_columns, restored_columns
from bayesnb.storage.families import family_name, family_named, options_of
from bayesnb.storage.values import Section

# The encodings of calibrated models that release 0.1.0 saved, which no family of the user's choosing reads.
_DERIVED: dict[str, type[Family]] = {"blends": Curves, "grids": Grids}


def describe(fitted: Fitted[Any]) -> Section:
    predictor, schema = fitted.predictor, fitted.schema
    table = Section(
        columns=listed_columns(schema.columns),
        named=schema.named,
        features=[Section(**_family(family), columns=listed_columns(columns)) for family, columns in schema.groups],
        remarks=[Section(column=column, family=family, reason=why) for column, (family, why) in schema.remarks.items()],
        absent_is_zero=[column for column in schema.columns if column in schema.implied] if schema.implied else [],
        label_dtype=fitted.label_dtype,
        pool_by=schema.pool_by,
    )
    if isinstance(predictor, Calibrated):
        tables = _describe_fit(predictor.inputs.tables)
        return Section(table=table, **tables, calibration=calibration.describe(predictor))
    found = fitted.audit.finding()
    return Section(table=table, **_describe_fit(predictor), overconfidence=found and Section(found._asdict()))


def restore(document: Section) -> Fitted[Any]:
    table, fit = document["table"], _restore_fit(document)
    schema = Schema(
        restored_columns(table["columns"]),
        table["named"],
        tuple(
            Group(family_named(one["family"])(**one["options"]), restored_columns(one["columns"]))
            for one in table["features"]
        ),
        {one["column"]: Guess(one["family"], one["reason"]) for one in table["remarks"]},
        frozenset(table["absent_is_zero"]),
        table.get("pool_by"),
    )
    predictor = calibration.restore(document["calibration"], fit) if "calibration" in document else fit
    found = document.get("overconfidence")
    audit = Audit(found and Overconfidence(float(found["confidence"]), float(found["accuracy"])))
    return Fitted(schema, predictor, table["label_dtype"], audit=audit)


def _family(family: Family) -> Section:
    name = family.name if type(family) in _DERIVED.values() else family_name(family)
    return Section(family=name, options=Section(options_of(family)))


def _describe_fit(fit: Fit) -> Section:
    joint, tally, sampler, stated = fit.joint, fit.joint.tally, fit.sampler, fit.joint.assumptions
    parameters = fit.parameters if isinstance(fit, Point | Draws) else {}
    prior = joint.class_prior
    classes = Section(
        labels=list(tally.classes),
        count=tally.class_counts,
        squared_weights=tally.squares,
        concentration=prior.concentration[0] if isinstance(prior, Dirichlet) else None,
        probability=None if isinstance(prior, Dirichlet) else prior,
        log_prob=parameters[CLASS]["log_prob"][..., 0, :] if CLASS in parameters else None,
        **{key: value for key, value in parameters.get(CLASS, {}).items() if key != "log_prob"},
    )
    groups = [
        _describe_group(block, likelihood, parameters.get(name))
        for block, (name, likelihood) in zip(tally.blocks, joint.likelihoods.items(), strict=True)
    ]
    return Section(
        method=fit.method,
        weights="sampling" if tally.is_sampled else "counts",
        used_unlabelled=fit.used_unlabelled,
        stated=Section(
            concentration=stated.concentration,
            class_prior=stated.class_prior,
            class_concentration=stated.class_concentration,
        ),
        sampler=Section(
            {key: getattr(sampler, key) for key in ("draws", "chains", "warmup", "target_accept", "seed", "device")}
        ),
        classes=classes,
        groups=groups,
        pooling=pooling.describe(joint),
        run=runs.describe(fit.run),
        approximation=runs.describe_approximation(fit.approximation),
    )


def _describe_group(block: Block, likelihood: Likelihood, parameters: Any) -> Section:
    counted = Section()
    if block.encoder is not likelihood.encoder:
        counted["encoding"] = encodings.describe(block.encoder)
    if block.statistics is not likelihood.statistics:
        counted["statistics"] = arrays.describe(block.statistics)
    return Section(
        **_family(block.family),
        encoding=encodings.describe(likelihood.encoder),
        statistics=arrays.describe(likelihood.statistics),
        prior=arrays.describe(likelihood.prior),
        parameters=None if parameters is None else Section(parameters),
        counted=counted,
    )


def _restore_fit(document: Section) -> Fit:
    classes, groups, method = document["classes"], document["groups"], document["method"]
    blocks, resolved = zip(*map(_restore_group, groups), strict=True) if groups else ((), ())
    is_sampled, rule = document["weights"] == "sampling", METHODS["nuts" if method == "draws" else method]
    tally = Tally(tuple(classes["labels"]), classes["count"], blocks, classes["squared_weights"], is_sampled)
    class_prior = classes["probability"]
    if class_prior is None:
        class_prior = Dirichlet(classes["concentration"][None], Tables.of([len(tally.classes)]))
    joint = Joint.restored(tally, Assumptions(**document["stated"]), rule, class_prior, resolved)
    joint = pooling.restore(document.get("pooling"), joint)
    sampler, details = Sampler(**document["sampler"]), {"used_unlabelled": document["used_unlabelled"], "rule": rule}
    if method == "exact":
        return ClosedForm(joint, sampler, **details)
    parameters = {name: dict(group["parameters"]) for name, group in zip(joint.likelihoods, groups, strict=True)}
    if classes["log_prob"] is not None:
        parameters[CLASS] = {"log_prob": classes["log_prob"][..., None, :]}
        parameters[CLASS] |= {key: classes[key] for key in ("group_sd", "group_z") if key in classes}
    if method in ("mle", "map"):
        return at_point(joint, sampler, parameters, **details)
    run, approximation = runs.restore(document["run"]), runs.restore_approximation(document.get("approximation"))
    return of_draws(joint, sampler, parameters, run=run, approximation=approximation, **details)


def _restore_group(group: Section) -> tuple[Block, Resolved]:
    family = (_DERIVED.get(group["encoding"]["type"]) or family_named(group["family"]))(**group["options"])
    encoder, statistics, counted = (
        encodings.restore(group["encoding"], family),
        arrays.restore(group["statistics"]),
        group["counted"],
    )
    block = Block(
        family,
        encodings.restore(counted["encoding"], family) if "encoding" in counted else encoder,
        arrays.restore(counted["statistics"]) if "statistics" in counted else statistics,
    )
    return block, Resolved(encoder, statistics, arrays.restore(group["prior"]))
