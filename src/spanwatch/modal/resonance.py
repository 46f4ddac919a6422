"""The frequency and damping of a peak in a spectrum.

Windows of seconds blur a lightly damped peak by more than its own width. So what is fitted is the spectrum
that a resonance is expected to have through the window, by Whittle's likelihood.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from spanwatch import dsp

_TERMS = 8
_STEPS = 8
_LARGEST_STEP = np.array([1.0, 1.0, 0.7, 1.5])


@dataclass(frozen=True)
class Resonances:
    """One value for each peak. `evidence` is the log-likelihood that the peak adds to a flat spectrum."""

    frequencies_hz: np.ndarray
    damping: np.ndarray
    evidence: np.ndarray


def fit_resonances(
    power: np.ndarray,
    counts: np.ndarray,
    centres_hz: np.ndarray,
    *,
    start_hz: np.ndarray,
    half_widths_hz: np.ndarray,
    resolution_hz: np.ndarray,
) -> Resonances:
    """Fit one resonance on a flat floor to each row, starting from `start_hz` and `half_widths_hz`.

    The first three are (peaks, bands): mean power, the spectral values behind it (0 to leave a band out)
    and frequency. `resolution_hz` is the width of a band at each peak.
    """
    power = power / np.max(power * (counts > 0), axis=1, keepdims=True) + 1e-12
    offsets = (centres_hz - start_hz[:, None]) / resolution_hz[:, None]
    widths = np.maximum(half_widths_hz / resolution_hz, 0.1)
    # A load that repeats itself draws a comb of lines over a broad peak: do not settle on one of them.
    narrowest = np.maximum(np.minimum(widths / 4, widths - 0.75), 0.02)
    floor = np.min(np.where(counts > 0, power, 1), axis=1)
    # Log of the area, centre, log of the half-width, log of the floor; frequencies are in bands.
    state = np.column_stack([np.log(np.pi * widths + 1), 0 * widths, np.log(widths), np.log(floor / 2)])
    reach = np.max(np.abs(offsets) * (counts > 0), axis=1)
    for _ in range(_STEPS):
        expected, slopes = _expected(state, offsets)
        weighted = slopes * counts[:, None]
        information = weighted @ slopes.transpose(0, 2, 1) + 0.1 * np.eye(4)
        step = np.linalg.solve(information, weighted @ np.minimum(power / expected - 1, 5)[..., None])[..., 0]
        limits = _LARGEST_STEP * np.ones_like(step)
        limits[:, 1] = 0.5 + np.exp(state[:, 2])
        state += np.clip(step, -limits, limits)
        state[:, 1] = np.clip(state[:, 1], -reach, reach)
        state[:, 2] = np.log(np.clip(np.exp(state[:, 2]), narrowest, np.maximum(reach + 1, widths)))
    expected, _ = _expected(state, offsets)
    flat = np.sum(counts * power, axis=1, keepdims=True) / counts.sum(axis=1, keepdims=True)
    evidence = np.sum(counts * (np.log(flat / expected) + power / flat - power / expected), axis=1)
    frequencies = np.maximum(start_hz + state[:, 1] * resolution_hz, resolution_hz / 2)
    return Resonances(frequencies, np.exp(state[:, 2]) * resolution_hz / frequencies, evidence)


def _expected(state: np.ndarray, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The expected spectrum, and (peaks, 4, bands) of the slopes of its logarithm."""
    area, width, floor = np.exp(state[:, [0, 2, 3]]).T[..., None]
    decay = 2 * np.pi * (width + 1j * (offsets - state[:, 1:2]))
    value, slope = _through_window(decay)
    peak = 2 * area * np.maximum(value.real, 0)
    expected = peak + floor
    slope *= 4 * np.pi * area
    slopes = np.stack([peak, slope.imag, slope.real * width, floor + 0 * peak], axis=1)
    return expected, slopes / expected[:, None]


def _through_window(decay: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The integral of exp(-decay lag) times the window's autocorrelation, and its slope in `decay`."""
    angles, weights = _window_cosines()
    inverse = 1 / (decay[..., None] ** 2 + angles**2)
    both = np.column_stack([weights, weights * angles * (-1) ** np.arange(_TERMS)])
    (near, far), (near_2, far_2) = np.moveaxis(inverse @ both, -1, 0), np.moveaxis(inverse**2 @ both, -1, 0)
    end = np.exp(-decay)
    return decay * near + end * far, near - end * far - 2 * decay * (decay * near_2 + end * far_2)


@cache
def _window_cosines() -> tuple[np.ndarray, np.ndarray]:
    """The window's autocorrelation, over lags from 0 to 1 window, as a sum of cosines."""
    window = dsp.taper(128).astype(float)
    angles = np.pi * (np.arange(_TERMS) + 0.5)
    cosines = np.cos(np.arange(128)[:, None] / 128 * angles)
    return angles, np.linalg.lstsq(cosines, np.correlate(window, window, "full")[127:])[0]
