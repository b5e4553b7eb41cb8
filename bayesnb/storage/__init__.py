"""The model file. `docs/model-file.md` describes its format."""

from bayesnb.storage.archive import FORMAT_VERSION, Saved, read, write

__all__ = ["FORMAT_VERSION", "Saved", "read", "write"]
