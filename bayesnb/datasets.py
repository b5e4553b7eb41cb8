"""Small tables that come with the package. `data/bundled/README.md` has their credits and terms."""

from importlib.resources import files

import pandas as pd

__all__ = ["load_penguins", "load_playtennis", "load_spam", "load_titanic"]


def _load(file: str, target: str, missing: str = "") -> tuple[pd.DataFrame, pd.Series]:
    with (files("bayesnb.data") / "bundled" / file).open("rb") as stream:
        compression = "gzip" if file.endswith(".gz") else None
        X = pd.read_csv(stream, compression=compression, keep_default_na=False, na_values=[missing])
    return X, X.pop(target)


def load_playtennis() -> tuple[pd.DataFrame, pd.Series]:
    """The weather on 14 days, and whether tennis was played."""
    return _load("playtennis.csv", "PlayTennis")


def load_titanic() -> tuple[pd.DataFrame, pd.Series]:
    """891 passengers with all their columns, and whether each survived."""
    return _load("titanic.csv", "Survived")


def load_penguins() -> tuple[pd.DataFrame, pd.Series]:
    """Measurements of 344 penguins, and their species."""
    return _load("penguins.csv", "species", missing="NA")


def load_spam() -> tuple[pd.DataFrame, pd.Series]:
    """Distinct subject lines of e-mails, and whether each was "ham" or "spam".

    They come from the SpamAssassin public corpus, and their senders keep the copyright.
    """
    return _load("spam.csv.gz", "label")
