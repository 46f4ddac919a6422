"""The loops before and after the transform, which work while a window is still in the cache."""

import numpy as np

from spanwatch.compiled import kernel, unsigned

# Single-precision sums run over this many lines, and are then added in double precision.
_RUN = 1024


@kernel
def level(windows: np.ndarray, out: np.ndarray) -> None:
    """Takes each first sample off before rounding into `out`, so that a large offset costs no precision."""
    for window in range(len(windows)):
        for channel in range(windows.shape[1]):
            values, into = windows[window, channel], out[window, channel]
            first = values[0]
            for index in range(unsigned(len(values))):
                into[index] = values[index] - first


@kernel
def correlate(spectra: np.ndarray, first: int, count: int, power: bool, out: np.ndarray) -> None:
    """Fills (windows, pairs) from `count` lines of (windows, channels, real and imaginary parts in turn)."""
    channels = spectra.shape[1]
    centred = np.empty((channels, count), np.float32)
    norms = np.empty(channels)
    for window in range(len(spectra)):
        for channel in range(channels):
            _centred_sizes(spectra[window, channel, 2 * first : 2 * (first + count)], power, centred[channel])
            norm = np.sqrt(_dot(centred[channel], centred[channel]))
            norms[channel] = norm if norm != 0 else 1
        pair = 0
        for left in range(channels):
            for right in range(left + 1, channels):
                out[window, pair] = _dot(centred[left], centred[right]) / (norms[left] * norms[right])
                pair += 1


@kernel
def _centred_sizes(parts: np.ndarray, power: bool, out: np.ndarray) -> None:
    """Amplitudes or powers less their mean, at a scale where their squares cannot overflow."""
    size = np.float32(0)
    for index in range(unsigned(len(parts))):
        size += abs(parts[index])
    scale = np.float32(len(parts) / size if size != 0 else 0)
    total = np.float32(0)
    for line in range(unsigned(len(out))):
        real, imaginary = scale * parts[unsigned(2) * line], scale * parts[unsigned(2) * line + unsigned(1)]
        square = real * real + imaginary * imaginary
        out[line] = square if power else np.sqrt(square)
        total += out[line]
    mean = np.float32(total / len(out))
    for line in range(unsigned(len(out))):
        out[line] -= mean


@kernel
def _dot(left: np.ndarray, right: np.ndarray) -> float:
    total = 0.0
    for start in range(0, len(left), _RUN):
        run = np.float32(0)
        for index in range(unsigned(start), unsigned(min(start + _RUN, len(left)))):
            run += left[index] * right[index]
        total += float(run)
    return total
