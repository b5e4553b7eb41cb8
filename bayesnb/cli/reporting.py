"""`bayesnb report`."""

from pathlib import Path

import matplotlib

from bayesnb.cli import terminal
from bayesnb.config.settings import Config
from bayesnb.config.study import Study
from bayesnb.report import render
from bayesnb.storage.atomic import replacing


def run(config: Config, out: Path) -> None:
    matplotlib.use("agg")  # needs no screen
    with terminal.notices() as notices:
        study = Study.of(config)
        terminal.tell(f"Comparing the methods on {study.name}, and drawing the report ...")
        page = render(study, notices, terminal.in_flags)
    with replacing(out) as stream:
        stream.write(page.encode(errors="replace"))
    terminal.say(f"Wrote {out}")
