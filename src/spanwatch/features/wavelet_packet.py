"""Wavelet packet energy ratios."""

from functools import cache
from numbers import Integral

import numpy as np
import pywt
from numpy.typing import ArrayLike

from spanwatch.errors import InputError, SettingError

MAX_LEVEL = 12


def wavelet_packet_energy(hits: ArrayLike, wavelet: str = "db6", level: int = 5) -> np.ndarray:
    """Each band's share of a hit's energy: (..., samples) -> (..., 2 ** level), from low to high frequency.

    Equations 1 to 4 of "Sound Damage Detection of Bridge Expansion Joints Using a Support Vector Data
    Description". It equals PyWavelets' `WaveletPacket` with `mode="periodization"` and `order="freq"`, to
    about 1e-6, as it filters in single precision. Silence gives zeros, and a hit that holds NaN gives NaN.
    """
    from spanwatch.features.wavelet_packet_kernel import STRIDE, packet_energies

    check_wavelet(wavelet, level)
    values = np.asarray(hits)
    if values.ndim == 0 or values.shape[-1] == 0 or values.dtype.kind not in "fiub":
        raise InputError(
            f"hits is a {values.dtype} array of shape {values.shape}; give real numbers as (..., samples)."
        )
    dtype = np.float32 if values.dtype == np.float32 else np.float64
    rows = np.ascontiguousarray(values, dtype).reshape(-1, values.shape[-1]).view()
    rows.flags.writeable = False  # One compiled form then serves both kinds of array.
    taps, lead = _polyphase(wavelet, STRIDE)
    bands = np.arange(2**level)
    energies = np.empty((len(rows), len(bands)))
    packet_energies(rows, taps, lead, int(level), energies)
    # Each high-pass step mirrors the spectrum, so frequency order is the Gray code of the natural order.
    return energies[:, bands ^ (bands >> 1)].reshape(*values.shape[:-1], len(bands))


def check_wavelet(wavelet: str, level: int) -> None:
    """Raises `SettingError` unless both can be used."""
    if wavelet not in _wavelets():
        raise SettingError(
            f"wavelet is {wavelet!r}; use a discrete wavelet of PyWavelets, such as db6, sym8, coif3 or haar."
        )
    if not isinstance(level, Integral) or not 1 <= level <= MAX_LEVEL:
        raise SettingError(f"level is {level!r}; use a whole number from 1 to {MAX_LEVEL}.")


@cache
def _wavelets() -> tuple[str, ...]:
    return tuple(pywt.wavelist(kind="discrete"))


@cache
def _polyphase(wavelet: str, stride: int) -> tuple[np.ndarray, int]:
    """The filters as (passes, low or high, even or odd, stride), and how many samples they look back."""
    filters = np.array(pywt.Wavelet(wavelet).filter_bank[:2], np.float32)[:, ::-1]
    length = filters.shape[1]
    padded = np.pad(filters, ((0, 0), (0, -length % (2 * stride))))
    return padded.reshape(2, -1, stride, 2).transpose(1, 0, 3, 2).copy(), length // 2 - 1
