"""Scores vibration against its baseline from the channels and windows that are sound, and says why."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np

from spanwatch.errors import InputError
from spanwatch.model.description import Description
from spanwatch.model.method import Assessment, Scorer, SpectrumBand
from spanwatch.model.methods.auto_vibration_bands import Bands
from spanwatch.model.methods.auto_vibration_changes import QUIETER_DB, Changes, Stretches, by_group
from spanwatch.model.methods.auto_vibration_faults import Habits, SoundSensors, choose, suffice
from spanwatch.results import Fault
from spanwatch.segment.cut import FAULT_KINDS
from spanwatch.segment.sensors import DEAD, HUMMING, UNPLUGGED

_MOST_STRETCHES = 240
_VALUES_AT_ONCE = 1 << 19
_SUBSETS_KEPT = 16
_SPREAD_OF_A_LEAK = 8.0
_LEAST_SPREADS = (0.05, 0.25)
_TOO_QUIET_DB = 15.0
_HUM_REACH = 0.1  # of a line's frequency
_WORTH_TELLING = 4.0  # standard deviations
_MOST_REASONS = 3

Item = TypeVar("Item")


@dataclass(frozen=True)
class _Sound:
    """The part of a recording that can be judged: these windows, channels and bands, and their mean."""

    rows: np.ndarray
    used: np.ndarray
    codes: np.ndarray
    mean: Stretches | None = None
    clear: np.ndarray | None = None


@dataclass(frozen=True)
class VibrationScorer(Scorer):
    """`sample` holds baseline stretches of `length` windows, from which `whole` was learnt.

    They are kept so that the baseline can be learnt again without a channel that has failed.
    """

    channels: tuple[str, ...]
    sample: Stretches
    length: int
    whole: Changes
    habits: Habits
    sensors: SoundSensors

    def assess(self, description: Description) -> Assessment:
        sound = self._sound(description)
        faults = tuple(
            Fault(name, FAULT_KINDS[code])
            for name, code in zip(self.channels, sound.codes, strict=True)
            if code
        )
        scores = np.full(len(description), np.nan)
        if sound.mean is None:
            return Assessment(scores, np.nan, faults, unjudged=self._why_unjudged(sound))
        changes, offset, slope = self._changes(sound.used)
        shortness = max(self.length / len(sound.rows), 1)
        for rows in _batches(sound.rows, description):
            # The mean rides along as a last row, since small arrays cost by the call.
            seen = Stretches.joined([Stretches.of(description, rows, changes.bands), sound.mean])
            found = changes.score(seen, np.array([self.length] * len(rows) + [shortness]), sound.clear)
            scores[rows] = offset + slope * found.scores[:-1]
        score, allowance, fall_db = (float(values[-1]) for values in found)
        notes = tuple(self._notes(description, sound, allowance, fall_db))
        return Assessment(
            scores, offset + slope * score, faults, notes, doubt=_doubt(description, sound, fall_db)
        )

    def least_tail(self) -> tuple[float, float]:
        """A baseline misses rare loads that move one leak far, which counts for more among few leaks."""
        members = self.whole.used[self.whole.bands.groups].sum(axis=1).max()
        return 1.0, float(np.clip(_SPREAD_OF_A_LEAK / members**2, *_LEAST_SPREADS))

    def explain(self, description: Description) -> tuple[str, ...]:
        sound = self._sound(description)
        if sound.mean is None:
            return ()
        changes, wider = self._changes(sound.used)[0], np.sqrt(max(self.length / len(sound.rows), 1))
        found = [
            *self._frequency_reasons(changes, sound.mean),
            *self._shape_reasons(changes, sound.mean),
            *self._level_reasons(changes, sound.mean),
        ]
        found = [one for one in found if sound.clear is None or one[1] < 0 or sound.clear[one[1]]]
        best: dict[int, str] = {}
        # A shift of the peaks is the plainest reason, so it comes first wherever it is clear.
        found.sort(key=lambda one: (one[1] < 0 and one[0] / wider > _WORTH_TELLING, one[0]), reverse=True)
        for size, band, text in found:
            if not best or size / wider > _WORTH_TELLING:
                best.setdefault(band, f"{text} ({size / wider:.0f} times its healthy scatter).")
        return tuple(best.values())[:_MOST_REASONS]

    def spectra(self, description: Description) -> tuple[SpectrumBand, ...]:
        sound, bands = self._sound(description), self.whole.bands
        if sound.mean is None:
            return ()
        healthy, observed = self.sample.spectrum[..., sound.used], sound.mean.spectrum[0][:, sound.used]
        healthy = healthy - healthy.mean(axis=(1, 2), keepdims=True)
        observed = observed - np.median(observed - healthy.mean(axis=0))
        low, high = np.quantile(healthy, (0.025, 0.975), axis=0)
        centres_hz = (bands.fine_edges[1:] + bands.fine_edges[:-1] - 1) / 2 * bands.bin_hz
        moved = np.abs(self._changes(sound.used)[0].level_changes(sound.mean)[1][0]).max(axis=0)
        names = np.array(self.channels)[sound.used]
        return tuple(
            SpectrumBand(str(names[k]), centres_hz, observed[:, k], low[:, k], high[:, k])
            for k in np.argsort(-moved)
        )

    def _sound(self, description: Description) -> _Sound:
        bands, wanted = self.whole.bands, self.whole.used
        spoilt, codes = self.habits.review(description.arrays["faults"])
        clean, used = choose(spoilt, wanted)
        rows = np.flatnonzero(clean)
        if not len(rows):
            return _Sound(rows, used, codes)
        mean, found = self._examined(description, rows, used)
        for channel, odd in self.sensors.odd_windows(bands.split(description.features[rows])[0], used):
            found[channel] = found[channel] or self._examined(description, rows[odd], used)[1][channel]
        hum, clear = self.sensors.hum(description.arrays["mains"][rows]) & used, None
        humming = hum.any(axis=0) & (found == 0)
        if suffice(used & (found == 0) & ~humming, wanted):
            found[humming] = HUMMING
        elif humming.any():
            # Hum in most channels costs the bands around it instead.
            codes[humming] = HUMMING
            lines, edges = np.array(bands.mains)[hum.any(axis=1), None], np.array(bands.edges)
            clear = np.all(
                (edges[1:] < lines * (1 - _HUM_REACH)) | (edges[:-1] > lines * (1 + _HUM_REACH)), axis=0
            )
        used, codes = used & (found == 0), np.where(found > 0, found, codes)
        if not suffice(used, wanted) or (clear is not None and not clear.any()):
            return _Sound(rows, used, codes)
        return _Sound(
            rows, used, codes, _mean(description, rows, bands, used) if found.any() else mean, clear
        )

    def _examined(
        self, description: Description, rows: np.ndarray, used: np.ndarray
    ) -> tuple[Stretches, np.ndarray]:
        """The mean of these windows, and each channel's fault code by it."""
        mean = _mean(description, rows, self.whole.bands, used)
        tones = description.arrays["tones"][rows].mean(axis=0, dtype=np.float32)
        return mean, self.sensors.faults(mean, tones, used, len(rows))

    @cached_property
    def _subsets(self) -> dict[bytes, tuple[Changes, float, float]]:
        return {}

    def _changes(self, used: np.ndarray) -> tuple[Changes, float, float]:
        """The baseline of these channels, with the offset and slope that put its scores on the usual scale."""
        if np.array_equal(used, self.whole.used):
            return self.whole, 0.0, 1.0
        key = used.tobytes()
        if key not in self._subsets:
            if len(self._subsets) >= _SUBSETS_KEPT:
                self._subsets.clear()
            changes = Changes.learn(self.sample, self.whole.bands, used)
            usual, own = (one.score(self.sample, 1.0).scores for one in (self.whole, changes))
            # These channels were never calibrated on their own, so err towards fewer alarms.
            slope = float(min(usual.std() / (own.std() + 1e-9), 1) * used.sum() / self.whole.used.sum())
            self._subsets[key] = changes, float(usual.mean() - slope * own.mean()), slope
        return self._subsets[key]

    def _why_unjudged(self, sound: _Sound) -> str:
        if np.isin(sound.codes[self.whole.used], (DEAD, UNPLUGGED)).all():
            return "No channel shows any vibration; check the recorder, or add load."
        return "Too few sensors are sound to judge from; mend them and record again."

    def _notes(
        self, description: Description, sound: _Sound, allowance: float, fall_db: float
    ) -> Iterator[str]:
        if not sound.used.all():
            yield f"Judged from {sound.used.sum()} of {len(self.channels)} channels."
        if lost := len(description) - len(sound.rows):
            yield f"Sensor faults spoil {lost} of its {len(description)} windows, which were set aside."
        if sound.clear is not None:
            yield "The bands around the mains hum were set aside."
        if allowance > 1:
            yield "Its overall spectrum is unlike the baseline's, so allowance was made for other traffic."
        if QUIETER_DB < fall_db <= _TOO_QUIET_DB:
            yield f"It is {fall_db:.0f} dB quieter than the baseline, so only larger changes can be seen."

    def _frequency_reasons(self, changes: Changes, mean: Stretches) -> Iterator[tuple[float, int, str]]:
        shift, size = (float(values[0]) for values in changes.frequency_change(mean))
        if size:
            yield abs(size), -1, f"The spectrum's peaks {'rose' if shift > 0 else 'fell'} by {abs(shift):.1%}"

    def _shape_reasons(self, changes: Changes, mean: Stretches) -> Iterator[tuple[float, int, str]]:
        groups = by_group(mean, changes.bands, changes.used)
        for shapes, (members, matrices) in zip(changes.shapes, groups, strict=True):
            fits = shapes.gain_changes(shapes.deviations(matrices))
            for band, (gains, sizes) in enumerate(zip(*(one[0] for one in fits), strict=True)):
                k = np.abs(sizes).argmax()
                yield (
                    abs(sizes[k]),
                    band,
                    f"From {changes.bands.label(band)} the shape of vibration changed, most at "
                    f"{self.channels[members[k]]}, which moves {float(f'{100 * abs(gains[k]):.2g}'):g}% "
                    f"{'more' if gains[k] > 0 else 'less'} than the other channels predict",
                )

    def _level_reasons(self, changes: Changes, mean: Stretches) -> Iterator[tuple[float, int, str]]:
        names = np.array(self.channels)[changes.used]
        others = "the other channels" if len(names) > 1 else "its other bands"
        for band, (change, sizes) in enumerate(
            zip(*(v[0] for v in changes.level_changes(mean)), strict=True)
        ):
            k = np.abs(sizes).argmax()
            yield (
                abs(sizes[k]),
                band,
                f"From {changes.bands.label(band)}, {names[k]} {'rose' if change[k] > 0 else 'fell'} by "
                f"{abs(change[k]):.1f} dB against {others}",
            )


