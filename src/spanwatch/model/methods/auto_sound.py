"""The default method for sound. docs/method-sound.md explains it."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from spanwatch.errors import InputError, SettingError
from spanwatch.features.hit_spectrum import RING_S, HitSpectra, band_centres, hit_spectra
from spanwatch.model.description import Description
from spanwatch.model.layout import Layout
from spanwatch.model.method import Method, Scorer
from spanwatch.model.methods.auto_sound_hearing import HealthyHits
from spanwatch.model.methods.auto_sound_scorer import SoundScorer
from spanwatch.recording import Recording
from spanwatch.segment.cut import Cut
from spanwatch.segment.hits import cut_hits

_WINDOW_S, _LONGEST_WINDOW_S = 0.15, 5.0
_FEWEST_BANDS, _MOST_BANDS = 8, 512
_BAND_HZ, _DEEP_BAND_HZ, _HIGHEST_HZ = (100.0, 8000.0), (25.0, 2000.0), 16000.0
_RINGING_DB, _FILTERED_DB = 15.0, 70.0  # below the loudest band
_USABLE_SHARE_OF_RATE = 0.45  # anti-alias filters and resamplers begin to cut above this
_LOWEST_RATE_HZ = 1000.0
_SURVEY_BANDS = 128


@dataclass(frozen=True)
class AutoSound(Method):
    """Each hit's dullness, and its level over `window` seconds in `bands` bands across `band` (hertz)."""

    name: ClassVar[str] = "auto"
    window: float | None = None
    band: tuple[float, float] | None = None
    bands: int = 128

    def __post_init__(self) -> None:
        if self.window is not None and not RING_S <= self.window <= _LONGEST_WINDOW_S:
            raise SettingError(
                f"The window is {self.window:g} s; for hits, give {RING_S:g} to {_LONGEST_WINDOW_S:g} s."
            )
        if self.band is not None and not self.band[0] < self.band[1]:
            raise SettingError(
                f"The band is {self.band[0]:g} to {self.band[1]:g} Hz; give the lower end first."
            )
        if not _FEWEST_BANDS <= self.bands <= _MOST_BANDS:
            raise SettingError(f"The setting bands is {self.bands}; give {_FEWEST_BANDS} to {_MOST_BANDS}.")

    @property
    def top_hz(self) -> float | None:
        return self.band[1] if self.band else None

    def planned(self, layout: Layout, examples: Sequence[Recording]) -> Self:
        rate_hz = layout.rate_hz or 0.0
        if rate_hz < _LOWEST_RATE_HZ:
            raise InputError(
                f"Hits cannot be judged at {rate_hz:g} Hz; record faster, or use --kind vibration."
            )
        if self.band and self.band[1] > rate_hz / 2:
            raise SettingError(
                f"The band reaches {self.band[1]:g} Hz, but the recordings hold nothing above "
                f"{rate_hz / 2:g} Hz; lower it."
            )
        cuts = []
        for example in examples:
            with suppress(InputError):
                cuts.append(next(cut_hits(example, length_s=_WINDOW_S)))
        return replace(self, window=self.window or _window_s(cuts), band=self.band or _band_hz(cuts, rate_hz))

    def cut(self, recording: Recording, layout: Layout) -> Iterator[Cut]:
        return cut_hits(recording, length_s=self._window_s)

    def describe(self, cut: Cut) -> dict[str, np.ndarray]:
        assert cut.heard is not None
        spectra = _spectra(cut, self._band_hz, self.bands)
        return {
            "features": np.column_stack([spectra.levels_db, spectra.dullness_db]),
            "noise": spectra.noise_db,
            "clipped": spectra.clipped,
            "whole": _is_whole(cut.samples[:, 0], cut.heard),
        }

    def feature_names(self, layout: Layout) -> Sequence[str]:
        centres = band_centres(self._band_hz, self.bands)
        decimals = max(0, int(np.ceil(-np.log10(centres[1] - centres[0]))))
        return [*(f"level_{centre:.{decimals}f}_hz" for centre in centres), "dullness_db"]

    def learn(self, baseline: Sequence[Description], layout: Layout, seed: int) -> Scorer:
        healthy = HealthyHits.gather(baseline, band_centres(self._band_hz, self.bands), self._window_s)
        return SoundScorer(healthy, healthy.signs())

    @property
    def _window_s(self) -> float:
        return self.window or _WINDOW_S

    @property
    def _band_hz(self) -> tuple[float, float]:
        return self.band or _BAND_HZ


def _window_s(cuts: Sequence[Cut]) -> float:
    """The usual window, unless most hits were cut shorter."""
    heard_s = [np.median(cut.heard) / cut.rate_hz for cut in cuts if cut.heard is not None]
    return float(np.clip(np.round(np.median(heard_s or [_WINDOW_S]), 2), RING_S, _WINDOW_S))


def _band_hz(cuts: Sequence[Cut], rate_hz: float) -> tuple[float, float]:
    """100 Hz to 8 kHz, or where the hits ring, but not past where the recorder's own filter cuts."""
    usable = min(_HIGHEST_HZ, _USABLE_SHARE_OF_RATE * rate_hz)
    centres = band_centres((_DEEP_BAND_HZ[0], usable), _SURVEY_BANDS)
    recorded, ringing, loudest = [], [], []
    for cut in cuts:
        spectra = _spectra(cut, (_DEEP_BAND_HZ[0], usable), _SURVEY_BANDS)
        levels = spectra.levels_db.mean(axis=0)
        edge = centres[levels > levels.max() - _FILTERED_DB][-1]
        recorded.append(usable if edge == centres[-1] else 0.85 * edge)
        ringing.append(centres[levels > levels.max() - _RINGING_DB][-1])
        is_clear = levels > spectra.noise_db.mean(axis=0) + 10
        loudest.append(centres[np.argmax(np.where(is_clear, levels, -np.inf))])
    bottom, top = _DEEP_BAND_HZ if cuts and max(loudest) < 1.5 * _BAND_HZ[0] else _BAND_HZ
    if cuts:
        top = min(np.median(recorded), max(top, 1.1 * np.median(ringing)))
    top = min(usable, float(f"{top:.2g}"))
    return min(bottom, top / 40), top


def _spectra(cut: Cut, band_hz: tuple[float, float], bands: int) -> HitSpectra:
    assert cut.background is not None and cut.heard is not None
    hits = cut.samples[:, 0]
    return hit_spectra(hits, cut.background, cut.heard, rate_hz=cut.rate_hz, band_hz=band_hz, bands=bands)


def _is_whole(hits: np.ndarray, heard: np.ndarray) -> np.ndarray:
    """Whether most of the window was recorded, or else the hit had died away by its end."""
    whole = heard >= 0.6 * hits.shape[1]
    for row in np.flatnonzero(~whole):
        energy = np.diff(hits[row, : heard[row]]) ** 2
        whole[row] = energy[3 * len(energy) // 4 :].sum() < 0.003 * energy.sum()
    return whole
