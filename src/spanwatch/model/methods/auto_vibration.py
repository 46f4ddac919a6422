"""The default method for accelerometer records."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import ClassVar, Self

import numpy as np

from spanwatch.errors import InputError, SettingError
from spanwatch.model.description import Description
from spanwatch.model.layout import Layout
from spanwatch.model.method import Method, Scorer
from spanwatch.model.methods.auto_vibration_bands import Bands, plan_bands
from spanwatch.model.methods.auto_vibration_learning import learn_scorer
from spanwatch.model.methods.auto_vibration_tones import UsualLines
from spanwatch.recording import Recording
from spanwatch.segment.cut import Cut
from spanwatch.segment.windows import cut_windows, default_window_s, window_length

_BATCHES_TO_PLAN = 2
_MOST_BANDS = 200
_FEWEST_STRETCHES = 20


@dataclass(frozen=True)
class AutoVibration(Method):
    """`window` is in seconds, and `band` is (low, high) in hertz, to be cut into `bands` parts.

    The baseline's scatter is learnt between stretches of `stretch` windows; its recordings have `usual`.
    """

    name: ClassVar[str] = "auto"
    window: float | None = None
    band: tuple[float, float] | None = None
    bands: int = 24
    plan: Bands | None = field(default=None, metadata={"setting": False})
    stretch: int = field(default=1, metadata={"setting": False})
    usual: int = field(default=1, metadata={"setting": False})
    lines: UsualLines | None = field(default=None, compare=False, metadata={"setting": False})

    @property
    def top_hz(self) -> float | None:
        return self.band[1] if self.band else None

    def planned(self, layout: Layout, examples: Sequence[Recording]) -> Self:
        assert layout.rate_hz
        if not 3 <= self.bands <= _MOST_BANDS:
            raise SettingError(f"The setting bands is {self.bands}, but it should be 3 to {_MOST_BANDS}.")
        window = default_window_s(examples) if self.window is None else self.window
        length, powers = window_length(window, layout.rate_hz), []
        problem = None
        for example in examples:
            try:
                cuts = islice(cut_windows(example, window_s=window), _BATCHES_TO_PLAN)
                powers.append(np.concatenate([np.abs(cut.spectra) ** 2 for cut in cuts]).mean(axis=0))
            except InputError as error:
                problem = error
        if problem and not powers:
            raise problem
        plan = plan_bands(
            powers,
            channels=len(layout.channels),
            length=length,
            rate_hz=layout.rate_hz,
            band_hz=self.band,
            count=self.bands,
        )
        band = self.band or (round(plan.edges[0] * plan.bin_hz, 6), round(plan.edges[-1] * plan.bin_hz, 6))
        return replace(self, window=window, band=band, plan=plan)

    def tuned(self, baseline: Sequence[Description], layout: Layout, seed: int) -> Self:
        """Few recordings are cut into stretches. That sets the scale of scores, so every fold must agree."""
        usual = max(int(np.median([len(one) for one in baseline])), 1)
        parts = -(-_FEWEST_STRETCHES // len(baseline))
        assert self.plan
        lines = UsualLines.learn(baseline, self.plan)
        return replace(self, stretch=max(usual // parts, 1), usual=usual, lines=lines)

    def cut(self, recording: Recording, layout: Layout) -> Iterator[Cut]:
        assert self.window
        return cut_windows(recording, window_s=self.window)

    def describe(self, cut: Cut) -> dict[str, np.ndarray]:
        assert self.plan
        return self.plan.describe(cut)

    def feature_names(self, layout: Layout) -> Sequence[str]:
        assert self.plan
        return self.plan.feature_names(layout.channels)

    def channel_directions(self, column: int) -> np.ndarray:
        """(bands, features): how the features move when one channel rises by 1 dB in each band."""
        assert self.plan
        return self.plan.channel_directions(column)

    def learn(self, baseline: Sequence[Description], layout: Layout, seed: int) -> Scorer:
        assert self.plan
        return learn_scorer(
            baseline, self.plan, layout.channels, stretch=self.stretch, usual=self.usual, lines=self.lines
        )
