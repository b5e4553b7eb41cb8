"""The container: an uncompressed zip archive of a header, one JSON document and the arrays."""

import io
import json
import os
import zipfile
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from bayesnb.errors import InputError
from bayesnb.fitted import Fitted
from bayesnb.storage import document, version_1
from bayesnb.storage.atomic import replacing
from bayesnb.storage.values import PLAIN_DTYPE, Section, Writer, decode

FORMAT_VERSION = 2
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
    fitted: Fitted[Any]


def write(path: str | os.PathLike[str], saved: Saved) -> None:
    writer = Writer()
    try:
        model = writer.encode(Section(settings=Section(saved.settings), **document.describe(saved.fitted)), "arrays")
    except InputError as error:
        raise InputError(f"Cannot save the model: {error}") from None
    header = {
        "format": _FORMAT,
        "version": FORMAT_VERSION,
        "written_by": version("bayesnb"),
        "estimator": saved.estimator,
    }
    with replacing(path) as stream, zipfile.ZipFile(stream, "w") as archive:
        # A bare ZipInfo has a fixed date, so the same model always gives the same bytes.
        archive.writestr(zipfile.ZipInfo(_HEADER), json.dumps(header))
        archive.writestr(zipfile.ZipInfo(_MODEL), json.dumps(model, allow_nan=False))
        for name, array in writer.arrays.items():
            with archive.open(zipfile.ZipInfo(name), "w", force_zip64=array.nbytes > 2**30) as member:
                np.lib.format.write_array(member, array, version=(1, 0), allow_pickle=False)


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
        content = (
            version_1.migrate(model, take) if header["version"] == 1 else decode(model, lambda name: _array(take(name)))
        )
        return Saved(str(header["estimator"]), content["settings"], document.restore(content))


def _array(content: bytes) -> np.ndarray:
    """Unlike NumPy's own reader, this allocates nothing on a header's word."""
    stream = io.BytesIO(content)
    np.lib.format.read_magic(stream)
    shape, is_column_major, dtype = np.lib.format.read_array_header_1_0(stream)
    if not PLAIN_DTYPE.fullmatch(dtype.str):
        raise InputError(
            f"it holds an array of {dtype!r:.40}, which is no part of a model. Use a file that `save` wrote."
        )
    return np.frombuffer(bytearray(stream.read()), dtype).reshape(shape, order="F" if is_column_major else "C")


def _check_header(header: Any) -> None:
    if not isinstance(header, dict) or header.get("format") != _FORMAT:
        raise InputError(_FOREIGN)
    found = f"it has format version {header['version']!r:.20}, and this bayesnb reads 1 to {FORMAT_VERSION}."
    if header["version"] > FORMAT_VERSION:
        raise InputError(f"{found} Upgrade to bayesnb {header.get('written_by')!r:.20} or later.")
    if header["version"] < 1:
        raise InputError(f"{found} It is older than any release, so fit and save the model anew.")