def learn_scorer(
    baseline: Sequence[Description], bands: Bands, channels: tuple[str, ...], *, stretch: int
) -> VibrationScorer:
    baseline = _evenly(baseline)
    habits = Habits.learn([one.arrays["faults"] for one in baseline])
    spoilt = [habits.review(one.arrays["faults"])[0] for one in baseline]
    everything = np.concatenate(spoilt)
    used = everything.mean(axis=0) < 0.5
    if used.any() and everything[:, used].any(axis=1).mean() > 0.5:
        used = choose(everything, used)[1]
    clean = [np.flatnonzero(~own[:, used].any(axis=1)) for own in spoilt]
    if not used.any() or sum(map(len, clean)) < 2:
        faults = np.concatenate([one.arrays["faults"] for one in baseline])
        kind = FAULT_KINDS[np.bincount(faults.ravel(), minlength=2)[1:].argmax() + 1]
        raise InputError(
            f"The channels of the healthy recordings, such as {baseline[0].entry.file}, are mostly {kind}; "
            "check the sensors and record again."
        )
    stretches = [
        (one, part)
        for one, rows in zip(baseline, clean, strict=True)
        if len(rows)
        for part in np.array_split(rows, max(len(rows) // stretch, 1))
    ]
    stretches = _evenly(stretches)
    sample = Stretches.joined([_mean(one, rows, bands, used) for one, rows in stretches])
    mains = np.median([one.arrays["mains"][rows].mean(axis=0) for one, rows in stretches], axis=0)
    return VibrationScorer(
        channels,
        sample,
        stretch,
        Changes.learn(sample, bands, used),
        habits,
        SoundSensors.learn(sample, mains, bands, used),
    )


def _doubt(description: Description, sound: _Sound, fall_db: float) -> str | None:
    if 2 * len(sound.rows) < len(description):
        return "Sensor faults spoil most of it, and the rest shows no damage; mend them and record again."
    if fall_db > _TOO_QUIET_DB:
        return (
            f"The vibration stands {fall_db:.0f} dB less above the noise than in the baseline, "
            "which could hide damage; record under more load."
        )
    return None


def _evenly(items: Sequence[Item]) -> list[Item]:
    """No more than the model has room for."""
    return [
        items[k] for k in np.linspace(0, len(items) - 1, min(len(items), _MOST_STRETCHES)).round().astype(int)
    ]


def _batches(rows: np.ndarray, description: Description) -> list[np.ndarray]:
    size = max(_VALUES_AT_ONCE // description.arrays["cross"][0].size, 1)
    return [rows[start : start + size] for start in range(0, len(rows), size)]


def _mean(description: Description, rows: np.ndarray, bands: Bands, used: np.ndarray) -> Stretches:
    batches = _batches(rows, description)
    means = [
        Stretches.of(description, batch, bands).mean(np.ones(len(batch)), used[bands.groups])
        for batch in batches
    ]
    return (
        means[0]
        if len(means) == 1
        else Stretches.joined(means).mean(np.array([len(one) for one in batches]), used[bands.groups])
    )
