"""Bytes to text."""

from pathlib import Path

from charset_normalizer import from_bytes

from spanwatch.io import limits
from spanwatch.io.failures import require_file

# In order of preference. A logger's file has too few letters to tell more code pages apart.
_ENCODINGS = ["utf_32", "utf_16", "ascii", "utf_8", "cp1252", "latin_1"]


def encoding_of(content: bytes) -> str:
    """The encoding of `content`, which must not end within a character."""
    matches = from_bytes(content, cp_isolation=_ENCODINGS, threshold=100)
    return min((match.encoding for match in matches), key=_ENCODINGS.index).replace("ascii", "utf_8")


def read_text(path: Path) -> str:
    """All of a file that people type."""
    limits.require_unpacked(path, require_file(path), limits.LARGEST_TYPED)
    content = path.read_bytes()
    text = content.decode(encoding_of(content)).removeprefix("\ufeff")
    return text.replace("\r\n", "\n").replace("\r", "\n")
