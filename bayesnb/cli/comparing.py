"""`bayesnb compare`."""

from dataclasses import replace

from bayesnb.cli import terminal
from bayesnb.config.query import work_through
from bayesnb.config.settings import Config
from bayesnb.config.study import Study


def run(config: Config, *, as_json: bool) -> None:
    study = Study.of(config)
    comparison = study.compare()
    comparison = replace(comparison, notes=list(map(terminal.in_flags, comparison.notes)))
    worked = work_through(study) if config.query else {}
    if as_json:
        query = {method: table.rename(index=str, columns=str).to_dict() for method, table in worked.items()}
        terminal.say_json(comparison.to_dict() | ({"query": query} if query else {}))
        return
    terminal.say(f"{study.name}, predicting {study.y.name}: {comparison}")
    if worked:
        terminal.say(f"\nA new case: {', '.join(f'{column} = {value}' for column, value in config.query.items())}")
    for method, table in worked.items():
        terminal.say(f"\n{table.rename_axis(columns=method).to_string(float_format='{:.4g}'.format)}")
