"""Which columns of a table tell the time of each row."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, tzinfo

import numpy as np

from spanwatch.io.axis import Axis, axis_of
from spanwatch.io.tables.columns import PARTS_OF_SECONDS, Column
from spanwatch.io.times import EPOCH, zone_of
from spanwatch.io.units import words

_CALENDAR = ("year", "month", "day", "hour", "minute", "second")


@dataclass(frozen=True)
class Timebase:
    """One column; a date and a time of day in two; or year, month, day and so on in several."""

    columns: tuple[Column, ...]
    axis: Axis

    @property
    def label(self) -> str:
        return self.columns[0].label

    @property
    def is_ambiguous(self) -> bool:
        return self.columns[0].day_first is None

    def times(self, values: np.ndarray) -> np.ndarray:
        """From `values`, whose first columns are this one's."""
        parts = values[:, : len(self.columns)]
        if len(self.columns) > 2:
            months = np.nan_to_num((parts[:, 0] - 1970) * 12 + parts[:, 1] - 1).clip(0, 9999).astype("M8[M]")
            seconds = (parts[:, 2:] * (86400, 3600, 60, 1)[: len(self.columns) - 2]).sum(axis=1) - 86400
            return months.astype("M8[s]").astype(float) + seconds
        times = parts[:, 0] if len(self.columns) == 1 else parts.sum(axis=1)
        return times % 86400 if self.is_ambiguous else times

    def opening(self) -> np.ndarray:
        return self.times(np.column_stack([column.opening for column in self.columns]))


def timebases(columns: Sequence[Column], *, dated: bool = False) -> list[Timebase]:
    """Every way in which the table tells time, those with a known unit and the finest steps first."""
    times = [column for column in columns if column.role == "time"]
    found = []
    by_name = {" ".join(words(column.name)).removesuffix("s"): column for column in times}
    calendar = [
        by_name[name] for place, name in enumerate(_CALENDAR) if {*_CALENDAR[: place + 1]} <= {*by_name}
    ]
    if len(calendar) >= 3:
        found.append(Timebase(tuple(calendar), Axis(1.0, EPOCH)))
        times = [column for column in times if column not in calendar]
    clocks = [column for column in times if column.kind == "clock"]
    for column in times:
        if column.kind == "date":
            epoch = None if column.day_first is None else EPOCH.replace(tzinfo=_zone(column))
            days_only = not np.nansum(column.opening % 86400)
            found.append(Timebase((column, *clocks[:days_only]), Axis(1.0, epoch)))
        elif column.kind == "clock" or words(column.name) == ("x", "value"):
            found.append(Timebase((column,), Axis(1.0)))
        else:
            found.append(Timebase((column,), axis_of(column.name, column.unit, column.opening, dated=dated)))
    found += [Timebase((column,), Axis()) for column in columns if column.role == "counter"]
    return sorted(found, key=_merit, reverse=True) if len(found) > 1 else found


def _zone(column: Column) -> tzinfo | None:
    """A heading may name the zone, as in `Date Time, GMT-05:00`."""
    named = re.search(
        r"(?i)(?<![a-z])(?:utc|gmt) ?([+-][01]?\d(?::?[0-5]\d)?)?", f"{column.name} {column.unit}"
    )
    return UTC if column.zoned else zone_of(named[1]) if named else None


def _merit(timebase: Timebase) -> tuple[bool, bool, int, bool]:
    steps = np.diff(timebase.opening())
    is_part = PARTS_OF_SECONDS.fullmatch(timebase.columns[0].name.lower()) and timebase.columns[0].index > 0
    return (
        timebase.axis.seconds is not None and not is_part,
        timebase.columns[0].role == "time",
        round(4 * np.count_nonzero(steps > 0) / max(len(steps), 1)),
        not timebase.axis.assumed,
    )
