"""What a hit sounds like: its band levels and its dullness, with the noise in each."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

ATTACK_S, RING_S = 0.006, 0.030  # from the start of a cut: the blow itself, then the ringing after it
_RISE_S = 0.002
_FADE_S = 0.01
_THUD_HZ = 1000.0  # dullness ignores what lies below, where wind and a hand on the phone dominate
_KNEE = 11.0  # bands are evenly spaced below 1/11 of the top frequency and widen above, as the mel scale does
_LEAST_SHARE = 1e-12

_CLIPPING_S = 0.05
_SINE_PLATEAU = 2.5  # a sine spends 2.3 times as long on the plateau as on the shoulder
# Distortion for each clipped sample, over the limit's square: a line through the values for Gaussian sound.
_DISTORTION, _DISTORTION_SLOPE = 0.04, 0.3


@dataclass(frozen=True)
class HitSpectra:
    """`levels_db` and `noise_db` are (hits, bands), both relative to the mean of each hit's levels.

    `dullness_db` is the energy of the blow over that of the ringing after it. `clipped` is the share of
    the first 50 ms that the recorder cut off. `whole` flags the hits that were not cut off while ringing.
    """

    levels_db: np.ndarray
    noise_db: np.ndarray
    dullness_db: np.ndarray
    clipped: np.ndarray
    whole: np.ndarray


def band_centres(band_hz: tuple[float, float], count: int) -> np.ndarray:
    """The centre of each of `count` overlapping bands, in hertz."""
    return _corners(band_hz, count)[1:-1]


def hit_spectra(
    hits: np.ndarray,
    background: np.ndarray,
    heard: np.ndarray,
    *,
    rate_hz: float,
    band_hz: tuple[float, float],
    bands: int,
) -> HitSpectra:
    """`hits` and the `background` before each are (hits, samples); `heard` counts the unpadded samples."""
    length, rise = hits.shape[1], round(_RISE_S * rate_hz)
    sounds = np.stack([hits, background]).astype(np.float32, copy=False)
    clipped, distortion = _clipping(sounds[0, :, : round(_CLIPPING_S * rate_hz)])
    dullness = _dullness(sounds, rate_hz, band_hz[1])
    sounds *= _window(length, rise, length // 2)
    for row in np.flatnonzero(heard < length):  # a sudden end would leak into every band
        sounds[:, row, : heard[row]] *= _window(heard[row], 0, min(heard[row], round(_FADE_S * rate_hz)))
        sounds[1, row, heard[row] :] = 0
    bank = _bank(length, rate_hz, band_hz, bands)
    power, noise = _power(sounds, len(bank)) @ bank
    # Distortion spreads about evenly up to twice the top frequency.
    noise += distortion[:, None] / length * max(1.0, rate_hz / (4 * band_hz[1]))
    least = _LEAST_SHARE * power.max(axis=1, keepdims=True) + np.finfo(np.float32).tiny
    levels = 10 * np.log10(power + least)
    gain = levels.mean(axis=1, keepdims=True)
    return HitSpectra(
        levels - gain, 10 * np.log10(noise + least) - gain, dullness, clipped, _is_whole(hits, heard)
    )


def _is_whole(hits: np.ndarray, heard: np.ndarray) -> np.ndarray:
    """Whether most of the window was recorded, or else the hit had died away by its end."""
    whole = heard >= 0.6 * hits.shape[1]
    for row in np.flatnonzero(~whole):
        energy = np.diff(hits[row, : heard[row]]) ** 2
        whole[row] = energy[3 * len(energy) // 4 :].sum() < 0.003 * energy.sum()
    return whole


def _power(sounds: np.ndarray, bins: int | None = None) -> np.ndarray:
    spectra = np.fft.rfft(sounds, norm="ortho")[..., :bins]
    return spectra.real**2 + spectra.imag**2


def _dullness(sounds: np.ndarray, rate_hz: float, top_hz: float) -> np.ndarray:
    """(2, hits, samples) of hits and their backgrounds -> (hits,) in dB."""
    if sounds.shape[-1] < 2 * ATTACK_S * rate_hz:  # nothing of the ringing was kept
        return np.zeros(sounds.shape[1], np.float32)
    energies = []
    for start_s, end_s in ((0, ATTACK_S), (ATTACK_S, RING_S)):
        part = sounds[..., round(start_s * rate_hz) : round(end_s * rate_hz)]
        length = part.shape[-1]
        hertz = np.fft.rfftfreq(length, 1 / rate_hz)
        steep = (hertz / min(_THUD_HZ, top_hz / 4)) ** 4
        weights = (steep / (1 + steep) * (hertz <= top_hz)).astype(np.float32)
        hit, noise = _power(part * _window(length, length // 6, length // 6)) @ weights
        energies.append(np.maximum(hit - noise, noise) + np.finfo(np.float32).tiny)
    return np.clip(10 * (np.log10(energies[0]) - np.log10(energies[1])), -40, 40)


def _clipping(attacks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The share of each row that was clipped, and the energy of the distortion that this adds.

    Clipped samples crowd on a plateau, which shows at any gain and survives resampling and lossy codecs.
    """
    size, count = np.sort(np.abs(attacks)), np.zeros(len(attacks))
    # A sharp plateau at the very top, or a broad one under a codec's overshoots.
    for rank, width in ((2, 0.02), (attacks.shape[1] // 200 + 2, 0.15)):
        limit = size[:, -rank]
        plateau, both = ((size > (1 - k * width) * limit[:, None]).sum(axis=1) for k in (1, 2))
        count = np.maximum(count, plateau - rank - _SINE_PLATEAU * (both - plateau))
    share = count / attacks.shape[1]
    return share, (_DISTORTION + _DISTORTION_SLOPE * share) * count * limit**2


@lru_cache(maxsize=16)
def _window(length: int, rise: int, fall: int) -> np.ndarray:
    steps = np.arange(length) + 0.5
    edge = np.minimum(steps / max(rise, 0.5), steps[::-1] / max(fall, 0.5))
    return (np.sin(np.pi / 2 * np.minimum(edge, 1)) ** 2).astype(np.float32)


def _corners(band_hz: tuple[float, float], count: int) -> np.ndarray:
    knee = band_hz[1] / _KNEE
    return np.geomspace(band_hz[0] + knee, band_hz[1] + knee, count + 2) - knee


@lru_cache(maxsize=16)
def _bank(length: int, rate_hz: float, band_hz: tuple[float, float], count: int) -> np.ndarray:
    """(bins, bands) of triangles that each sum to 1, and that are never narrower than the bins."""
    corners, step_hz = _corners(band_hz, count), rate_hz / length
    hertz = np.arange(min(int(band_hz[1] / step_hz) + 2, length // 2 + 1)) * step_hz
    widths = np.maximum((corners[2:] - corners[:-2]) / 2, step_hz)
    weights = np.maximum(1 - np.abs(hertz[:, None] - corners[1:-1]) / widths, 0)
    return (weights / weights.sum(axis=0)).astype(np.float32)
