"""A learnt model: it checks recordings, and is saved and loaded."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from spanwatch import parallel
from spanwatch.io.entry import Entry
from spanwatch.modal.observation import total
from spanwatch.model import sources
from spanwatch.model.conditions import TEMPERATURE
from spanwatch.model.description import Description
from spanwatch.model.detector import Baseline, Conditioning, with_conditions
from spanwatch.model.diagnosis import diagnosed, unproven
from spanwatch.model.file import read_model, write_model
from spanwatch.model.inputs import Inputs, none_in_period
from spanwatch.model.layout import Layout
from spanwatch.model.method import Diagnoser, Method, Scorer, SpectrumBand
from spanwatch.model.options import DEFAULT_FALSE_ALARM, FilePath, Learning, ReadingOptions, reading_from
from spanwatch.model.pipeline import Pipeline
from spanwatch.model.settings import settings_of
from spanwatch.model.summary import Summary
from spanwatch.model.verdict import Verdicts
from spanwatch.recording import Recording
from spanwatch.results import Result, Verdict
from spanwatch.stored import Stored

if TYPE_CHECKING:
    from spanwatch.locate import Locator, Structure


@dataclass(frozen=True)
class Model(Stored):
    """What `fit` or `train` has learnt, and how.

    Only a trained model has a `diagnoser`, and perhaps a second for recordings whose conditions are known.
    """

    pipeline: Pipeline = field(repr=False)
    learning: Learning = field(repr=False)
    changed_settings: Mapping[str, Any]
    summary: Summary
    baseline: Baseline | None = field(default=None, repr=False)
    diagnoser: Diagnoser | None = field(default=None, repr=False)
    compensated_diagnoser: Diagnoser | None = field(default=None, repr=False)
    locator: "Locator | None" = field(default=None, repr=False)
    sources: np.ndarray | None = field(default=None, repr=False)

    @property
    def layout(self) -> Layout:
        return self.pipeline.layout

    @property
    def method(self) -> Method:
        return self.pipeline.method

    @property
    def settings(self) -> dict[str, Any]:
        return settings_of(self.method)

    @property
    def scorer(self) -> Scorer | None:
        return self.baseline.detector.judge.scorer if self.baseline else None

    @property
    def conditioning(self) -> Conditioning | None:
        return self.baseline.detector.judge.conditioning if self.baseline else None

    @property
    def structure(self) -> "Structure | None":
        return self.learning.structure

    @property
    def false_alarm(self) -> float | None:
        """None where a paper's own rule gives the verdicts."""
        return self.learning.false_alarm or (None if self.method.name == "paper" else DEFAULT_FALSE_ALARM)

    def at_false_alarm(self, rate: float) -> "Model":
        """The same model with its thresholds at another rate of false alarms."""
        return replace(self, learning=replace(self.learning, false_alarm=rate))

    def check(self, inputs: Any, **options: Unpack[ReadingOptions]) -> list[Result]:
        """A result for each recording, in order. One that cannot be read or judged is inconclusive."""
        return list(self.results(inputs, **options))

    def examine(
        self, inputs: Any, *, strict: bool = True, **options: Unpack[ReadingOptions]
    ) -> Iterator[tuple[Result, Description]]:
        """As `check`, but lazily and with each recording's features.

        With `strict=False`, for one batch of many, inputs that are all missing or outside the temperature
        log are no error.
        """
        return self._examined(inputs, options, keep=True, strict=strict)

    def results(
        self, inputs: Any, *, strict: bool = True, **options: Unpack[ReadingOptions]
    ) -> Iterator[Result]:
        """As `examine`, but with the results alone."""
        return (result for result, _ in self._examined(inputs, options, keep=False, strict=strict))

    def judge(self, description: Description) -> Result:
        """The result for a recording that is already described."""
        if description.problem:
            result = Result(description.entry.file, Verdict.INCONCLUSIVE, reasons=(description.problem,))
            return replace(result, time=description.time)
        verdicts = self.baseline and Verdicts(
            self.baseline, self.learning.false_alarm, self.layout.segment_name
        )
        found = verdicts.judge(description) if verdicts else None
        if self.diagnoser:
            found = self._diagnosed(description, self.diagnoser, found)
        assert found is not None
        if self.locator and description.observations:
            found = self._located(found, description, self.locator)
        return replace(
            found,
            reasons=(*found.reasons, *description.notes),
            time=description.time,
            conditions=sources.mean_conditions(description),
        )

    def spectra(self, description: Description) -> tuple[SpectrumBand, ...]:
        """The recording's spectra beside the baseline's band, with the effect of conditions taken out."""
        if self.baseline is None or description.problem:
            return ()
        judge = self.baseline.judge_for(description)
        return judge.scorer.spectra(judge.compensated(description))

    def recording(self, entry: Entry, *, rate: float | None = None) -> Recording:
        """An entry as the model reads it: at its rate, with its channels and units."""
        describer = Inputs(
            [entry], reading_from({"rate": rate, "timezone": self.pipeline.timezone})
        ).describer(self.pipeline)
        return describer.conformed(describer.opener.open(entry))

    def save(self, path: FilePath) -> None:
        """Writes one file, atomically. A user's own function or estimator is refused by name."""
        write_model(Path(path), self)

    def refit(self, inputs: Any, **options: Unpack[ReadingOptions]) -> "Model":
        """A new model from this one's own files and further recordings that are known to be healthy."""
        from spanwatch.model.growth import grown

        return grown(self, inputs, options)

    def _examined(
        self, inputs: Any, options: ReadingOptions, *, keep: bool, strict: bool = True
    ) -> Iterator[tuple[Result, Any]]:
        reading = self.pipeline.remembered(reading_from(options))
        found = Inputs.gather(inputs, reading, strict=False)
        if strict:
            found.refuse_missing(all)
            if self.layout.kind != "features" and all(entry.time for entry in found.entries):
                found.refuse_uncovered([entry.time for entry in found.entries])
        examiner = parallel.Stages(found.describer(self.pipeline), partial(_examination, self, keep=keep))
        starts, any_known = [], False
        for answer in parallel.map(
            examiner, found.entries, jobs=reading.jobs, scheduler=reading.scheduler, progress="Checking"
        ):
            if answer:
                starts.append(answer[0].time)
                any_known |= TEMPERATURE in answer[0].conditions
                yield answer
        if strict and not starts:
            raise none_in_period()
        if strict:
            found.refuse_uncovered(starts, any_known=any_known)

    def _diagnosed(self, description: Description, diagnoser: Diagnoser, baseline: Result | None) -> Result:
        conditioning, is_outside = self.conditioning, False
        if conditioning and self.false_alarm:
            is_outside = bool(conditioning.outside(description).any(axis=1).mean() > 0.5)
            if self.compensated_diagnoser and with_conditions(description, conditioning.names).all():
                description, diagnoser = conditioning.remove(description), self.compensated_diagnoser
        result = diagnosed(
            description, diagnoser, baseline, pipeline=self.pipeline, false_alarm=self.false_alarm
        )
        return unproven(result, baseline) if baseline and is_outside else result

    def _located(self, result: Result, description: Description, locator: "Locator") -> Result:
        seen = total(description.observations)
        faulty = {fault.channel for fault in result.faults}
        usable = np.array([channel not in faulty for channel in self.layout.channels])
        if result.score is None or not usable.any():
            return result
        result = replace(result, modes=locator.modes_of(seen, usable))
        if result.verdict != Verdict.DAMAGED or result.state is not None:
            return result
        locations, reasons = locator.locate(seen, usable, modes=result.modes)
        return replace(
            result, locations=locations, reasons=(*result.reasons[:1], *reasons, *result.reasons[1:])
        )


def _examination(model: Model, description: Description | None, *, keep: bool) -> tuple[Result, Any] | None:
    return None if description is None else (model.judge(description), description if keep else None)


def load(path: FilePath) -> Model:
    """Reads a model file. A truncated, foreign or newer one is refused by name."""
    return read_model(Path(path), Model)
