"""Describes the recordings to learn from, within a bound on memory."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

from spanwatch.errors import InputError, ModelFileError
from spanwatch.io.entry import Entry
from spanwatch.model.baseline import Calibrator
from spanwatch.model.conditions import has_temperature
from spanwatch.model.description import Description
from spanwatch.model.holdout import BLOCKS, HeldOut
from spanwatch.model.inputs import Inputs, none_in_period
from spanwatch.model.journal import Journal
from spanwatch.model.pipeline import Describer, Pipeline
from spanwatch.model.planning import spread_order
from spanwatch.model.screening import MOST_BROKEN
from spanwatch.model.sources import Source, source_of
from spanwatch.wording import counted

# A baseline is learnt from an even sample of this size. The rest is scored, and only calibrates.
MOST_BYTES = 300 * 2**20
MOST_SEGMENTS = 20_000
MOST_RECORDINGS = 2000
_FEWEST_IN_SAMPLE = 12


@dataclass
class Intake:
    """The descriptions held in memory, and an account of every recording that was read."""

    inputs: Inputs
    pipeline: Pipeline
    journal: Journal
    sample: list[Description] = field(default_factory=list)
    unread: list[int] = field(default_factory=list)
    problems: dict[str, str] = field(default_factory=dict)
    sources: list[tuple[str, Source]] = field(default_factory=list)
    times: list[datetime | None] = field(default_factory=list)

    def read(self, *, bounded: bool) -> None:
        """Fills `sample`: with everything, or while the bounds allow."""
        entries = self.inputs.entries
        order = spread_order(len(entries))
        few = len(entries) < BLOCKS // 2
        describer = self.inputs.describer(self.pipeline, stretches=BLOCKS if few else 1, learning=True)
        chosen = [entries[index] for index in order]
        answers = self.journal.map(describer, chosen, self._keys(chosen, few), "Reading")
        held: dict[int, Description] = {}
        size = segments = 0
        for done, (index, description) in enumerate(zip(order, answers, strict=True), 1):
            if description is not None and self._accepted(description, source_of(description)):
                held[index] = description
                size, segments = size + description.nbytes, segments + len(description)
            full = size > MOST_BYTES or segments > MOST_SEGMENTS or len(held) >= MOST_RECORDINGS
            if bounded and full and len(held) >= _FEWEST_IN_SAMPLE:
                self.unread = sorted(order[done:])
                break
        self.sample = named_apart([held[index] for index in sorted(held)])
        refuse_mostly_broken(self.problems, len(held))
        self.inputs.refuse_uncovered(self.times, any_known=any(map(has_temperature, self.sample)))

    def further(self, calibrator: Calibrator) -> Iterator[tuple[HeldOut | None, ...]]:
        """Held-out scores of the recordings that the sample had no room for."""
        entries = self.inputs.entries
        items = [(entries[index], index / len(entries)) for index in self.unread]
        scorer = _FurtherScorer(self.inputs.describer(self.pipeline, learning=True), calibrator)
        keys = self._keys([entry for entry, _ in items], calibrator)
        for answer in self.journal.map(scorer, items, keys, "Calibrating"):
            if answer is not None and self._accepted(*answer[:2]):
                yield answer[2]

    def _accepted(self, description: Description, source: Source) -> bool:
        if description.problem:
            self.problems[description.entry.file] = description.problem
            return False
        self.sources.append((description.entry.file, source))
        self.times.append(description.time)
        return True

    def _keys(self, entries: Sequence[Entry], work: object) -> list[bytes | None]:
        reading = replace(self.inputs.reading, jobs=None, scheduler=None)
        log = self.inputs.log and self.inputs.log.stamp
        try:
            return self.journal.keys(entries, (self.pipeline, repr(reading), log, work))
        except ModelFileError:  # a user's own stage cannot be fingerprinted
            return [None] * len(entries)


@dataclass(frozen=True)
class _FurtherScorer:
    describer: Describer
    calibrator: Calibrator

    def __call__(
        self, item: tuple[Entry, float]
    ) -> tuple[Description, Source, tuple[HeldOut | None, ...]] | None:
        entry, place = item
        description = self.describer(entry)
        if description is None:
            return None
        held_out = () if description.problem else self.calibrator.held_out(description, place)
        brief = Description(
            description.entry, description.group, time=description.time, problem=description.problem
        )
        return brief, source_of(description), held_out


def refuse_mostly_broken(problems: dict[str, str], usable: int) -> None:
    """A few unusable recordings are left out and named. More than that is a mistake in the input."""
    if not problems and not usable:
        raise none_in_period()
    if len(problems) > MOST_BROKEN * (usable + len(problems)):
        first, others = next(iter(problems.values())), len(problems) - 1
        raise InputError(
            first + (f" ({counted(others, 'more recording')} cannot be used either.)" if others else "")
        )


def named_apart(descriptions: list[Description]) -> list[Description]:
    """Recordings in memory often share a name, by which they would count as one group."""
    names = [description.entry.file for description in descriptions]
    if len(set(names)) == len(names):
        return descriptions
    return [
        one if one.entry.source else replace(one, entry=replace(one.entry, file=f"{one.entry.file} {number}"))
        for number, one in enumerate(descriptions, 1)
    ]
