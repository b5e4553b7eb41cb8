"""The container: an uncompressed zip archive of a header, one JSON document and the arrays."""

import json
import os
import zipfile
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from bayesnb.errors import InputError
from bayesnb.storage.atomic import replacing
from bayesnb.storage.tree import Decoder, Encoder

FORMAT_VERSION = 1
_FORMAT, _HEADER, _MODEL = "bayesnb model", "header.json", "model.json"
_FOREIGN = "it is not a bayesnb model. Make one with `bayesnb fit` or `save`."
_DAMAGED = "it is cut short or damaged. Copy it again, or fit and save anew."
# What a parser or a constructor raises when it is given something else than was written.
_DAMAGE = (
    *(zipfile.BadZipFile, EOFError, OSError, RuntimeError),
    *(ArithmeticError, AttributeError, LookupError, TypeError, ValueError),
)


class Saved(NamedTuple):
    estimator: str  # the name of its class
    settings: Mapping[str, Any]
    state: Mapping[str, Any]


def write(path: str | os.PathLike[str], saved: Saved) -> None:
    encoder = Encoder()
    try:
        model = {"settings": encoder.named(saved.settings), "state": encoder.named(saved.state)}
    except InputError as error:
        raise InputError(f"Cannot save the model: {error}") from None
    header = {
        "format": _FORMAT,
        "version": FORMAT_VERSION,
        "written_by": version("bayesnb"),
        "estimator": saved.estimator,
    }
    members: dict[str, Any] = {_HEADER: json.dumps(header), _MODEL: json.dumps(model, allow_nan=False)}
    members |= {f"arrays/{number}": array.view("u1").data for number, array in enumerate(encoder.arrays)}
    with replacing(path) as stream, zipfile.ZipFile(stream, "w") as archive:
        for name, content in members.items():
            # A bare ZipInfo has a fixed date, so the same model always gives the same bytes.
            archive.writestr(zipfile.ZipInfo(name), content)


def read(path: str | os.PathLike[str]) -> Saved:
    try:
        stream = Path(path).expanduser().open("rb")
    except OSError as error:
        raise InputError(f"Cannot load {path}: it cannot be opened ({error.strerror}). Check the path.") from error
    with stream:
        try:
            return _unpack(stream)
        except InputError as error:
            raise InputError(f"Cannot load {path}: {error}") from None
        except _DAMAGE as error:
            raise InputError(f"Cannot load {path}: {_DAMAGED}") from error


def _unpack(stream: BinaryIO) -> Saved:
    if stream.read(4) != b"PK\x03\x04":
        raise InputError(_FOREIGN)
    with zipfile.ZipFile(stream) as archive:
        if _HEADER not in archive.namelist():
            raise InputError(_FOREIGN)
        unread = {member.filename: member for member in archive.infolist()}
        is_compressed = any(member.compress_type != zipfile.ZIP_STORED for member in unread.values())
        if is_compressed or sum(member.file_size for member in unread.values()) > stream.seek(0, os.SEEK_END):
            raise InputError("it unpacks to more than its size, as no model file does. Use it as `save` wrote it.")

        def take(name: str) -> bytes:
            """Each member is read at most once, so the arrays never take more memory than the file's size."""
            return archive.read(unread.pop(name))

        header = json.loads(take(_HEADER))
        _check_header(header)
        model = json.loads(take(_MODEL))
        decoder = Decoder(lambda number: bytearray(take(f"arrays/{number}")))
        return Saved(str(header["estimator"]), decoder.named(model["settings"]), decoder.named(model["state"]))


def _check_header(header: Any) -> None:
    if not isinstance(header, dict) or header.get("format") != _FORMAT:
        raise InputError(_FOREIGN)
    if header["version"] > FORMAT_VERSION:
        raise InputError(
            f"it has format version {header['version']}, and this bayesnb reads up to {FORMAT_VERSION}. "
            f"Upgrade to bayesnb {header.get('written_by')!r:.20} or later."
        )
