"""What the user sees: results on standard output, and everything else on standard error."""

import ast
import json
import re
import shlex
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, TextIO

from bayesnb.errors import ConvergenceWarning, Notice, visible

_SETTINGS = "method|draws|chains|warmup|target_accept|device|concentration|weights|pool_by"


def in_flags(message: str) -> str:
    """A message of the library, with its Python arguments spelt as flags."""
    message = re.sub(r"features=(\{.*\})", _feature_flags, message)
    message = re.sub(r"(?:header=False|\w+=(?:'.' or decimal='.'|\{.*\})?) \((--[a-z-]+)\)", r"\1", message)
    message = re.sub(r"name '(\w+)' in methods", r"pass --method \1", message)
    message = (
        message.replace("cv=", "--folds")
        .replace("CalibratedNaiveBayes", "The calibrated model (--calibrated)")
        .replace("features=", "--feature")
    )
    return re.sub(
        rf"\b({_SETTINGS})=(?:'(\w+)'|(\d+(?:\.\d+)?))?",
        lambda found: f"--{found[1].replace('_', '-')} {found[2] or found[3] or ''}".strip(),
        message,
    )


def _feature_flags(found: re.Match[str]) -> str:
    with suppress(ValueError, SyntaxError, AttributeError):
        return " ".join(
            f"--drop {shlex.quote(str(column))}"
            if family == "drop"
            else f"--feature {shlex.quote(f'{column}={family}')}"
            for column, family in ast.literal_eval(found[1]).items()
        )
    return found[0]


def say(text: str) -> None:
    _print(text, sys.stdout)


def say_json(value: Any) -> None:
    say(json.dumps(value, indent=2, default=str, allow_nan=False))


def tell(text: str) -> None:
    _print(text, sys.stderr)


def fail(message: str, status: int) -> int:
    tell(f"Error: {' '.join(in_flags(message).splitlines())}")
    return status


@contextmanager
def notices() -> Iterator[list[str]]:
    """Show each warning once, as a plain line, and keep a list of them."""
    shown: list[str] = []

    def show(message: Warning | str, category: type[Warning], *_: Any, **__: Any) -> None:
        if (text := in_flags(str(message))) not in shown:
            shown.append(text)
            tell(f"{'Note' if issubclass(category, Notice) else 'Warning'}: {text}")

    with warnings.catch_warnings():
        warnings.simplefilter("always", Notice)
        warnings.simplefilter("always", ConvergenceWarning)
        warnings.showwarning = show
        yield shown


def _print(text: str, stream: TextIO) -> None:
    # A console that lacks a character should still show the rest.
    encoding = stream.encoding or "utf-8"
    print(visible(text).encode(encoding, "backslashreplace").decode(encoding), file=stream)
