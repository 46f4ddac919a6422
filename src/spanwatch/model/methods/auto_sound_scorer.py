"""Judges hits against healthy ones that are heard through the same noise."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from spanwatch.model.description import Description
from spanwatch.model.method import Assessment, Scorer, SpectrumBand
from spanwatch.model.methods.auto_sound_signs import (
    DULLNESS,
    RESONANCES,
    Signs,
    strongest,
    typical,
)

_KEPT_HITS = 600
_MARGIN_DB = 5.0  # a level counts from this far above the noise
_CLEAR_DB = 10.0
_DYNAMIC_RANGE_DB = 60.0  # below this, codecs and dither decide the level
_LOUDER_DB = 4.0

_FEWEST_TO_JUDGE, _FEWEST_TO_CLEAR = 0.3, 0.4  # shares of the baseline's audible bands
_MISSING_DB, _MISSING_WITH_ITS_NOISE_DB = 30.0, 12.0
_SIGNIFICANT = 2.0
_BANDS_NAMED = 3


@dataclass(frozen=True)
class _Hearing:
    """A recording's usable hits at the baseline's gain, and the signs that hold in its noise."""

    usable: np.ndarray
    features: np.ndarray
    noise_db: np.ndarray
    floor_db: np.ndarray
    share: float


@dataclass(frozen=True)
class SoundScorer(Scorer):
    """`hits` is (hits, bands + 1): healthy features, with the number of each one's recording and group.

    `usual_db` is their mean level in each band, and `noise_db` the noise that most of them stayed under.
    `bins` is how many independent frequencies each band averages.
    """

    centres_hz: np.ndarray
    bins: np.ndarray
    hits: np.ndarray
    recordings: np.ndarray
    groups: np.ndarray
    usual_db: np.ndarray
    noise_db: np.ndarray
    signs: Signs

    @classmethod
    def learn(cls, baseline: Sequence[Description], centres_hz: np.ndarray, window_s: float) -> "SoundScorer":
        features, noise, whole = (
            np.concatenate([one.arrays[name] for one in baseline]) for name in ("features", "noise", "whole")
        )
        sizes = [len(one) for one in baseline]
        numbers: dict[str, int] = {}
        groups = np.repeat([numbers.setdefault(one.group, len(numbers)) for one in baseline], sizes)
        recordings = np.repeat(np.arange(len(baseline)), sizes)
        clear = _clear_bands(features, noise) * whole
        rows = np.flatnonzero(clear >= _FEWEST_TO_CLEAR * np.median(clear))
        rows = rows[np.linspace(0, len(rows) - 1, min(len(rows), _KEPT_HITS)).astype(int)]
        hits, noise = features[rows].astype(np.float32), noise[rows]
        recordings, groups = (np.unique(own[rows], return_inverse=True)[1] for own in (recordings, groups))
        usual = hits[:, :-1].mean(axis=0)
        noise_db = np.maximum(_median(noise), usual.max() - _DYNAMIC_RANGE_DB)
        floor = noise_db + _MARGIN_DB
        signs = Signs.learn(_aligned(hits, usual, usual > floor), recordings, groups, floor)
        bins = np.maximum(np.gradient(centres_hz) * window_s, 1)
        return cls(centres_hz, bins, hits, recordings, groups, usual, noise_db, signs)

    def assess(self, description: Description) -> Assessment:
        scores = np.full(len(description), np.nan)
        if not description.arrays["whole"].any():
            return Assessment(scores, np.nan, unjudged=_CUT_SHORT)
        hearing = self._hear(description)
        if unjudged := self._missing_band(hearing) or _drowned(description, hearing, _FEWEST_TO_JUDGE):
            return Assessment(scores, np.nan, unjudged=unjudged)
        signs = self._signs_in(hearing)
        scores[hearing.usable] = strongest(signs.of_hits(hearing.features))
        standard = signs.of_recording(hearing.features).signs
        score = float(strongest(standard))
        notes = []
        if hearing.share < 0.8:
            notes.append(f"{_cause(description)} hides {1 - hearing.share:.0%} of the bands, which were left out.")
        if skipped := int(np.sum(~hearing.usable)):
            notes.append(f"{skipped} of {len(scores)} hits were too faint or too short to judge.")
        doubt = _drowned(description, hearing, _FEWEST_TO_CLEAR)
        return Assessment(scores, score, notes=tuple(notes), doubt=doubt)

    def explain(self, description: Description) -> tuple[str, ...]:
        hearing = self._hear(description)
        measures, usual, standard = self._signs_in(hearing).of_recording(hearing.features)
        reasons = [self._moved_bands(hearing)]
        if standard[RESONANCES] > _SIGNIFICANT:
            match, usual_match = np.tanh(-measures[RESONANCES]), np.tanh(-usual[RESONANCES])
            reasons.append(
                f"The resonances have moved or faded: they correlate {match:.2f} with the baseline's, "
                f"where {usual_match:.2f} is usual."
            )
        if standard[DULLNESS] > _SIGNIFICANT:
            weaker = measures[DULLNESS] - usual[DULLNESS]
            reasons.insert(
                int(standard.argmax() != DULLNESS),
                f"It sounds dull: the ringing just after the blow is {weaker:.0f} dB weaker than usual.",
            )
        return tuple(reasons)

    def spectra(self, description: Description) -> tuple[SpectrumBand, ...]:
        observed = typical(self._hear(description).features[:, :-1])
        low, high = np.quantile(self.hits[:, :-1], (0.025, 0.975), axis=0)
        return (SpectrumBand("sound", self.centres_hz, observed, low, high),)

    def _hear(self, description: Description) -> _Hearing:
        features, noise, whole = (description.arrays[name] for name in ("features", "noise", "whole"))
        audible = self.usual_db > self.signs.pattern.floor_db
        clear = _clear_bands(features, noise) * whole
        usable = (clear >= 0.5 * np.sort(clear)[3 * len(clear) // 4]) & (whole | ~whole.any())
        features, noise = features[usable], noise[usable]
        # The gain comes first from the bands in which these hits stand clear, then from those in which
        # healthy hits would, since the first choice favours bands that happen to be loud.
        bands = audible & (_median(features[:, :-1] - noise) > _CLEAR_DB)
        for _ in range(2):
            levelled = noise - _gains(features, self.usual_db, bands)
            floor = np.maximum(_median(levelled), self.noise_db) + _MARGIN_DB
            bands = self.usual_db > floor
        share = bands.sum() / max(audible.sum(), 1)
        if not self._is_noisier(floor):
            floor, bands = self.signs.pattern.floor_db, audible
        return _Hearing(usable, _aligned(features, self.usual_db, bands), levelled, floor, float(share))

    def _is_noisier(self, floor_db: np.ndarray) -> bool:
        matters = np.maximum(self.signs.pattern.floor_db + _LOUDER_DB, self.usual_db - 2 * _MARGIN_DB)
        return bool(np.any(floor_db > matters))

    def _signs_in(self, hearing: _Hearing) -> Signs:
        """Learnt afresh where the noise is louder than the baseline's, from healthy hits with it added."""
        if hearing.floor_db is self.signs.pattern.floor_db:
            return self.signs
        power = _power(self.hits[:, :-1])
        extra = np.maximum(_power(hearing.noise_db) - _power(self.noise_db), 0)
        extra = extra[np.arange(len(power)) * len(extra) // len(power) if len(extra) > len(power) else
                      np.arange(len(power)) % len(extra)]
        # The cosine of the phase between hit and noise, averaged over a band's bins.
        phases = np.cos(np.arange(power.size).reshape(power.shape) ** 2 * (np.sqrt(5) - 1) * np.pi)
        mixed = power + extra + 2 * np.sqrt(power * extra / self.bins) * phases
        noisy = np.column_stack([10 * np.log10(mixed + 1e-12), self.hits[:, -1]])
        aligned = _aligned(noisy, self.usual_db, self.usual_db > hearing.floor_db)
        return Signs.learn(aligned, self.recordings, self.groups, hearing.floor_db)

    def _missing_band(self, hearing: _Hearing) -> str | None:
        """A filter takes the top of the spectrum away, noise and all; damage leaves the noise."""
        change = typical(hearing.features[:, :-1]) - self.usual_db
        gain = _median(change[: len(change) // 2])
        quieter = _median(hearing.noise_db) - gain < self.noise_db - _MISSING_WITH_ITS_NOISE_DB
        missing = gain - change > np.where(quieter, _MISSING_WITH_ITS_NOISE_DB, _MISSING_DB)
        missing &= typical(hearing.features[:, :-1]) - gain < self.hits[:, :-1].min(axis=0)
        count = int(np.argmin(missing[::-1]))
        if count < 2:
            return None
        return (
            f"It lacks the sound above about {_hertz(self.centres_hz[-count])}, and the model listens up to "
            f"{_hertz(self.centres_hz[-1])}; give the original file, not a filtered or compressed copy."
        )

    def _moved_bands(self, hearing: _Hearing) -> str:
        healthy = _aligned(self.hits, self.usual_db, self.usual_db > hearing.floor_db)[:, :-1]
        healthy = np.maximum(healthy, hearing.floor_db)
        change = np.maximum(typical(hearing.features[:, :-1]), hearing.floor_db) - healthy.mean(axis=0)
        standard = change / np.hypot(healthy.std(axis=0), 1.5)
        direction = np.sign(standard) * (np.abs(standard) >= min(1.0, np.abs(standard).max()))
        runs = np.split(np.arange(len(change)), np.flatnonzero(np.diff(direction)) + 1)
        runs = sorted((run for run in runs if direction[run[0]]), key=lambda run: -np.sum(standard[run] ** 2))
        half = np.gradient(self.centres_hz) / 2
        parts = [
            f"{_rounded(self.centres_hz[run[0]] - half[run[0]])} to "
            f"{_hertz(self.centres_hz[run[-1]] + half[run[-1]])} is {abs(change[run].mean()):.0f} dB "
            + ("louder" if direction[run[0]] > 0 else "quieter")
            for run in runs[:_BANDS_NAMED]
        ]
        return f"Against the baseline, {', '.join(parts) or 'no band has moved'}."


_CUT_SHORT = "Its hits are cut off while they still ring; leave half a second after each hit."


def _drowned(description: Description, hearing: _Hearing, fewest: float) -> str | None:
    if hearing.share >= fewest:
        return None
    cause = _cause(description)
    advice = "record again when it is quieter" if cause == "Noise" else "hold the microphone further away"
    return f"Too noisy to judge: {cause.lower()} hides {1 - hearing.share:.0%} of the hit's bands; {advice}."


def _cause(description: Description) -> str:
    return "Clipping" if description.arrays["clipped"].mean() > 0.02 else "Noise"


def _clear_bands(features: np.ndarray, noise_db: np.ndarray) -> np.ndarray:
    return np.count_nonzero(features[:, :-1] - noise_db > _CLEAR_DB, axis=1)


def _gains(features: np.ndarray, usual_db: np.ndarray, bands: np.ndarray) -> np.ndarray:
    """(hits, 1): how much louder than usual each hit is in `bands`, or in all if there are none."""
    weights = bands + 1e-6
    return ((features[:, :-1] - usual_db) @ weights / weights.sum())[:, None]


def _aligned(features: np.ndarray, usual_db: np.ndarray, bands: np.ndarray) -> np.ndarray:
    return np.column_stack([features[:, :-1] - _gains(features, usual_db, bands), features[:, -1]])


def _median(values: np.ndarray) -> np.ndarray:
    """Along the first axis. `np.median` would import `numpy.ma`, which takes longer than judging a file."""
    ordered = np.sort(values, axis=0)
    return (ordered[len(values) // 2] + ordered[(len(values) - 1) // 2]) / 2


def _power(level_db: np.ndarray) -> np.ndarray:
    return np.exp(level_db * (np.log(10) / 10))


def _rounded(frequency_hz: float) -> str:
    return f"{float(f'{frequency_hz:.3g}'):,.0f}"


def _hertz(frequency_hz: float) -> str:
    return f"{_rounded(frequency_hz)} Hz"
