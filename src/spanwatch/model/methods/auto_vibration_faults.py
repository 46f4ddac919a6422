"""Sensor faults that show only beside a baseline, and the choice of what is left to judge from."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from spanwatch.features.band_spectra import hermitian
from spanwatch.learn.principal_shapes import diagonal
from spanwatch.model.methods.auto_vibration_bands import PARTS, Bands
from spanwatch.model.methods.auto_vibration_changes import Scatter, Stretches, median, noise_share
from spanwatch.segment.cut import FAULT_KINDS
from spanwatch.segment.sensors import DEAD, GAPPY, HUMMING, MIS_SCALED, UNPLUGGED
from spanwatch.stored import Stored

_NAMED_SHARE = 0.2  # of a recording's windows, above what the baseline shows
_DROPPED_SHARE = 0.2
_HABITUAL_SHARE = 0.05
_FLAT_DB = 5.0
_COHERENT = 0.3
_LEAST_GAIN_DB = 1.0
_GROSS_GAIN_DB = 10.0
_TONE_SHARE = 0.35  # a tone that falls between two bins leaves about 0.45 in each
_TONE_DB = 10.0
_MAINS_RATIO = 100.0


@dataclass(frozen=True)
class Habits(Stored):
    """`shares` is (channels, kinds): how often the baseline's own windows raise each of the cutter's faults.

    Blows on a healthy structure can look like spikes, or clip.
    """

    shares: np.ndarray

    @classmethod
    def learn(cls, faults: Sequence[np.ndarray]) -> Self:
        shares = np.array([_shares(own) for own in faults])
        # A few broken recordings are no habit.
        return cls(np.minimum(shares, np.quantile(shares, 0.75, axis=0, method="higher")).mean(axis=0))

    def review(self, faults: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Which (windows, channels) are spoilt, and each channel's fault code."""
        if not faults.any():
            return faults != 0, faults[0].copy()
        shares = _shares(faults)
        named = shares >= np.minimum(_NAMED_SHARE + 3 * self.shares, 0.9 + self.shares)
        named[:, [DEAD, GAPPY]] = shares[:, [DEAD, GAPPY]] > 0
        harmful = named | (self.shares < _HABITUAL_SHARE)
        named[:, 0] = harmful[:, 0] = False
        spoilt = harmful[np.arange(faults.shape[1]), faults]
        return spoilt, np.argmax(shares * named, axis=1).astype(faults.dtype)


def _shares(faults: np.ndarray) -> np.ndarray:
    return np.mean(faults[..., None] == np.arange(len(FAULT_KINDS)), axis=0)


def suffice(used: np.ndarray, wanted: np.ndarray) -> bool:
    """At least half of the channels, and at least two where there were two."""
    return bool(used.sum() >= max(wanted.sum() / 2, min(wanted.sum(), 2), 1))


