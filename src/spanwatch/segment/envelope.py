"""The loudness of a recording over time, in which impacts stand out from whatever noise there is."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import reduce
from operator import iadd

import numpy as np

FRAME_S = 0.005
_CHUNK_FRAMES = 256  # small enough to stay in the processor's cache
# Each band is the change between sums over a part of a frame: 80, 20 and 4 parts hear about 6, 1.5 and 0.3 kHz.
_PARTS = (80, 20, 4)
_DYNAMIC_RANGE = 1e-6
_WEAK_CHANNEL = 0.1


@dataclass(frozen=True)
class Envelope:
    """`power` has one value for each `frame` samples of `channel`: about 1 in a pause, NaN where unrecorded."""

    power: np.ndarray
    frame: int
    channel: int


def envelope(blocks: Iterable[np.ndarray], rate_hz: float) -> Envelope:
    """Sums three bands, each over its own noise floor, so neither rumble nor hiss hides a hit.

    It follows one channel, because a mix of spaced or inverted microphones cancels some frequencies: the
    first in which sounds stand out within 10 dB of the best.
    """
    sums, frame = [], 1
    for count in (*_PARTS, 1):
        sums.append(max(1, round(FRAME_S * rate_hz / count / frame)))
        frame *= sums[-1]
    parts = [_band_energies(chunk, sums[:-1], frame) for chunk in _whole_frames(blocks, frame)]
    if not parts:
        return Envelope(np.zeros(0, np.float32), frame, 0)
    channels = [_over_floor([part[channel] for part in parts]) for channel in range(len(parts[0]))]
    contrast = np.array([np.nansum(power, dtype=float) for power in channels])
    channel = int(np.argmax(contrast >= _WEAK_CHANNEL * contrast.max()))
    return Envelope(channels[channel], frame, channel)


def _whole_frames(blocks: Iterable[np.ndarray], frame: int) -> Iterator[np.ndarray]:
    """Chunks of whole frames, which do not depend on where the blocks end."""
    size, rest = frame * _CHUNK_FRAMES, None
    for block in blocks:
        if rest is not None and len(rest):
            needed = size - len(rest)
            rest, block = np.concatenate([rest, block[:needed]]), block[needed:]
            if len(rest) < size:
                continue
            yield rest
        whole = len(block) // size * size
        yield from (block[start : start + size] for start in range(0, whole, size))
        rest = block[whole:]
    if rest is not None and len(rest) >= frame:
        yield rest[: len(rest) // frame * frame]


def _band_energies(chunk: np.ndarray, sums: list[int], frame: int) -> np.ndarray:
    """(samples, channels) -> (channels, 3, frames)."""
    sound = np.ascontiguousarray(chunk.T, np.float32)
    channels, frames = len(sound), len(chunk) // frame
    energies = np.empty((channels, 3, frames), np.float32)
    with np.errstate(invalid="ignore", over="ignore"):
        for band, summed in enumerate(sums):
            if summed > 1:
                parts = (sound[:, offset::summed] for offset in range(2, summed))
                sound = reduce(iadd, parts, sound[:, ::summed] + sound[:, 1::summed])
            change = np.empty_like(sound)
            change[:, 0] = 0
            np.subtract(sound[:, 1:], sound[:, :-1], out=change[:, 1:])
            change = change.reshape(channels, frames, -1)
            energies[:, band] = np.vecdot(change, change)
    energies[np.isinf(energies)] = np.nan
    return energies


def _over_floor(parts: list[np.ndarray]) -> np.ndarray:
    """Consecutive (3, frames) -> (frames,)."""
    power = np.zeros(sum(part.shape[1] for part in parts), np.float32)
    for band in range(3):
        energy = np.concatenate([part[band] for part in parts])
        # Four frames together, as one frame of the lowest band is too few samples to give a steady level.
        steady = energy[: len(energy) // 4 * 4].reshape(-1, 4) @ np.full(4, 0.25, np.float32)
        steady = np.sort(steady[steady > 0])
        if len(steady):
            power += energy / (3 * max(steady[len(steady) // 5], _DYNAMIC_RANGE * steady[-1]))
    return power
