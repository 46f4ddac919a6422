"""The default method for sound. docs/method-sound.md explains it."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from spanwatch.errors import InputError, SettingError
from spanwatch.features.hit_band import USUAL_BAND_HZ, ringing_band, widest_band
from spanwatch.features.hit_spectrum import RING_S, HitSpectra, band_centres, hit_spectra
from spanwatch.learn.calibration import numbered
from spanwatch.learn.hearing import HealthyHits, Hits
from spanwatch.model.description import Description
from spanwatch.model.layout import Layout
from spanwatch.model.method import Method, Scorer
from spanwatch.model.methods.auto_sound_guard import hits_of
from spanwatch.model.methods.auto_sound_scorer import SoundScorer
from spanwatch.recording import Recording
from spanwatch.segment.cut import Cut
from spanwatch.segment.hits import cut_hits

_WINDOW_S, _LONGEST_WINDOW_S = 0.15, 5.0
_FEWEST_BANDS, _MOST_BANDS = 8, 512
_LOWEST_RATE_HZ = 1000.0
_BANDS_TO_PLAN = 128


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
        spectra = [_spectra(cut, _WINDOW_S, widest_band(rate_hz), _BANDS_TO_PLAN) for cut in cuts]
        band = self.band or ringing_band(spectra, rate_hz=rate_hz)
        return replace(self, window=self.window or _window_s(cuts), band=band)

    def cut(self, recording: Recording, layout: Layout) -> Iterator[Cut]:
        return cut_hits(recording, length_s=self._window_s)

    def describe(self, cut: Cut) -> dict[str, np.ndarray]:
        spectra = _spectra(cut, self._window_s, self._band_hz, self.bands)
        features = np.column_stack([spectra.levels_db, spectra.dullness_db])
        return Hits(features, spectra.noise_db, spectra.whole, spectra.clipped)._asdict()

    def feature_names(self, layout: Layout) -> Sequence[str]:
        centres = band_centres(self._band_hz, self.bands)
        decimals = max(0, int(np.ceil(-np.log10(centres[1] - centres[0]))))
        return [*(f"level_{centre:.{decimals}f}_hz" for centre in centres), "dullness_db"]

    def learn(self, baseline: Sequence[Description], layout: Layout, seed: int) -> Scorer:
        healthy = self.healthy_hits(baseline)
        return SoundScorer(healthy, healthy.signs())

    def healthy_hits(self, baseline: Sequence[Description]) -> HealthyHits:
        sizes = [len(one) for one in baseline]
        return HealthyHits.gather(
            Hits(*map(np.concatenate, zip(*map(hits_of, baseline), strict=True))),
            np.repeat(np.arange(len(baseline)), sizes),
            np.repeat(numbered([one.group for one in baseline]), sizes),
            centres_hz=band_centres(self._band_hz, self.bands),
            window_s=self._window_s,
        )

    @property
    def _window_s(self) -> float:
        return self.window or _WINDOW_S

    @property
    def _band_hz(self) -> tuple[float, float]:
        return self.band or USUAL_BAND_HZ


def _window_s(cuts: Sequence[Cut]) -> float:
    """The usual window, unless most hits were cut shorter."""
    heard_s = [np.median(cut.heard) / cut.rate_hz for cut in cuts if cut.heard is not None]
    return float(np.clip(np.round(np.median(heard_s or [_WINDOW_S]), 2), RING_S, _WINDOW_S))


def _spectra(cut: Cut, window_s: float, band_hz: tuple[float, float], bands: int) -> HitSpectra:
    """Of `window_s` at most: a method that this one guards may cut longer hits."""
    assert cut.background is not None and cut.heard is not None
    length = round(window_s * cut.rate_hz)
    hits, background, heard = (
        cut.samples[:, 0, :length],
        cut.background[:, -length:],
        cut.heard.clip(0, length),
    )
    return hit_spectra(hits, background, heard, rate_hz=cut.rate_hz, band_hz=band_hz, bands=bands)
