"""From a path to its bytes, and from bytes to text."""

import bz2
import gzip
import io
import lzma
import math
import re
import sys
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
from charset_normalizer import from_bytes

from bayesnb.data.files.limits import check_size
from bayesnb.errors import InputError, warn

STANDARD_INPUT = "-"
ZIP_SIGNATURE = b"PK\x03\x04"

# By signature, since standard input has no file name to go by.
_DECOMPRESSORS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d1AY&SY": bz2.open,
    rb"\xfd7zXZ": lzma.open,
    rb"\x28\xb5\x2f\xfd": lambda packed: pa.CompressedInputStream(packed, "zstd"),
}
_BLOCK, _KEPT_UNMEASURED = 2**24, 2**28
_DAMAGE = (OSError, EOFError, RuntimeError, ValueError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)
_WORKBOOK_MEMBERS = {"[Content_Types].xml", "content.xml"}
# The first that fits is taken, since a statistical guess could spell one label two ways in two files.
_USUAL_ENCODINGS = ["utf_8", "utf_32", "utf_16", "cp1252", "latin_1"]
_NAME_THE_ENCODING = "If it has another encoding, name it with encoding= (--encoding)."


def read_bytes(path: str | Path) -> bytes:
    """The content of a file or of standard input, decompressed."""
    try:
        if path == STANDARD_INPUT:
            content = _read_within_limit(sys.stdin.buffer)
        else:
            file = Path(path).expanduser()
            check_size(size := file.stat().st_size)
            with file.open("rb") as stream:
                content = stream.read() if size else _read_within_limit(stream)  # a pipe has no size
    except OSError as error:
        raise InputError(f"it cannot be opened ({error.strerror}). Check the path.") from error
    try:
        return _decompress(content)
    except InputError:
        raise
    except _DAMAGE as error:
        raise InputError(f"it cannot be unpacked ({error}). Download or save it again.") from error


def to_utf8(content: bytes, encoding: str | None) -> bytes:
    """Text in the one encoding that Arrow parses, without a byte-order mark."""
    if encoding:
        try:
            return content.decode(encoding).removeprefix("\ufeff").encode()
        except (LookupError, UnicodeError) as error:
            raise InputError(f"it is not text in the encoding {encoding!r}. {_NAME_THE_ENCODING}") from error
    if b"\0" in content[:2]:
        raise InputError(f"it is not Excel, Parquet or text in a usual encoding. {_NAME_THE_ENCODING}")
    if content.isascii():  # UTF-8 already, which spares a large file two copies
        return content
    readings = from_bytes(content, cp_isolation=_USUAL_ENCODINGS, threshold=math.inf, preemptive_behaviour=False)
    reading = min(readings, key=lambda reading: _USUAL_ENCODINGS.index(reading.encoding))
    if not reading.encoding.startswith("utf"):
        warn(f"The file is not Unicode, so it was read as Western European. {_NAME_THE_ENCODING}")
    return str(reading).encode()


def _decompress(content: bytes) -> bytes:
    if content.startswith(ZIP_SIGNATURE):
        return _unzip(content)
    for signature, decompressor in _DECOMPRESSORS.items():
        if re.match(signature, content):
            return _unpack(content, decompressor)
    return content


def _unpack(content: bytes, decompressor: Callable[[IO[bytes]], Any]) -> bytes:
    """Large content is measured before it is kept, so that too much of it never fills the memory."""
    kept, size = io.BytesIO(), 0
    with decompressor(io.BytesIO(content)) as stream:
        while block := stream.read(_BLOCK):
            check_size(size := size + len(block))
            if size <= _KEPT_UNMEASURED:
                kept.write(block)
    return kept.getvalue() if size <= _KEPT_UNMEASURED else decompressor(io.BytesIO(content)).read()


def _unzip(content: bytes) -> bytes:
    """The one file in an archive. A workbook is an archive too, and is returned whole."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        check_size(sum(member.file_size for member in archive.infolist()))
        if _WORKBOOK_MEMBERS.intersection(archive.namelist()):
            return content
        names = [name for name in archive.namelist() if not re.search(r"^__MACOSX/|\.DS_Store$|/$", name)]
        if len(names) != 1:
            raise InputError(f"the archive holds {len(names)} files. Unpack it and name the one to read.")
        return archive.read(names[0])


def _read_within_limit(stream: IO[bytes]) -> bytes:
    content = io.BytesIO()
    while block := stream.read(_BLOCK):
        content.write(block)
        check_size(content.tell())
    return content.getvalue()
