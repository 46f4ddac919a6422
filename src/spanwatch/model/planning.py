"""From inputs and options to entries and the pipeline that describes them."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property, partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from spanwatch import io
from spanwatch.errors import InputError, SettingError
from spanwatch.io.entry import Entry
from spanwatch.model.conditions import TEMPERATURE, Condition, TemperatureLog
from spanwatch.model.conform import conform, with_rate
from spanwatch.model.layout import Layout
from spanwatch.model.options import Learning, Reading, Recipe
from spanwatch.model.pipeline import Describer, Opener, Period, Pipeline, signal_channels
from spanwatch.model.settings import method_for
from spanwatch.recording import Recording, natural_order

_EXAMPLES = 5
_EXAMPLES_TRIED = 20


@dataclass(frozen=True)
class Inputs:
    """The entries of one job, with the options for reading them."""

    entries: Sequence[Entry]
    reading: Reading

    @classmethod
    def gather(cls, inputs: Any, reading: Reading, *, strict: bool = True) -> "Inputs":
        """Those not known to be outside the period. Unless `strict`, a bad name spoils only its entry."""
        if reading.time_from_name:
            io.name_pattern(reading.time_from_name)
        found = cls(
            [_timed(entry, reading, strict) for entry in io.gather(inputs, timezone=reading.timezone)],
            reading,
        )
        if not found.entries:
            raise InputError("No recording was given; name a file, a folder or a manifest.")
        opener = found.opener(None, None)
        entries = [entry for entry in found.entries if opener.wanted(entry.time)]
        if not entries:
            raise none_in_period()
        return cls(entries, reading)

    @classmethod
    def to_learn_from(cls, inputs: Any, reading: Reading, learning: Learning) -> "Inputs":
        """As `gather`, with a feature table that labels its own rows split by those labels."""
        found = cls.gather(inputs, reading)
        if learning.kind != "features":
            return found
        return cls([part for entry in found.entries for part in io.labelled_parts(entry)], reading)

    def opener(self, kind: str | None, channels: tuple[str, ...] | None) -> Opener:
        return Opener(kind, channels, self.reading.rate, self.reading.timezone, self._period)

    def describer(self, pipeline: Pipeline, **options: Any) -> Describer:
        return Describer(
            pipeline, self.opener(pipeline.layout.kind, pipeline.chosen_channels), self.log, **options
        )

    def within_period(self, pipeline: Pipeline) -> list[Entry]:
        """Opens those whose time only the file itself knows."""
        opener = self.opener(pipeline.layout.kind, pipeline.chosen_channels)
        return [
            entry
            for entry in self.entries
            if entry.time or not any(self._period) or opener.wanted(opener.start(entry, opener.open(entry)))
        ]

    def refuse_missing(self, rule: Callable[[Iterable[bool]], bool]) -> None:
        """Refuses if `any`, or only if `all`, of the files do not exist."""
        if rule(map(_is_missing, self.entries)):
            name = next(filter(_is_missing, self.entries)).file
            raise InputError(f"{name} does not exist; correct the path, or take it out of the list.")

    @cached_property
    def log(self) -> TemperatureLog | None:
        reading = self.reading
        if reading.temperature_log is None:
            return None
        log = io.read_log(reading.temperature_log, column=reading.log_column, timezone=reading.timezone)
        return TemperatureLog(log, Path(reading.temperature_log).stat().st_mtime_ns, reading.largest_gap_s)

    def refuse_uncovered(self, starts: Sequence[datetime | None], *, any_known: bool = False) -> None:
        """A temperature log that covers none of the recordings is a mistake, not missing data.

        `any_known` says that some segment has a temperature, though perhaps not at a recording's start.
        """
        if self.log is None or any_known:
            return
        timed = [start for start in starts if start]
        name = self.reading.temperature_log
        if not timed:
            raise InputError(
                f"The recordings have no times, so the temperature log {name} cannot be joined to them; "
                "give --time-from-name or a manifest with a time column."
            )
        first = min(timed)
        if np.isnan(self.log.at(first, np.array([(start - first).total_seconds() for start in timed]))).all():
            raise InputError(
                f"The temperature log {name} covers none of the recordings, which run from "
                f"{first:%Y-%m-%d %H:%M} to {max(timed):%Y-%m-%d %H:%M %Z}; check its dates and --timezone."
            )

    @cached_property
    def _period(self) -> Period:
        if self.reading.since is None and self.reading.until is None:
            return None, None
        return io.period(self.reading.since, self.reading.until, self.reading.timezone)


def _is_missing(entry: Entry) -> bool:
    return isinstance(entry.source, str | PathLike) and not Path(entry.source).exists()


def _timed(entry: Entry, reading: Reading, strict: bool) -> Entry:
    pattern = reading.time_from_name or reading.usual_pattern
    if entry.time or not pattern:
        return entry
    try:
        return replace(
            entry, time=io.localise(io.time_in_name(entry.file, pattern), reading.timezone, entry.file)
        )
    except InputError as error:
        if not reading.time_from_name:
            return entry
        if strict:
            raise
        return replace(entry, source=partial(_refuse, str(error)))


def _refuse(message: str) -> Recording:
    raise InputError(message)


def none_in_period() -> InputError:
    return InputError("No recording starts in the period of --from and --until; widen it.")


def plan(
    inputs: Inputs, learning: Learning, recipe: Recipe, *, default_rate_hz: float | None = None
) -> Pipeline:
    """The recipe's pipeline, fitted to the kind, rate and channels of a few of the recordings."""
    inputs.refuse_missing(any)
    reading = inputs.reading
    examples = _examples(inputs, learning, default_rate_hz)
    kind = (
        learning.kind
        or Counter("sound" if one.is_audio else "vibration" for one in examples).most_common()[0][0]
    )
    conditions = _conditions(inputs, learning, examples)
    layout = _layout(examples, kind, learning.channels, conditions)
    if learning.structure is not None and kind == "vibration":
        learning.structure.for_channels(layout.channels)
    if learning.structure is not None and kind != "vibration":
        raise SettingError(
            f"--structure locates damage from vibration, but the kind is {kind}; leave it out."
        )
    conformed = []
    for example in examples:
        with suppress(InputError):
            conformed.append(conform(example, layout, top_hz=None))
    return Pipeline(
        layout,
        method_for(recipe, kind).planned(layout, conformed),
        conditions,
        learning.channels,
        reading.rate or default_rate_hz,
        reading.timezone,
        reading.time_from_name or reading.usual_pattern,
        reading.log_column if reading.temperature_log else None,
    )


