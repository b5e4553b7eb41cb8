"""From a path to its bytes, and from bytes to text."""

import bz2
import gzip
import io
import lzma
import re
import sys
import zipfile
import zlib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import SpooledTemporaryFile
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
    rb"\x28\xb5\x2f\xfd": partial(pa.CompressedInputStream, compression="zstd"),
}
_BLOCK, _HELD_IN_MEMORY = 2**24, 2**28
_DAMAGE = (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, pa.ArrowException)
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "latin_1"]
_NAME_THE_ENCODING = "If it has another encoding, name it with encoding= (--encoding)."


def read_bytes(path: str | Path) -> bytes:
    """The content of a file or of standard input, decompressed."""
    try:
        if path == STANDARD_INPUT:
            content = _read_within_limit(sys.stdin.buffer)
        else:
            check_size(size := (file := Path(path).expanduser()).stat().st_size)
            with file.open("rb") as stream:
                content = stream.read() if size else _read_within_limit(stream)  # a pipe has no size
    except OSError as error:
        raise InputError(f"it cannot be opened ({error.strerror}). Check the path.") from error
    try:
        for signature, decompressor in _DECOMPRESSORS.items():
            if re.match(signature, content):
                return _read_within_limit(decompressor(io.BytesIO(content)))
        return _unzip(content) if content.startswith(ZIP_SIGNATURE) else content
    except _DAMAGE as error:
        raise InputError(f"it cannot be unpacked ({error}). Download or save it again.") from error


def to_utf8(content: bytes, encoding: str | None) -> bytes:
    """Text in the one encoding that Arrow parses, without a byte-order mark."""
    if encoding:
        try:
            return content.decode(encoding).removeprefix("\ufeff").encode()
        except (LookupError, UnicodeError) as error:
            raise InputError(f"it is not text in the encoding {encoding!r}. {_NAME_THE_ENCODING}") from error
    # With so short a sample, what counts is whether an encoding is valid. Statistics take UTF-8's `£5` for `Â£5`.
    text = from_bytes(content, steps=1, chunk_size=1, cp_isolation=_ENCODINGS, preemptive_behaviour=False).best()
    if text is None or "\0" in str(text)[:2]:
        raise InputError(f"it is not Excel, Parquet or text in a usual encoding. {_NAME_THE_ENCODING}")
    if not text.encoding.startswith("utf"):
        warn(f"The file is not Unicode, so it was read as Western European. {_NAME_THE_ENCODING}")
    return str(text).encode()


def _unzip(content: bytes) -> bytes:
    """The one file in an archive. A workbook is an archive too, and is returned whole."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        check_size(sum(member.file_size for member in archive.infolist()))
        names = [name for name in archive.namelist() if not re.search(r"^__MACOSX/|\.DS_Store$|/$", name)]
        if "[Content_Types].xml" in names or "content.xml" in names:
            return content
        if len(names) != 1:
            raise InputError(f"the archive holds {len(names)} files. Unpack it and name the one to read.")
        return archive.read(names[0])


def _read_within_limit(stream: IO[bytes]) -> bytes:
    """Large content waits on disk until its size is known, so that too much of it never fills the memory."""
    with SpooledTemporaryFile(_HELD_IN_MEMORY) as content:
        while content.write(stream.read(_BLOCK)):
            check_size(content.tell())
        content.seek(0)
        return content.read()
