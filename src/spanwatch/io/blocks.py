"""The blocks in which readers hand over samples."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from spanwatch.io import limits

Blocks = Callable[[], Iterator[np.ndarray]]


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
