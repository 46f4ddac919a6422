"""Bytes to text."""

from pathlib import Path

from charset_normalizer import from_bytes

from spanwatch.io import limits
from spanwatch.io.failures import require_file

# A logger's file has too few letters to tell more code pages apart, or to be judged by its language.
_ENCODINGS = ["utf_32", "utf_16", "utf_8", "cp1252", "latin_1"]


def encoding_of(content: bytes) -> str:
    """The encoding of `content`, which must not end within a character."""
    return from_bytes(content, steps=1, chunk_size=1, threshold=100, cp_isolation=_ENCODINGS)[0].encoding


def whole_lines(head: bytes, *, is_all: bool) -> bytes:
    """The start of a file, cut so that it does not end within a character or in a memory card's padding."""
    if b"\0" in head[:99]:  # characters of a fixed width
        return head
    return head.rstrip(b"\xff") if is_all else head[: max(head.rfind(b"\n"), head.rfind(b"\r")) + 1]


def decoded(content: bytes) -> str:
    """With no byte order mark, and with plain line ends."""
    text = content.decode(encoding_of(content)).removeprefix("\ufeff")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_text(path: Path) -> str:
    """All of a file that people type."""
    limits.require_unpacked(path, require_file(path), limits.LARGEST_TYPED)
    return decoded(path.read_bytes())
