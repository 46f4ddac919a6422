"""Rank the channels nearest a change in any structure, with no model of it.

At each frequency, a point's motion follows from its neighbours' by a law that only the stiffness and mass
between them set. So the regression of each channel on the others changes beside the damage and hardly
elsewhere, although frequencies and shapes change everywhere. A change in overall stiffness only stretches
the frequency axis, and is taken out first.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from spanwatch.modal.observation import Observation
from spanwatch.stored import Stored

_BANDS_PER_OCTAVE = 10
_STRETCHES = np.exp(np.arange(-0.24, 0.161, 0.02))
_SHARPNESS = 4.0
_SIGNIFICANT = 3.0


@dataclass(frozen=True)
class Ranking:
    """`probabilities` has one for each usable channel, or is None where the change has no place.

    `stretch` is the common factor by which frequencies moved.
    """

    probabilities: np.ndarray | None
    stretch: float


@dataclass(frozen=True)
class Ranker(Stored):
    """The whole baseline, and how far healthy recordings' regressions stray from it beyond chance.

    `usual` (bands, channels) is the mean of that, and `variances` (bands) its variance. `spread` is the
    standard deviation of a healthy channel's score, in units of what independent bands would give.
    """

    baseline: Observation
    edges_hz: np.ndarray
    usual: np.ndarray
    variances: np.ndarray
    spread: float

    def scores(self, observation: Observation, usable: np.ndarray) -> tuple[np.ndarray, float, float]:
        """Each usable channel's change, the standard deviation of a healthy one's, and the stretch."""
        known, known_counts = self.baseline.between(self.edges_hz, usable)
        regressions, usual = _regressions(known), self.usual[:, usable]
        _, counts = observation.between(self.edges_hz, usable)
        weights = 1 / (self.variances + _chance_variance(counts, known_counts, len(usual.T)))

        def at(stretch: float) -> tuple[np.ndarray, float]:
            matrices, counts = observation.between(stretch * self.edges_hz, usable)
            kept = (
                weights
                * (counts > len(usual.T))
                * (stretch * self.edges_hz[1:] <= 1.01 * observation.edges_hz[-1])
            )
            total = max(kept.sum(), 1e-12)
            return kept @ (_strayed(regressions, known_counts, matrices, counts) - usual) / total, total**-0.5

        def far_change(stretch: float) -> float:
            return float(np.sort(at(stretch)[0])[: (len(usual.T) + 1) // 2].mean())

        stretch = min(_STRETCHES, key=far_change)
        for step in (0.01, 0.005, 0.0025, 0.00125):
            stretch = min(stretch * np.exp([0, -step, step]), key=far_change)
        changes, deviation = at(stretch)
        return changes, deviation * self.spread, float(stretch)

    def rank(self, observation: Observation, usable: np.ndarray) -> Ranking:
        changes, deviation, stretch = self.scores(observation, usable)
        return Ranking(probabilities(changes, deviation), stretch)


def probabilities(changes: np.ndarray, deviation: float) -> np.ndarray | None:
    if changes.max() < _SIGNIFICANT * deviation:
        return None
    odds = ((np.maximum(changes, 0) + deviation) / (changes.max() + deviation)) ** _SHARPNESS
    return odds / odds.sum()


def learn_ranker(parts: Sequence[Observation]) -> Ranker | None:
    """Each of `parts` is held against the rest. None for one channel, or too short a baseline."""
    whole = sum(parts[1:], parts[0])
    channels = whole.channels
    shortest = min(parts, key=lambda part: part.windows)
    edges_hz = shortest.wide_edges_hz(per_octave=_BANDS_PER_OCTAVE, least_count=3 * channels)
    if channels < 2 or len(edges_hz) < 2:
        return None
    known, known_counts = whole.between(edges_hz)
    if len(parts) < 3:
        return Ranker(whole, edges_hz, np.zeros((len(known), channels)), np.zeros(len(known)), 3.0)
    strayed, chances = [], []
    for part in parts:
        matrices, counts = part.between(edges_hz)
        share = part.windows / whole.windows
        rest, rest_counts = (known - share * matrices) / (1 - share), known_counts - counts
        strayed.append(_strayed(_regressions(rest), rest_counts, matrices, counts))
        chances.append(_chance_variance(counts, rest_counts, channels))
    usual = np.mean(strayed, axis=0)
    variances = np.maximum(np.var(strayed, axis=0, ddof=1).mean(axis=1) - np.mean(chances, axis=0), 0)
    weights = 1 / (variances + np.array(chances))
    scores = np.einsum("pb,pbc->pc", weights, strayed - usual) / np.sqrt(weights.sum(axis=1, keepdims=True))
    spread = np.sqrt(np.mean(scores**2) * (len(parts) + 1) / (len(parts) - 1))
    return Ranker(whole, edges_hz, usual, variances, max(float(spread), 1.0))


def _steadied(matrices: np.ndarray) -> np.ndarray:
    """Raise the diagonal above the rounding of the stored spectra, so that every matrix has an inverse."""
    identity = np.eye(matrices.shape[-1])
    return matrices * (1 + 1e-6 * len(identity) * identity) + 1e-100 * identity


def _regressions(matrices: np.ndarray) -> np.ndarray:
    """Row i of each band's matrix gives channel i less its regression on the others."""
    precisions = np.linalg.inv(_steadied(matrices))
    return precisions / np.diagonal(precisions, axis1=1, axis2=2)[..., None]


def _strayed(
    regressions: np.ndarray, known_counts: np.ndarray, matrices: np.ndarray, counts: np.ndarray
) -> np.ndarray:
    """(bands, channels): the log of the baseline regression's error over the best one's, less chance's share."""
    matrices = _steadied(matrices)
    errors = np.sum(regressions @ matrices * regressions, axis=-1)
    ratios = errors * np.diagonal(np.linalg.inv(matrices), axis1=1, axis2=2)
    others = matrices.shape[-1] - 1
    chance = sum(
        -np.log1p(-others / np.maximum(2 * _INDEPENDENT * n, others + 1)) for n in (counts, known_counts)
    )
    return np.log(np.maximum(ratios, 1)) - chance[:, None]


_INDEPENDENT = 0.9


def _chance_variance(counts: np.ndarray, known_counts: np.ndarray, channels: int) -> np.ndarray:
    """With a floor, so that the wide high bands do not outweigh the rest."""
    return (channels - 1) / 2 * (1 / np.maximum(counts, 1) + 1 / known_counts) ** 2 + 0.01**2
