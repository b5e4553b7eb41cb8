"""What bayesnb raises and warns."""

import re
import warnings
from collections.abc import Hashable, Sequence
from pathlib import Path

# These would move a terminal's cursor, recolour it or reverse the text. Tabs and line ends are harmless.
CONTROL = "[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]"


class InputError(ValueError):
    """Data, a file or a setting that cannot be used. The message names the cause and the remedy."""


class UnavailableError(InputError, AttributeError):
    """A result that this model does not have. The message says what to use instead."""


class Notice(UserWarning):
    """Something was left out, converted or assumed, and the user may want it otherwise."""


class FewDrawsNotice(Notice):
    """A prediction rests on a few of the posterior's draws."""


class ImpossibleRowsNotice(Notice):
    """An unsmoothed estimate gives some rows probability zero under every class."""


class HarmNotice(Notice):
    """Unlabelled rows make the predictions of held-back labels worse."""


class ConvergenceWarning(UserWarning):
    """A sampler or optimiser did not settle, so its answer should not be trusted."""


def warn(message: str, category: type[Warning] = Notice) -> None:
    """Warn from the user's own line, however deep in the package the cause was found."""
    warnings.warn(message, category, skip_file_prefixes=(str(Path(__file__).parent),))


def announce(lines: Sequence[str], n_left_out: int = 0) -> None:
    """The one notice of a call."""
    unlabelled = [f"Left out {n_left_out:,} rows that have no label."] if n_left_out else []
    if lines or unlabelled:
        warn("\n".join([*unlabelled, *lines]))


def visible(text: str) -> str:
    """A user's text with its control characters spelt out, as in `\\x1b`."""
    return re.sub(CONTROL, lambda found: ascii(found[0])[1:-1], text)


def listed(names: Sequence[Hashable], most: int = 12) -> str:
    """The first names, and how many more there are."""
    return ", ".join(map(repr, names[:most])) + (f" and {len(names) - most:,} more" if len(names) > most else "")
