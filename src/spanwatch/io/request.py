"""What a reader is asked for, and the steps that all readers share."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from spanwatch.io import limits
from spanwatch.recording import Recording, find_channel

Blocks = Callable[[], Iterator[np.ndarray]]

CUT_SHORT = "The file is cut short, as by a power failure; what it holds was read."


@dataclass(frozen=True)
class Request:
    """`name` is shown to users. With `as_features`, rows are cases, and need no clock."""

    name: str
    rate: float | None = None
    channels: tuple[str, ...] = ()
    as_features: bool = False

    def picked_from(self, recording: Recording) -> Recording:
        return recording.select(self.channels) if self.channels else recording

    def without(self, parts: Sequence[str]) -> "Request":
        """The request that is left once `parts`, such as a sheet, have been taken from `channels`."""
        return replace(self, channels=tuple(c for c in self.channels if find_channel(c, parts) is None))


def held_if_small(blocks: Blocks, size: int) -> Blocks:
    """Reads `size` bytes of samples now if they are few, so that the file is opened only once."""
    if size > limits.HELD_MAPPABLE:
        return blocks
    return held(list(blocks()))


def held(blocks: list[np.ndarray]) -> Blocks:
    for block in blocks:
        block.flags.writeable = False
    return partial(iter, tuple(blocks))


def block_rows(channels: int) -> int:
    return max(1, limits.BLOCK_VALUES // max(channels, 1))


def floats(values: np.ndarray) -> np.ndarray:
    """float32 stays, in this machine's byte order; all else becomes float64."""
    return values.astype("f4" if values.dtype.kind == "f" and values.itemsize <= 4 else "f8", copy=False)


def distinct(names: Sequence[str]) -> tuple[str, ...]:
    """Blank names become ch1, ch2, ... by their place, and repeated ones are numbered."""
    taken: dict[str, int] = {}
    for place, given in enumerate(names, 1):
        name = stem = given or f"ch{place}"
        while name in taken:
            taken[stem] += 1
            name = f"{stem} {taken[stem]}"
        taken[name] = 1
    return tuple(taken)


def listed(names: Sequence[str], most: int = 12) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")
