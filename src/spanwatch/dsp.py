"""Spectra and resampling."""

from functools import cache

import numpy as np


@cache
def taper(length: int) -> np.ndarray:
    """A Tukey window that tapers a quarter of its length, scaled to unit energy."""
    edge = np.minimum(np.arange(length) + 0.5, length - 0.5 - np.arange(length)) / (length / 8)
    window = np.sin(np.pi / 2 * np.minimum(edge, 1)) ** 2
    return (window / np.linalg.norm(window)).astype(np.float32)


def tapered_spectra(windows: np.ndarray) -> np.ndarray:
    """(..., samples) -> (..., samples // 2 + 1) complex spectra, with each window's mean removed."""
    centred = windows - windows.mean(axis=-1, keepdims=True)
    return np.fft.rfft(centred * taper(windows.shape[-1]))
