"""A file that is not a whole model is refused, and a write that fails loses nothing."""

import enum
import errno
import json
import os
import pickle
import signal
import subprocess
import sys
import zipfile

import numpy as np
import pytest
from model_samples import FOLDER

import bayesnb as nb


@pytest.fixture
def model(playtennis):
    return nb.NaiveBayes(random_state=0).fit(*playtennis)


@pytest.fixture
def path(tmp_path, model):
    model.save(tmp_path / "model.bnb")
    return tmp_path / "model.bnb"


def edit(path, member=None, compression=zipfile.ZIP_STORED, **changes):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    if member:
        members[member] = json.dumps(json.loads(members[member]) | changes)
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, content in members.items():
            archive.writestr(name, content)


def test_cut_short_anywhere(path):
    whole = path.read_bytes()
    for length in [*range(4, len(whole), 97), len(whole) - 1]:
        path.write_bytes(whole[:length])
        with pytest.raises(nb.InputError, match=r"model\.bnb: it is cut short or damaged"):
            nb.load(path)


def test_a_changed_byte(path):
    path.write_bytes(path.read_bytes().replace(b"Sunny", b"Funny"))
    with pytest.raises(nb.InputError, match="damaged"):
        nb.load(path)


@pytest.mark.parametrize("content", [b"", b"a,b\n1,2\n", pickle.dumps({"a": 1})])
def test_foreign(path, content):
    path.write_bytes(content)
    with pytest.raises(nb.InputError, match="not a bayesnb model"):
        nb.load(path)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"version": 3, "written_by": "9.0"}, r"format version 3, .* 1 to 2\. Upgrade to bayesnb '9\.0'"),
        ({"version": 0}, "format version 0, .* older than any release"),
        ({"format": "other"}, "not a bayesnb model"),
        ({"estimator": "read_table"}, "'read_table' is not an estimator"),
    ],
)
def test_header(path, changes, message):
    edit(path, "header.json", **changes)
    with pytest.raises(nb.InputError, match=message):
        nb.load(path)


@pytest.mark.parametrize(
    ("node", "message"),
    [
        ({"record": ["this.Zen", {}]}, "no part of a model"),
        ({"family": ["this", {}]}, "not built in"),
        ({"distribution": ["biject_to", {}]}, "not among those allowed"),
        ({"array": [0, "|O", [1], [0]]}, "no part of a model"),
        ({"array": [0, "<f8", [10**12], [0]]}, "damaged"),
        ([{"array": [0, "|u1", [-1], [0]]}] * 2, "damaged"),
        ("text", "damaged"),
    ],
)
def test_only_listed_types_are_built_from_version_1(path, node, message):
    path.write_bytes((FOLDER / "version-1" / "exact.bnb").read_bytes())
    edit(path, "model.json", state={"schema": node, "predictor": None, "label_dtype": None})
    with pytest.raises(nb.InputError, match=message):
        nb.load(path)
    assert "this" not in sys.modules


@pytest.mark.parametrize(
    ("node", "message"),
    [
        ({"$this.Zen": []}, "no part of a model"),
        ({"$family": ["this", {}]}, "not built in"),
        ({"$distribution": ["biject_to", {}]}, "not among those allowed"),
        ({"$array": "header.json"}, "damaged"),
        ([{"$array": "arrays/classes/count.npy"}] * 2, "damaged"),
        ("text", "damaged"),
    ],
)
def test_only_listed_types_are_built(path, node, message):
    edit(path, "model.json", table=node)
    with pytest.raises(nb.InputError, match=message):
        nb.load(path)
    assert "this" not in sys.modules


def test_an_array_of_objects_is_never_unpickled(path):
    with zipfile.ZipFile(path, "a") as archive, archive.open("objects.npy", "w") as member:
        np.save(member, np.array([{}]), allow_pickle=True)
    edit(path, "model.json", table={"$array": "objects.npy"})
    with pytest.raises(nb.InputError, match="no part of a model"):
        nb.load(path)


def test_nothing_is_decompressed(path):
    edit(path, compression=zipfile.ZIP_DEFLATED)
    with pytest.raises(nb.InputError, match="unpacks to more than its size"):
        nb.load(path)


def test_absent_file_and_folder(tmp_path, model):
    with pytest.raises(nb.InputError, match="cannot be opened"):
        nb.load(tmp_path / "absent.bnb")
    with pytest.raises(nb.InputError, match="Cannot write"):
        model.save(tmp_path / "absent" / "model.bnb")


@pytest.mark.parametrize(
    ("failure", "raised"),
    [(OSError(errno.ENOSPC, "No space"), nb.InputError), (KeyboardInterrupt(), KeyboardInterrupt)],
)
def test_a_failed_write_leaves_the_earlier_file(path, penguins, monkeypatch, failure, raised):
    def fail(_):
        raise failure

    before = path.read_bytes()
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(raised):
        nb.NaiveBayes().fit(*penguins).save(path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.slow
def test_a_killed_writer_leaves_the_earlier_file(path):
    before = path.read_bytes()
    script = (
        "import os, sys, zipfile, bayesnb as nb\n"
        f"zipfile.ZipFile.close = lambda _: os.kill(os.getpid(), {signal.SIGKILL})\n"
        "nb.NaiveBayes().fit(*nb.datasets.load_penguins()).save(sys.argv[1])"
    )
    assert subprocess.run([sys.executable, "-c", script, path]).returncode == -signal.SIGKILL
    assert path.read_bytes() == before


def test_saving_again_keeps_permissions_links_and_bytes(path, model):
    before, link = path.read_bytes(), path.with_name("latest.bnb")
    path.chmod(0o600)
    link.symlink_to(path)
    model.save(link)
    assert (link.is_symlink(), path.stat().st_mode & 0o777, path.read_bytes()) == (True, 0o600, before)


def test_what_cannot_be_saved(path, model):
    before, colour = path.read_bytes(), enum.Enum("Colour", "RED GREEN")
    with pytest.raises(nb.InputError, match="no place for a Colour"):
        nb.NaiveBayes().fit([["a"], ["b"]], list(colour)).save(path)
    model.set_params(features=nb.Gaussian(prior={"mean": lambda sd: sd}))
    with pytest.raises(nb.InputError, match=r"an option is the function <lambda>.*NumPyro distribution"):
        model.save(path)
    assert path.read_bytes() == before