def choose(spoilt: np.ndarray, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which windows and channels to judge from, given the (windows, channels) that are spoilt.

    Channels that are often spoilt are given up, worst first, for as long as the rest suffice.
    """
    used, shares = wanted.copy(), spoilt.mean(axis=0) * wanted
    for channel in np.argsort(-shares, kind="stable")[: np.count_nonzero(shares)]:
        if shares[channel] < _DROPPED_SHARE and spoilt[:, used].any(axis=1).mean() <= 0.5:
            break
        used[channel] = False
        if not suffice(used, wanted):
            used[channel] = True
            break
    clean = ~spoilt[:, used].any(axis=1)
    return clean, wanted & ~spoilt[clean].any(axis=0) if clean.any() else used


@dataclass(frozen=True)
class SoundSensors(Stored):
    """What each sensor gives when it is sound, in the baseline.

    `relief_db` is the least that a spectrum rises and falls, `coherency` is (groups, bands, members,
    members), and `mains` is (lines, channels).
    """

    bands: Bands
    levels: Scatter
    spectrum: np.ndarray
    relief_db: np.ndarray
    coherency: np.ndarray
    mains: np.ndarray

    @classmethod
    def learn(cls, sample: Stretches, mains: np.ndarray, bands: Bands, used: np.ndarray) -> Self:
        levels = np.nan_to_num(sample.levels - median(sample.levels[..., used], axis=-1))
        spread = Scatter.of(levels).variance
        centre = np.nan_to_num(np.median(sample.levels, axis=0))
        return cls(
            bands,
            Scatter(centre, spread),
            np.median(sample.spectrum, axis=0),
            np.quantile(np.nan_to_num(np.ptp(sample.levels, axis=1)), 0.1, axis=0),
            _coherency(sample).mean(axis=0),
            mains,
        )

    def faults(self, seen: Stretches, tones: np.ndarray, used: np.ndarray, windows: int) -> np.ndarray:
        """Each channel's fault code, from the mean `seen` of some windows and their mean `tones`."""
        codes = np.zeros(len(used), np.uint8)
        coherency = _coherency(seen)[0]
        lost, reversed_ = self._coupling(coherency, used, windows)
        flat = used & (np.ptp(seen.levels[0], axis=0) < np.minimum(_FLAT_DB, self.relief_db - _FLAT_DB))
        codes[flat | lost] = UNPLUGGED
        rest = used & (codes == 0)
        if rest.sum() > 1:
            codes[rest] = np.select(
                [self._humming(seen, coherency, tones, rest), self._mis_scaled(seen, rest) | reversed_[rest]],
                [HUMMING, MIS_SCALED],
            )
        return codes

    def hum(self, mains: np.ndarray) -> np.ndarray:
        """(lines, channels): which mains lines stand far higher than in the baseline."""
        return mains > np.maximum(_MAINS_RATIO, 10 * self.mains)

    def _coupling(self, now: np.ndarray, used: np.ndarray, windows: int) -> tuple[np.ndarray, np.ndarray]:
        """The channels that no longer move with the others, and those that move against them."""
        pairs = used[self.bands.groups][:, None, :, None] & used[self.bands.groups][:, None, None, :]
        before = self.coherency
        strength = np.abs(before) ** 2
        weights = strength * (pairs & (strength > _COHERENT) & ~np.eye(before.shape[-1], dtype=bool))
        chance = 1 / (np.diff(self.bands.edges) * windows)[:, None, None]
        expected = np.sum(weights * strength, axis=(1, 3))
        with np.errstate(invalid="ignore"):
            kept = np.sum(weights * (np.abs(now) ** 2 - chance), axis=(1, 3)) / expected
            agreement = np.sum(weights * (now * before.conj()).real, axis=(1, 3)) / expected
        lost, reversed_ = np.zeros((2, len(used)), bool)
        if (kept > 0.3).any():
            lost[self.bands.groups[(kept < 0.1) & (expected > 1)]] = True
        against = (agreement < -0.7) & (expected > 1)
        reversed_[self.bands.groups[against]] = True
        return lost, reversed_

    def _mis_scaled(self, seen: Stretches, used: np.ndarray) -> np.ndarray:
        """One factor at every frequency. Damage beside a sensor moves each mode by a different amount."""
        before = self.levels.mean[:, used]
        change = seen.levels[0][:, used] - before
        change -= median(change, axis=1)
        spread = np.sqrt(self.levels.variance[:, used])
        # A sensor's own sensitivity does not scale the recorder's noise, so the louder half of the bands decides.
        loud = np.argsort(noise_share(before).mean(axis=1))[: max(len(change) // 2, 3)]
        gain = median(change[loud], axis=0)[0]
        alike = np.abs(change - gain) <= np.maximum(np.abs(gain) / 5, 2.5 * spread)
        plain = np.abs(gain) > np.maximum(_LEAST_GAIN_DB, 2 * median(spread[loud], axis=0)[0])
        gross = (np.abs(gain) > _GROSS_GAIN_DB) & np.all(change[loud] / (gain + 1e-9) > 0.3, axis=0)
        return (plain & (alike[loud].mean(axis=0) >= 0.9)) | gross

    def _humming(
        self, seen: Stretches, coherency: np.ndarray, tones: np.ndarray, used: np.ndarray
    ) -> np.ndarray:
        """A new line in one channel that the others do not feel, as they would a mode."""
        change = seen.spectrum[0][:, used] - self.spectrum[:, used]
        change -= median(change, axis=0)
        change -= np.sort(change, axis=1)[:, [(used.sum() - 1) // 2]]
        rise = change.reshape(len(self.bands), PARTS, -1).max(axis=1)
        allowed = np.maximum(_TONE_DB, 5 * np.sqrt(self.levels.variance[:, used]))
        alone = np.ones(tones.shape, bool)
        for members, own in zip(self.bands.groups, coherency, strict=True):
            alone[:, members] = np.sum(np.abs(own) ** 2 > _COHERENT, axis=-1) < 2
        # In a band of few bins, chance or a sensor's drift also puts much of the power in one.
        narrow = tones > np.maximum(_TONE_SHARE, 5 / np.diff(self.bands.edges))[:, None]
        return np.any((rise > allowed) & (narrow & alone)[:, used], axis=0)


def _coherency(seen: Stretches) -> np.ndarray:
    matrices = hermitian(seen.cross)
    scale = 1 / np.sqrt(diagonal(matrices) + 1e-30)
    return matrices * scale[..., None] * scale[..., None, :]
