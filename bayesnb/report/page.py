"""Fit, compare, and put the sections together."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from importlib.metadata import version
from typing import Any

import jinja2
import yaml

from bayesnb.comparison.experiment import CALIBRATED
from bayesnb.config.study import Study
from bayesnb.errors import InputError, visible
from bayesnb.estimators.calibrated import CalibratedNaiveBayes
from bayesnb.estimators.naive_bayes import NaiveBayes
from bayesnb.report import decisions, findings, scores
from bayesnb.report.parts import Part, Picture, Section, Table


def render(study: Study, notices: list[str], reword: Callable[[str], str] = str) -> str:
    """The page. `notices` holds the warnings so far, and whatever is added to it meanwhile is shown too.

    `reword` is applied to each paragraph, since advice must name flags to someone who uses the command.
    """
    is_calibrated = study.is_calibrated
    method = CALIBRATED if is_calibrated else study.config.model.method or "exact"
    comparison, model = study.compare(including=method), study.fit()
    plain = model if isinstance(model, NaiveBayes) else _exact(study)
    has_posterior = is_calibrated or plain.method not in ("mle", "map")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")  # the browser draws the text, with its own fonts
        sections = [
            _section("How well it predicts", scores.methods(comparison)),
            _section(
                "What was learned",
                findings.effects(model, study)
                if isinstance(model, CalibratedNaiveBayes)
                else findings.learned(plain, study),
            ),
            _section("What each finding is worth", decisions.findings(model)),
            _section("A score card", decisions.card(model)),
            _section("Which mistakes it makes", decisions.mistakes(comparison, method)),
            _section("Whether it is worth acting on", decisions.benefit(comparison, method)),
            _section("How sure it is", findings.uncertainty(model if has_posterior else _with_posterior(study), study)),
            _section("Whether the probabilities come true", scores.calibration(comparison)),
            _section(
                "Whether the columns are independent", findings.independence(plain, study, is_calibrated=is_calibrated)
            ),
            _section(
                "Whether the sampler converged", scores.diagnostics(comparison, getattr(model, "diagnostics_", None))
            ),
        ]
    return _template().render(
        study=study,
        classes=study.class_sizes,
        model=f"{'calibrated' if is_calibrated else 'plain'} naive Bayes, method {model.get_params()['method']}",
        verdict=scores.verdict(comparison, method),
        sections=sections,
        notices=notices,
        reword=reword,
        settings=_settings(study),
        version=version("bayesnb"),
    )


def _exact(study: Study) -> Any:
    """The check of independence needs a plain model."""
    groups = dict.fromkeys(filter(None, [study.config.model.pool_by]), "drop")
    model = {"method": "exact", "calibrated": False, "pool_by": None}
    return replace(study, config=study.config.overridden(model=model, features=groups)).fit()


def _with_posterior(study: Study) -> Any:
    if study.config.model.pool_by is None:
        return _exact(study)
    return replace(study, config=study.config.overridden(model={"method": "svi"})).fit()


def _section(title: str, parts: Iterator[Part]) -> Section:
    """One analysis that is past its limits should not cost the reader the others."""
    section = Section(title, [])
    try:
        for part in parts:
            section.parts.append(part)
    except InputError as error:
        section.parts.append(f"The rest of this section is not available. {error}")
    return section


def _settings(study: Study) -> str:
    """The page may be sent to others, so it names the file but not its folder."""
    config = study.config.overridden(data={"path": study.name}) if study.config.data.path else study.config
    keys = config.model_dump(mode="json", exclude_defaults=True)
    return yaml.safe_dump(keys, sort_keys=False, allow_unicode=True)


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("bayesnb.report", ""),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: visible(str(value)),
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.tests["picture"] = lambda part: isinstance(part, Picture)
    environment.tests["table"] = lambda part: isinstance(part, Table)
    return environment.get_template("page.html")
