"""The recipe of Le-Ngoc et al., Frattura ed Integrità Strutturale 65 (2023) 300-319."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations
from typing import Self

import numpy as np

from spanwatch.errors import InputError, SettingError
from spanwatch.features.correlation import check_spectrum, spectral_correlation
from spanwatch.model.description import Description
from spanwatch.model.layout import Layout
from spanwatch.model.methods.auto_vibration import AutoVibration
from spanwatch.model.methods.guard import beside_default
from spanwatch.model.methods.paper_boundary import PaperMethod
from spanwatch.model.methods.paper_states import Network, PaperDiagnoser, learn_diagnoser
from spanwatch.recording import Recording
from spanwatch.segment.cut import Cut
from spanwatch.segment.windows import cut_windows, default_window_s


@dataclass(frozen=True)
class PaperVibration(PaperMethod):
    """Correlations between the channels' amplitude or power `spectrum`, in windows of `window` seconds.

    `band` is (low, high) in hertz, and by default the whole spectrum. The network has `hidden` layers, and
    trains for at most `epochs` while a `validation` share of the windows decides when to stop.
    """

    window: float | None = None
    band: tuple[float, float] | None = None
    spectrum: str = "amplitude"
    hidden: tuple[int, ...] = (25, 25)
    epochs: int = 100
    validation: float = 0.1
    rate_hz: float = field(default=0.0, metadata={"setting": False})

    def __post_init__(self) -> None:
        super().__post_init__()
        check_spectrum(self.spectrum)
        self._check_positive(("window", "epochs"))
        if self.band is not None and not (len(self.band) == 2 and 0 <= self.band[0] < self.band[1]):
            raise SettingError(f"band is {self.band}; give a low and a higher frequency in Hz, such as 1,60.")
        if not all(units > 0 for units in self.hidden):
            raise SettingError(f"hidden is {self.hidden}; give each layer's units, such as 25,25.")
        if not 0 <= self.validation < 1:
            raise SettingError(f"validation is {self.validation:g}; use 0 or more, and under 1.")

    @property
    def top_hz(self) -> float:
        """The bandwidth that a recording needs."""
        return min(self.band[1] if self.band else np.inf, 0.4 * self.rate_hz)

    def planned(self, layout: Layout, examples: Sequence[Recording]) -> Self:
        assert layout.rate_hz
        if len(layout.channels) < 2:
            raise InputError(
                f"{examples[0].name} gives only the channel {layout.channels[0]}, and spectral correlation "
                "needs two or more; add a channel, or use --method auto."
            )
        window = self.window or default_window_s(examples)
        try:
            default = AutoVibration(window=window, band=self.band).planned(layout, examples)
        except SettingError:  # A band may suit correlation and be too narrow to divide.
            default = AutoVibration(window=window).planned(layout, examples)
        return replace(self, window=window, rate_hz=layout.rate_hz, default=default)

    def cut(self, recording: Recording, layout: Layout) -> Iterator[Cut]:
        assert self.window
        return cut_windows(recording, window_s=self.window)

    def describe(self, cut: Cut) -> dict[str, np.ndarray]:
        pairs = spectral_correlation(
            cut.samples, spectrum=self.spectrum, band_hz=self.band, rate_hz=cut.rate_hz
        )
        return beside_default(pairs, self.default, cut)

    def feature_names(self, layout: Layout) -> Sequence[str]:
        return [f"correlation of {first} and {second}" for first, second in combinations(layout.channels, 2)]

    def learn_states(self, labelled: Sequence[Description], layout: Layout, seed: int) -> PaperDiagnoser:
        network = Network(self.hidden, self.epochs, self.validation)
        names = self.feature_names(layout)
        return learn_diagnoser(labelled, layout.channels, names, network=network, trees=self.trees, seed=seed)
