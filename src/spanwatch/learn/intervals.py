"""Figures of merit with 95% intervals that respect groups."""

from dataclasses import dataclass

import numpy as np

_DRAWS = 1000
_Z = 1.96


@dataclass(frozen=True)
class Figure:
    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Resampled:
    """A figure on the data itself, then on each bootstrap draw. `trials` is how many cases it rests on."""

    values: np.ndarray
    trials: float

    def figure(self) -> Figure:
        """The wider of the bootstrap's interval and Wilson's, which stays honest when nothing went wrong."""
        value, low, high = self._percentiles()
        spread = _Z**2 / self.trials
        half = np.sqrt(spread * value * (1 - value) + spread**2 / 4)
        ends = (value + spread / 2 + np.array([-half, half])) / (1 + spread)
        return Figure(value, float(max(min(low, ends[0]), 0)), float(min(max(high, ends[1]), 1)))

    def minus(self, other: "Resampled") -> Figure:
        """The paired difference, on the same draws. It is never surer than Wilson's bound for no case."""
        value, low, high = Resampled(self.values - other.values, self.trials)._percentiles()
        least = float(_Z**2 / (self.trials + _Z**2))
        return Figure(value, max(min(low, value - least), -1), min(max(high, value + least), 1))

    def _percentiles(self) -> tuple[float, float, float]:
        low, high = np.nanquantile(self.values, (0.025, 0.975))
        return float(self.values[0]), float(low), float(high)


class Bootstrap:
    """Draws whole groups with replacement. `groups` numbers each case's group from 0."""

    def __init__(self, groups: np.ndarray, seed: int) -> None:
        count = groups.max() + 1
        draws = np.random.default_rng(seed).multinomial(count, np.full(count, 1 / count), _DRAWS)
        self._weights = np.vstack([np.ones(count), draws]).astype(np.float32)[:, groups]

    def share(self, hits: np.ndarray, among: np.ndarray) -> Resampled | None:
        """The share of the cases `among` that are `hits`; None if there are none."""
        if not among.any():
            return None
        return Resampled(_ratio(self._weights @ (hits & among), self._weights @ among), among.sum())

    def auc(self, scores: np.ndarray, positive: np.ndarray) -> Resampled | None:
        """The chance that a positive case outscores a negative one; ties count half."""
        if positive.all() or not positive.any():
            return None
        order = np.argsort(scores[~positive])
        negatives = scores[~positive][order]
        below = np.pad(
            np.cumsum(self._weights[:, ~positive][:, order], axis=1, dtype=float), ((0, 0), (1, 0))
        )
        beaten = (
            sum(below[:, np.searchsorted(negatives, scores[positive], side)] for side in ("left", "right"))
            / 2
        )
        weights = self._weights[:, positive]
        pairs = weights.sum(axis=1) * below[:, -1]
        return Resampled(
            _ratio(np.sum(weights * beaten, axis=1), pairs), 2 * min(positive.sum(), (~positive).sum())
        )


def _ratio(counts: np.ndarray, totals: np.ndarray) -> np.ndarray:
    return counts.astype(float) / np.where(totals > 0, totals, np.nan)
