"""From a command's argument and flags to one config, and the check that no input gets overwritten."""

import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from bayesnb.cli.options import FileOptions, Modelling
from bayesnb.config.files import bundled_configs, find_config, read_config
from bayesnb.config.settings import Config
from bayesnb.errors import InputError


def locate(source: str, settings: str | None = None) -> Config:
    """The config of a command's argument. With `settings`, that config applied to the argument's table."""
    if own := find_config(source):
        if settings:
            raise InputError(f"{source} brings its own config. Leave out --config, or name a table.")
        return read_config(own)
    if source != "-" and not os.path.exists(Path(source).expanduser()):  # noqa: PTH110 (never raises)
        raise InputError(f"There is no file {source!r}. Check the path, or try {', '.join(bundled_configs())}.")
    config = read_config(find_config(settings) or Path(settings)) if settings else Config()
    return config.overridden(data={"path": source, "bundled": None})


def configure(source: str, modelling: Modelling, reading: FileOptions, **sections: dict[str, Any]) -> Config:
    """Flags override the file."""
    config = locate(source, modelling.config)
    return config.overridden(**modelling.sections()).overridden(data=reading.settings(), **sections)


def check_output(out: Path, *inputs: str | Path | None) -> None:
    """Refuse before the work is done, not after."""
    path = out.expanduser()
    if path.name == "-" or os.path.isdir(path) or not os.path.isdir(path.parent):  # noqa: PTH112 (never raises)
        raise InputError(f"--out {out} is not a file in a folder that exists. Name one.")
    for source in filter(None, inputs):
        with suppress(OSError):
            status = os.fstat(sys.stdin.fileno()) if source == "-" else Path(source).expanduser().stat()
            if path.is_file() and os.path.samestat(status, path.stat()):
                raise InputError(f"--out {out} would overwrite an input. Choose another name.")
