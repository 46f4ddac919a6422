"""The default method for feature tables: rows of natural frequencies or other indicators."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from spanwatch.errors import InputError, SettingError
from spanwatch.learn.regimes import Regimes, count_regimes, fit_regimes
from spanwatch.model.description import Description
from spanwatch.model.layout import Layout
from spanwatch.model.method import Assessment, Method, Scorer
from spanwatch.recording import Recording
from spanwatch.segment.cut import Cut
from spanwatch.segment.rows import cut_rows

_MOST_ROWS = 6000
_FEWEST_VALUES = 2
_KNEE = 3.0  # standard deviations; past it the score grows as a logarithm, so one wild row does not decide
_MOST_REASONS = 3


@dataclass(frozen=True)
class TableScorer(Scorer):
    """`learnt` marks the columns of which the baseline has values."""

    columns: tuple[str, ...]
    learnt: np.ndarray
    regimes: Regimes

    def assess(self, description: Description) -> Assessment:
        rows = description.features[:, self.learnt]
        scores = _KNEE * np.arcsinh(self.regimes.deviates(rows).min(axis=1) / _KNEE)
        if np.isnan(scores).all():
            return Assessment(scores, np.nan, unjudged="No row has a value that the baseline knows.")
        absent = np.array(self.columns)[self.learnt][np.isnan(rows).all(axis=0)]
        remark = f"It has no value of {', '.join(absent)}"
        if 2 * len(absent) > rows.shape[1]:
            doubt = f"{remark}, and the rest are too few to show that it is healthy."
            return Assessment(scores, float(np.nanmean(scores)), doubt=doubt)
        notes = (f"{remark}, so it was judged from the other columns.",) if len(absent) else ()
        return Assessment(scores, float(np.nanmean(scores)), notes=notes)

    def explain(self, description: Description) -> tuple[str, ...]:
        """From the worse half of the rows, since damage may have begun part of the way through."""
        rows = description.features[:, self.learnt]
        rows = rows[~np.isnan(rows).all(axis=1)]
        if not len(rows):
            return ()
        deviates = self.regimes.deviates(rows)
        distances = deviates.min(axis=1)
        worse = distances >= np.median(distances)
        gaussian = self.regimes.parts[np.bincount(deviates[worse].argmin(axis=1)).argmax()]
        known = ~np.isnan(rows[worse])
        pulls = gaussian.solve(gaussian.filled(rows[worse]) - gaussian.mean)
        precision = gaussian.solve(np.eye(rows.shape[1])).diagonal()
        changes = np.ma.median(np.ma.masked_array(pulls, ~known), axis=0).filled(0) / precision
        sizes = np.abs(changes) * np.sqrt(precision)
        names = np.array(self.columns)[self.learnt]
        against = "the other columns predict" if len(names) > 1 else "in the baseline"
        return tuple(
            f"{names[k]} is {abs(changes[k]):.3g} {'higher' if changes[k] > 0 else 'lower'} than {against} "
            f"({sizes[k]:.1f} times its healthy scatter; it is usually near {gaussian.mean[k]:.4g})."
            for k in np.argsort(-sizes)[:_MOST_REASONS]
            if sizes[k] >= min(2, sizes.max())
        )


@dataclass(frozen=True)
class AutoTable(Method):
    """`regimes` is the most Gaussians that describe health; by default the baseline decides."""

    name: ClassVar[str] = "auto"
    regimes: int | None = None

    def planned(self, layout: Layout, examples: Sequence[Recording]) -> Self:
        if self.regimes == 0:
            raise SettingError("The setting regimes is 0, but it should be 1 or more.")
        return self

    def tuned(self, baseline: Sequence[Description], layout: Layout, seed: int) -> Self:
        return replace(self, regimes=self.regimes or count_regimes(_rows(baseline)[0]))

    def cut(self, recording: Recording, layout: Layout) -> Iterator[Cut]:
        return cut_rows(recording)

    def describe(self, cut: Cut) -> dict[str, np.ndarray]:
        return {"features": cut.samples[..., 0]}

    def feature_names(self, layout: Layout) -> Sequence[str]:
        return layout.channels

    def learn(self, baseline: Sequence[Description], layout: Layout, seed: int) -> Scorer:
        rows, learnt = _rows(baseline)
        return TableScorer(layout.channels, learnt, fit_regimes(rows, self.regimes or 1))


def _rows(baseline: Sequence[Description]) -> tuple[np.ndarray, np.ndarray]:
    """An even sample of the rows that hold something, in the columns that do, and which columns those are."""
    rows = np.concatenate([description.features for description in baseline])
    rows = rows[~np.isnan(rows).all(axis=1)]
    if len(rows) > _MOST_ROWS:
        rows = rows[np.linspace(0, len(rows) - 1, _MOST_ROWS).astype(int)]
    learnt = np.sum(~np.isnan(rows), axis=0) >= _FEWEST_VALUES
    if not learnt.any():
        raise InputError(f"{baseline[0].entry.file} has too few values to learn from; give a longer table.")
    return rows[:, learnt], learnt
