"""The default method for sound."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from spanwatch.model.description import Description
from spanwatch.model.layout import Layout
from spanwatch.model.method import Assessment, Method, Scorer
from spanwatch.recording import Recording
from spanwatch.segment.cut import Cut
from spanwatch.segment.hits import cut_hits


@dataclass(frozen=True)
class SoundScorer(Scorer):
    mean: np.ndarray
    whitening: np.ndarray

    def assess(self, description: Description) -> Assessment:
        scores = np.log(np.mean(((description.features - self.mean) @ self.whitening) ** 2, axis=1))
        return Assessment(scores, float(np.median(scores)))


@dataclass(frozen=True)
class AutoSound(Method):
    """Band levels of each hit. `window` is in seconds and `band` in hertz."""

    name: ClassVar[str] = "auto"
    window: float = 0.15
    band: tuple[float, float] | None = None
    bands: int = 64

    @property
    def top_hz(self) -> float | None:
        return self.band and self.band[1]

    def planned(self, layout: Layout, examples: Sequence[Recording]) -> Self:
        return replace(self, band=self.band or (100.0, min(16000.0, 0.45 * (layout.rate_hz or 0))))

    def cut(self, recording: Recording, layout: Layout) -> Iterator[Cut]:
        return cut_hits(recording, length_s=self.window)

    def describe(self, cut: Cut) -> dict[str, np.ndarray]:
        power = np.abs(np.fft.rfft(cut.samples[:, 0])) ** 2
        edges = np.geomspace(*(np.array(self.band) + 700), self.bands + 1) - 700
        bins = np.round(edges * self.window).astype(int)
        levels = 10 * np.log10(np.add.reduceat(power, bins, axis=1)[:, :-1] + 1e-20)
        return {"features": levels - levels.mean(axis=1, keepdims=True)}

    def feature_names(self, layout: Layout) -> Sequence[str]:
        return [f"band{number + 1}" for number in range(self.bands)]

    def learn(self, baseline: Sequence[Description], layout: Layout, seed: int) -> Scorer:
        features = np.concatenate([description.features for description in baseline])
        variances, axes = np.linalg.eigh(np.cov(features.T, bias=True))
        return SoundScorer(features.mean(axis=0), axes / np.sqrt(variances + 0.1 * variances.mean() + 1e-6))