def spread_order(count: int) -> list[int]:
    """0 to `count` - 1 in an order whose every beginning is spread evenly over them all."""
    return np.argsort(np.arange(count) * (np.sqrt(5) - 1) / 2 % 1, kind="stable").tolist()


def _examples(inputs: Inputs, learning: Learning, default_rate_hz: float | None) -> list[Recording]:
    opener = inputs.opener(learning.kind, learning.channels)
    found, errors = {}, []
    for index in spread_order(len(inputs.entries))[:_EXAMPLES_TRIED]:
        try:
            recording = opener.open(inputs.entries[index])
            found[index] = recording if learning.kind == "features" else with_rate(recording, default_rate_hz)
        except InputError as error:
            errors.append(error)
        if len(found) == _EXAMPLES:
            break
    if not found:
        raise errors[0]
    return [found[index] for index in sorted(found)]


def _conditions(inputs: Inputs, learning: Learning, examples: Sequence[Recording]) -> tuple[Condition, ...]:
    def is_given(condition: Condition) -> bool:
        in_manifest = any(condition.listed(entry) is not None for entry in inputs.entries)
        return in_manifest or any(condition.channel(example) is not None for example in examples)

    temperature = Condition(TEMPERATURE, learning.temperature or TEMPERATURE)
    others = [Condition(column.strip().lower(), column) for column in learning.compensate]
    named = [temperature] if learning.temperature and not inputs.log else []
    for condition in (*named, *others):
        if not is_given(condition):
            columns = dict.fromkeys((*inputs.entries[0].conditions, *examples[0].channels))
            raise InputError(
                f"There is no numeric column {condition.column!r} in the manifest or the recordings; "
                f"they have {', '.join(columns)}."
            )
    wanted = [temperature, *others] if inputs.log or is_given(temperature) else others
    return tuple({condition.name: condition for condition in reversed(wanted)}.values())[::-1]


def _layout(
    examples: Sequence[Recording],
    kind: str,
    chosen: tuple[str, ...] | None,
    conditions: tuple[Condition, ...],
) -> Layout:
    rates = sorted(example.rate_hz for example in examples if example.rate_hz)
    rate_hz = rates[(len(rates) - 1) // 2] if rates and kind != "features" else None
    if kind == "sound" and not chosen and examples[0].is_audio:
        return Layout(kind, rate_hz, (), ())
    names = [chosen or signal_channels(example, kind, conditions) for example in examples]
    commonest = Counter(frozenset(own) for own in names).most_common()[0][0]
    example, own = next(pair for pair in zip(examples, names, strict=True) if set(pair[1]) == commonest)
    if not own:
        raise InputError(f"{example.name} holds no channel of {kind}; choose some with --channels.")
    if len(set(own)) < len(own):
        raise SettingError(f"--channels names a channel twice ({', '.join(own)}); name each once.")
    example = example.select(own)
    if not chosen:
        # Another column order then gives the same model.
        example = example.select(sorted(example.channels, key=natural_order))
    return Layout(kind, rate_hz, example.channels, example.units)
