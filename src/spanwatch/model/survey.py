"""With no history, finds which of several like structures is unlike the others."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Unpack, overload

from spanwatch import parallel
from spanwatch.errors import InputError
from spanwatch.io.entry import Entry
from spanwatch.learn.sampling import evenly
from spanwatch.model.fitting import fit
from spanwatch.model.inputs import Inputs
from spanwatch.model.model import Model
from spanwatch.model.options import LearningOptions, sort_options
from spanwatch.model.planning import plan
from spanwatch.model.settings import settings_of
from spanwatch.model.survey_ranking import TYPICAL, compare, refuse_few
from spanwatch.results import SurveyResult
from spanwatch.wording import counted

# To bound memory, long recordings share this many segments, though none is thinned to fewer than enough.
_MOST_SEGMENTS, _ENOUGH_SEGMENTS = 10_000, 64


@dataclass(frozen=True)
class Survey(Sequence[SurveyResult]):
    """One result for each group, in input order. `notes` say what the survey can and cannot prove.

    `typical` holds the usable recordings of the typical groups.
    """

    results: tuple[SurveyResult, ...]
    notes: tuple[str, ...]
    entries: tuple[Entry, ...] = field(repr=False)
    typical: tuple[Entry, ...] = field(repr=False)
    settings: dict[str, Any] = field(repr=False)
    options: LearningOptions = field(repr=False)

    @overload
    def __getitem__(self, index: int) -> SurveyResult: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[SurveyResult]: ...
    def __getitem__(self, index: int | slice) -> SurveyResult | Sequence[SurveyResult]:
        return self.results[index]

    def __len__(self) -> int:
        return len(self.results)

    def ranked(self) -> list[SurveyResult]:
        """The most unusual first, and those that could not be scored last."""
        return sorted(self.results, key=lambda result: (result.score is None, -(result.score or 0)))

    def baseline(self) -> Model:
        """A model that takes the typical structures as healthy, learnt with the survey's options."""
        if not self.typical:
            raise InputError("No structure was found typical, so there is nothing to learn a baseline from.")
        return fit([replace(entry, state=None) for entry in self.typical], **self.options)


def survey(inputs: Any, **options: Unpack[LearningOptions]) -> Survey:
    """Compares like structures, of which up to a quarter may be damaged.

    Each `group` of a manifest is a structure, and otherwise each file; states are ignored. The options are
    those of `fit`. `false_alarm` is the chance that one sound structure is called unusual; by default it is
    set so that one survey in twenty of sound structures calls any unusual.
    """
    reading, learning, recipe = sort_options(options)
    found = Inputs.gather(inputs, reading)
    groups = {entry.group or number for number, entry in enumerate(found.entries)}
    refuse_few(len(groups), "given")
    pipeline = plan(found, learning, recipe)
    answers = parallel.map(
        found.describer(pipeline),
        found.entries,
        jobs=reading.jobs,
        scheduler=reading.scheduler,
        progress="Reading",
    )
    most = max(_MOST_SEGMENTS // len(found.entries), _ENOUGH_SEGMENTS)
    read, descriptions, longest = [], [], 0
    for entry, whole in zip(found.entries, answers, strict=True):
        if whole is not None:
            read.append(entry)
            descriptions.append(whole.take(evenly(len(whole), most)))
            longest = max(longest, len(whole))
    found.refuse_uncovered([description.time for description in descriptions])
    comparison = compare(descriptions, pipeline, false_alarm=learning.false_alarm, seed=learning.seed)
    typical = {result.group for result in comparison.results if result.verdict == TYPICAL}
    sampled = (
        f"Of each long recording, {counted(most, pipeline.layout.segment_name)} were used, evenly spaced."
    )
    return Survey(
        comparison.results,
        comparison.notes + (sampled,) * (longest > most),
        entries=tuple(read),
        typical=tuple(
            entry for entry, group in zip(read, comparison.counted_for, strict=True) if group in typical
        ),
        settings={"method": recipe.method, **settings_of(pipeline.method)},
        options=options,
    )
