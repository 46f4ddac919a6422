"""A scorer with its compensation and its calibration."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from spanwatch.learn.calibration import Tail, TailsByLength, numbered
from spanwatch.learn.compensation import Compensation, fit_compensation
from spanwatch.model.conditions import TEMPERATURE
from spanwatch.model.description import Description
from spanwatch.model.method import Assessment, Scorer
from spanwatch.stored import Stored

# Water in asphalt, soil and bearings freezes over a few degrees, so the curve may bend at each.
_FREEZING_C = (-3.0, -1.5, -0.5, 0.0, 0.5, 1.5, 3.0)
_MARGIN = 0.15  # of the learnt range
_LEAST_MARGIN_C = 3.0


@dataclass(frozen=True)
class Conditioning(Stored):
    """The effect of the conditions called `names`, learnt between `lows` and `highs`."""

    names: tuple[str, ...]
    lows: np.ndarray
    highs: np.ndarray
    compensation: Compensation

    @classmethod
    def learn(cls, baseline: Sequence[Description], names: tuple[str, ...]) -> "Conditioning":
        values = np.concatenate([condition_table(description, names) for description in baseline])
        groups = numbered([description.group for description in baseline])
        compensation = fit_compensation(
            np.concatenate([description.features for description in baseline]),
            values,
            np.repeat(groups, [len(description) for description in baseline]),
            bends=[_FREEZING_C if name == TEMPERATURE else () for name in names],
        )
        return cls(names, values.min(axis=0), values.max(axis=0), compensation)

    def remove(self, description: Description) -> Description:
        values = condition_table(description, self.names)
        return description.with_features(self.compensation.remove(description.features, values))

    def outside(self, description: Description) -> np.ndarray:
        """(segments, conditions): far beyond what was learnt, or on the other side of freezing."""
        is_temperature = np.array(self.names) == TEMPERATURE
        margin = np.maximum(_MARGIN * (self.highs - self.lows), _LEAST_MARGIN_C * is_temperature)
        lows, highs = self.lows - margin, self.highs + margin
        lows = np.where(is_temperature & (self.lows > 0), np.maximum(lows, 0), lows)
        highs = np.where(is_temperature & (self.highs < 0), np.minimum(highs, 0), highs)
        values = condition_table(description, self.names)
        return (values < lows) | (values > highs)


def condition_table(description: Description, names: Sequence[str]) -> np.ndarray:
    """(segments, conditions)."""
    return np.column_stack([description.conditions[name] for name in names])


def with_conditions(description: Description, names: Sequence[str]) -> np.ndarray:
    """Which segments have every one of these conditions."""
    if not names:
        return np.ones(len(description), dtype=bool)
    return np.isfinite(condition_table(description, names)).all(axis=1)


@dataclass(frozen=True)
class Judge(Stored):
    """Scores recordings, after taking out the effect of any conditions."""

    scorer: Scorer
    conditioning: Conditioning | None = None

    def compensated(self, description: Description) -> Description:
        return self.conditioning.remove(description) if self.conditioning else description

    def assess(self, description: Description) -> Assessment:
        return self.scorer.assess(self.compensated(description))


@dataclass(frozen=True)
class Detector(Stored):
    """A judge, with the distributions of its scores on held-out healthy recordings and segments."""

    judge: Judge
    recordings: TailsByLength
    segments: Tail

    @property
    def conditions(self) -> tuple[str, ...]:
        return self.judge.conditioning.names if self.judge.conditioning else ()


@dataclass(frozen=True)
class Baseline(Stored):
    """`fallback` judges recordings that lack a condition which `detector` needs."""

    detector: Detector
    fallback: Detector | None = None

    def judge_for(self, description: Description) -> Judge:
        known = with_conditions(description, self.detector.conditions).all()
        return (self.detector if known or self.fallback is None else self.fallback).judge
