import io
from typing import NamedTuple

import pandas as pd
import pytest

from bayesnb.cli import main


class Result(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def table(self):
        return pd.read_csv(io.BytesIO(self.out.encode()), engine="pyarrow")


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run a command in an empty folder. Its words are split at spaces, and further ones are taken whole."""
    monkeypatch.chdir(tmp_path)

    def run(command, *words, status=0):
        result = Result(main([*command.split(), *words]), *capsys.readouterr())
        assert result.status == status, result.err
        return result

    return run


@pytest.fixture
def pets(tmp_path):
    """A small table whose columns a file of one row would not reveal."""
    frame = pd.DataFrame(
        {
            "region": ["NA", "EU", "NA", "None"] * 6,
            "code": ["007", "7", "7", "010"] * 6,
            "legs": [4, 2, 2] * 8,
            "tame": [True, False, True, True, False, False] * 4,
            "mass": [1.5 + 0.37 * row + 3 * (row % 2) for row in range(24)],
            "kind": ["No", "Yes"] * 12,
        }
    )
    frame.to_csv(tmp_path / "pets.csv", index=False)
    return frame.drop(columns="kind"), frame["kind"]
