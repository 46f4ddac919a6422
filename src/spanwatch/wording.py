"""Numbers and lists as messages and reports write them."""

from collections.abc import Sequence


def counted(count: int, noun: str) -> str:
    """As in 1 hit, or 2,000 hits."""
    return f"{count:,} {noun}{'s' * (count != 1)}"


def listed(names: Sequence[str], *, most: int = 12) -> str:
    """The first few names, and how many more there are."""
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")
