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

from bayesnb.errors import ConvergenceWarning, Notice

# These would move the cursor, recolour the screen or reverse the text. Tabs and line ends are harmless.
CONTROL = "[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]"
_SETTINGS = "method|draws|chains|warmup|target_accept|device|concentration"


def visible(text: str) -> str:
    return re.sub(CONTROL, lambda found: ascii(found[0])[1:-1], text)


def in_flags(message: str) -> str:
    """A message of the library, with its Python arguments spelt as flags."""
    message = re.sub(r"features=(\{.*\})", _feature_flags, message)
    message = re.sub(r"(?:header=False|\w+=(?:'.' or decimal='.'|\{.*\})?) \((--[a-z-]+)\)", r"\1", message)
    message = re.sub(r"name '(\w+)' in methods", r"pass --method \1", message)
    message = message.replace("cv=", "--folds").replace("CalibratedNaiveBayes", "The calibrated model (--calibrated)")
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
def notices() -> Iterator[None]:
    """Show each warning once, as a plain line."""
    shown = set()

    def show(message: Warning | str, category: type[Warning], *_: Any, **__: Any) -> None:
        if str(message) not in shown:
            shown.add(str(message))
            tell(f"{'Note' if issubclass(category, Notice) else 'Warning'}: {in_flags(str(message))}")

    with warnings.catch_warnings():
        warnings.simplefilter("always", Notice)
        warnings.simplefilter("always", ConvergenceWarning)
        warnings.showwarning = show
        yield


def _print(text: str, stream: TextIO) -> None:
    # A console that lacks a character should still show the rest.
    encoding = stream.encoding or "utf-8"
    print(visible(text).encode(encoding, "backslashreplace").decode(encoding), file=stream)
