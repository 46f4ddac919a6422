"""Chooses the band of frequencies in which hits are worth hearing."""

from collections.abc import Sequence

import numpy as np

from spanwatch.features.hit_spectrum import HitSpectra, band_centres

USUAL_BAND_HZ, _DEEP_BAND_HZ, _HIGHEST_HZ = (100.0, 8000.0), (25.0, 2000.0), 16000.0
_RINGING_DB, _FILTERED_DB = 15.0, 70.0  # below the loudest band
_CLEAR_DB = 10.0  # above the noise
_USABLE_SHARE_OF_RATE = 0.45  # anti-alias filters and resamplers begin to cut above this


def widest_band(rate_hz: float) -> tuple[float, float]:
    """All that can be used at this rate, in hertz."""
    return _DEEP_BAND_HZ[0], min(_HIGHEST_HZ, _USABLE_SHARE_OF_RATE * rate_hz)


def ringing_band(examples: Sequence[HitSpectra], *, rate_hz: float) -> tuple[float, float]:
    """100 Hz to 8 kHz, or where the hits ring, but not past where the recorder's own filter cuts.

    `examples` holds the spectra of a few recordings across `widest_band(rate_hz)`.
    """
    widest = widest_band(rate_hz)
    recorded, ringing, loudest = [], [], []
    for spectra in examples:
        levels = spectra.levels_db.mean(axis=0)
        centres = band_centres(widest, len(levels))
        edge = centres[levels > levels.max() - _FILTERED_DB][-1]
        recorded.append(widest[1] if edge == centres[-1] else 0.85 * edge)
        ringing.append(centres[levels > levels.max() - _RINGING_DB][-1])
        is_clear = levels > spectra.noise_db.mean(axis=0) + _CLEAR_DB
        loudest.append(centres[np.argmax(np.where(is_clear, levels, -np.inf))])
    bottom, top = _DEEP_BAND_HZ if examples and max(loudest) < 1.5 * USUAL_BAND_HZ[0] else USUAL_BAND_HZ
    if examples:
        top = min(np.median(recorded), max(top, 1.1 * np.median(ringing)))
    top = min(widest[1], float(f"{top:.2g}"))
    return min(bottom, top / 40), top
