"""Random signals with a given spectrum."""

import math
from collections.abc import Sequence

import numpy as np

Seed = int | Sequence[int]


def coloured_noise(
    amplitudes: np.ndarray, rng: np.random.Generator, *, dtype: type = np.float32
) -> np.ndarray:
    """(bins,) of relative amplitudes -> a loop of 2 (bins - 1) Gaussian samples of unit variance."""
    scaled = amplitudes * math.sqrt((len(amplitudes) - 1) / np.mean(amplitudes**2))
    white = rng.standard_normal(2 * len(amplitudes), dtype=dtype).view(np.result_type(dtype, np.complex64))
    return np.fft.irfft(white * scaled.astype(dtype))
