"""One spelling for text that Unicode can spell in several ways."""

import unicodedata
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc

from bayesnb.encoding.source import Strings


def normalise(strings: Strings, form: Literal["NFC", "NFKC"]) -> Strings:
    """By Python, once for each distinct string outside ASCII. Before 26, Arrow's kernel never composes accents."""
    may_change = pc.invert(pc.string_is_ascii(strings)).fill_null(False)
    if not may_change.true_count:
        return strings
    encoded = strings.filter(may_change).dictionary_encode()
    distinct = [unicodedata.normalize(form, text) for text in encoded.dictionary.to_numpy(zero_copy_only=False)]
    return pc.replace_with_mask(strings, may_change, pa.array(distinct, strings.type).take(encoded.indices))
