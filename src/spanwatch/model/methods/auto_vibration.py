"""The default method for accelerometer records."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar, Self

import numpy as np

from spanwatch.features.band_levels import band_power
from spanwatch.learn.gaussian import Gaussian, fit_gaussian
from spanwatch.model.description import Description
from spanwatch.model.layout import Layout
from spanwatch.model.method import Assessment, Method, Scorer
from spanwatch.recording import Recording
from spanwatch.segment.cut import Cut
from spanwatch.segment.windows import cut_windows, default_window_s


@dataclass(frozen=True)
class VibrationScorer(Scorer):
    gaussian: Gaussian

    def assess(self, description: Description) -> Assessment:
        scores = np.log(self.gaussian.squared_distance(description.features))
        return Assessment(scores, float(scores.mean()))


@dataclass(frozen=True)
class AutoVibration(Method):
    """`window` is in seconds and `band` is (low, high) in hertz."""

    name: ClassVar[str] = "auto"
    window: float | None = None
    band: tuple[float, float] | None = None
    edges: tuple[int, ...] = field(default=(), metadata={"setting": False})

    @property
    def top_hz(self) -> float:
        assert self.window
        return self.edges[-1] / self.window

    def planned(self, layout: Layout, examples: Sequence[Recording]) -> Self:
        assert layout.rate_hz
        window = self.window or default_window_s(examples)
        low, high = self.band or (5 / window, 0.4 * layout.rate_hz)
        edges = np.unique(np.geomspace(max(low * window, 1), high * window, 25).astype(int))
        return replace(self, window=window, edges=tuple(edges.tolist()))

    def cut(self, recording: Recording, layout: Layout) -> Iterator[Cut]:
        assert self.window
        return cut_windows(recording, window_s=self.window)

    def describe(self, cut: Cut) -> dict[str, np.ndarray]:
        levels = np.log(band_power(cut.spectra, np.array(self.edges)) + 1e-30)
        levels -= levels.mean(axis=1 if levels.shape[1] > 1 else 2, keepdims=True)
        return {"features": levels.reshape(len(levels), -1)}

    def feature_names(self, layout: Layout) -> Sequence[str]:
        return [f"{channel} band {band}" for channel in layout.channels for band in range(1, len(self.edges))]

    def learn(self, baseline: Sequence[Description], layout: Layout, seed: int) -> Scorer:
        return VibrationScorer(fit_gaussian(np.concatenate([one.features for one in baseline])))
