"""`bayesnb fit`."""

import textwrap
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

from bayesnb.cli import terminal
from bayesnb.config.settings import Config
from bayesnb.config.study import Study
from bayesnb.errors import InputError

_LISTED = 30


def run(config: Config, out: Path, scheduler: str | None, *, as_json: bool) -> None:
    with _cluster(config.data.path, scheduler):
        study = Study.of(config)
        model, sizes = study.fit(), study.class_sizes
    model.save(out)
    counts = {str(label): count for label, count in sizes.items()}
    families = {str(column): getattr(family, "name", family) for column, family in model.features_.items()}
    if config.model.pool_by:
        families[config.model.pool_by] = "groups"
    fitted = {
        "model": str(out),
        "estimator": type(model).__name__,
        "method": model.get_params()["method"],
        "target": study.y.name,
        "rows": sum(counts.values()),
        "classes": counts,
        "features": families,
    }
    if as_json:
        terminal.say_json(fitted)
    else:
        terminal.say(_in_words(fitted))


def _cluster(path: Path | None, address: str | None) -> AbstractContextManager[Any]:
    if path is not None and path.is_dir():
        from bayesnb.distributed import scheduler

        return scheduler(address)
    if address:
        raise InputError("--scheduler serves a folder of Parquet files. Name a folder, or leave it out.")
    return nullcontext()


def _in_words(fitted: dict[str, Any]) -> str:
    groups = {"classes": [f"{label} ({count:,})" for label, count in fitted["classes"].items()]}
    for column, family in fitted["features"].items():
        groups.setdefault("left out" if family == "drop" else family, []).append(column)
    lines = [f"Fitted {fitted['estimator']} ({fitted['method']}) to {fitted['rows']:,} rows of {fitted['target']}."]
    for heading, names in groups.items():
        listed = ", ".join(names[:_LISTED]) + (f" and {len(names) - _LISTED:,} more" if len(names) > _LISTED else "")
        lines.append(textwrap.fill(listed, 100, initial_indent=f"  {heading:<12} ", subsequent_indent=" " * 15))
    return "\n".join([*lines, f"Wrote {fitted['model']}"])
