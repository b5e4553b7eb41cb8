"""Config files: the user's own, and those in `conf/`."""

from collections.abc import Hashable
from pathlib import Path
from typing import Any

import yaml

from bayesnb.config.settings import Config
from bayesnb.errors import InputError

SUFFIXES = (".yaml", ".yml")
MAX_BYTES = 2**22
_NULL, _MERGE = "tag:yaml.org,2002:null", "tag:yaml.org,2002:merge"


class _TextLoader(yaml.SafeLoader):
    """Keeps every value as typed, since YAML would turn the label `No` into false and the code `010` into 8."""

    yaml_implicit_resolvers = {  # noqa: RUF012
        first: [(tag, pattern) for tag, pattern in resolvers if tag in (_NULL, _MERGE)]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(problem=f"{key.value!r} is given twice", problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def bundled_configs() -> dict[str, Path]:
    """By name. A wheel carries `conf/` inside this package, and a checkout has it at its top."""
    here = Path(__file__).parent
    folder = here / "conf" if (here / "conf").is_dir() else here.parents[1] / "conf"
    return {path.stem: path for path in sorted(folder.glob("*.yaml"))}


def find_config(source: str) -> Path | None:
    """The config that a command's argument means, unless it means a table. A file wins over a bundled name."""
    if source.lower().endswith(SUFFIXES):
        return Path(source).expanduser()
    return None if Path(source).is_file() else bundled_configs().get(source)


def read_config(path: Path) -> Config:
    try:
        config = Config.of(_parse(path) or {})
    except InputError as error:
        raise InputError(f"In {path}, {error}") from None
    if config.data.path is None:
        return config
    return config.overridden(data={"path": path.parent / config.data.path.expanduser()})


def _parse(path: Path) -> Any:
    try:
        with path.open("rb") as stream:
            content = stream.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise InputError(f"there is more than the {MAX_BYTES:,} bytes that a config may have. Is it a table?")
        return yaml.load(content, _TextLoader)
    except OSError as error:
        raise InputError(f"nothing can be read ({error.strerror}). Check the path.") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(f"line {line}: {error.problem}. Correct that line, and indent with spaces.") from None
    except (yaml.YAMLError, RecursionError):
        raise InputError("the text is not YAML in UTF-8. Save it as that.") from None
