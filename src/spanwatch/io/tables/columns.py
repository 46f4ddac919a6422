"""What each column of a table holds and is for, and rows of cells as numbers."""

import itertools
import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from spanwatch.dsp import median
from spanwatch.errors import InputError
from spanwatch.io import limits
from spanwatch.io.axis import is_ramp, is_time_name, suggests_time
from spanwatch.io.tables.cells import VALUES, Kind, decimal_mark, kind_of, moment, number, seconds, text_of
from spanwatch.io.tables.layout import Layout, Row
from spanwatch.io.times import is_day_first
from spanwatch.io.units import is_temperature, is_unit, size_in, split_unit, words

Role = Literal["channel", "time", "counter", "status", "text", "empty"]

SHORT_MILLIS = r"(:\d\d?:\d\d?[.,:])(\d\d?)\s*$"
PARTS_OF_SECONDS = re.compile(r"[mun]s|(m|u|n|milli|micro|nano)sec(ond)?s?")

_COUNTER = re.compile(
    r"((sample|scan|packet|frame|row|line|record|data|point|seq)s? ?)?"
    r"(index|idx|counter|count|cnt|number|num|no|nr|id|n|i|sequence)?|unnamed|index level|rn"
)
_STATUS_WORD = re.compile(
    r"valid|status|state|flags?|quality|errors?|alarms?\w*|marker|events?|comments?|notes?|remarks?|labels?"
    r"|class|target|accuracy|annotations?|trigger|crc|checksum|id|activity|rssi|dio|digital|sync|diag"
)
_CALENDAR = re.compile(r"year|month|day|hours?|minutes?|sec(ond)?s?|jahr|monat|tag")
_STEP = re.compile(r"dt|delta ?t(ime)?|time (delta|step|diff)|interval")
_RATE = re.compile(r"fs|sampl(e|ing) ?(rate|freq|frequency)( hz)?")
_SOURCE_WORDS = {"sensor", "channel", "node", "axis", "id"}
_WITH_UNIT = re.compile(r"[+-]?\d[\d.,]*+ ?((?![eE][+-]?\d)[^\d\s:/-]\S*)")
_CLOSED = re.compile(r"\s*[+-]?[\d.]+(?:[eE][+-]?\d+)?;\s*")  # a row that ends as a statement does
_MILLIS = re.compile(r":\d\d?:\d\d?(:\d{3}|[.,]\d\d0)\s*$")  # three digits, and last zeros are not dropped
_SHORT_MILLIS = re.compile(SHORT_MILLIS)
_NOT_DATA = re.compile(r"(?i)\s*([#%;*/]|(total|sum|mean|average|avg|min|max|rms|std|peak|count|end)\w*\b)")


@dataclass(frozen=True)
class Column:
    """`opening` holds its first values. Dates count in Unix seconds, and times of day in seconds.

    `day_first` is None where the dates can be read both ways. `grouped` numbers mark their thousands.
    `suffix` is a unit typed into every cell. Times with `millis` count milliseconds, so that :50 is 0.05 s.
    """

    index: int
    name: str
    unit: str | None
    kind: Kind
    role: Role = "channel"
    decimal: str = "."
    grouped: bool = False
    suffix: str = ""
    day_first: bool | None = True
    zoned: bool = False
    millis: bool = False
    opening: np.ndarray = field(default_factory=lambda: np.empty(0), compare=False, repr=False)

    @property
    def label(self) -> str:
        return self.name or f"column {self.index + 1}"

    @property
    def states_rate(self) -> bool:
        return bool(_RATE.fullmatch(" ".join(words(self.name))) and len(set(self.opening.tolist())) == 1)

    def value(self, cell: Any) -> float | None:
        if self.suffix and isinstance(cell, str):
            cell = cell.strip().removesuffix(self.suffix)
        if self.millis and isinstance(cell, str):
            cell = _SHORT_MILLIS.sub(lambda found: found[1] + found[2].zfill(3), cell)
        return seconds(cell, self.day_first) if self.kind in ("date", "clock") else number(cell, self.decimal)


@dataclass(frozen=True)
class Chunk:
    """`values` is (rows, columns). `skipped` rows were not data, and each came before the row it numbers."""

    values: np.ndarray
    skipped: Sequence[tuple[int, Row]] = ()
    unreadable: Sequence[tuple[Column, str]] = ()


def columns_of(name: str, layout: Layout) -> tuple[Column, ...]:
    rows = [*layout.sample, *layout.opening[:4]]
    width = max(*map(len, rows), len(layout.headings))
    limits.require_channels(name, width, limits.MOST_COLUMNS)
    cells = [[row[index] for row in rows if index < len(row)] for index in range(width)]
    suffixes = [_suffix(column) for column in cells]
    cells = [
        [str(c).strip().removesuffix(s) for c in own] if s else own
        for own, s in zip(cells, suffixes, strict=True)
    ]
    kinds = [_kind(column) for column in cells]
    for index in range(
        len(layout.headings), width
    ):  # oscilloscopes list their settings beside the first rows
        is_blank_below = not any(text_of(row[index]) for row in layout.sample[1:] if index < len(row))
        if kinds[index] != "empty" and len(layout.sample) > 20 and is_blank_below:
            kinds[index] = "text"
    marks = [
        decimal_mark(column) if kind == "number" else None for column, kind in zip(cells, kinds, strict=True)
    ]
    proven = next((mark for mark in marks if mark in (",", ".")), None)
    headings = layout.headings
    if len(headings) == width - 1 and kinds[-1] == "number" and _row_names(layout, kinds[0]):
        headings = ["", *headings]  # R gives its row names no heading
    columns = []
    for index, (own, kind, mark) in enumerate(zip(cells, kinds, marks, strict=True)):
        label, unit = split_unit(" ".join("".join(headings[index : index + 1]).split()))
        unit = _bare("".join(layout.units[index : index + 1])) or unit or suffixes[index].strip(";") or None
        column = Column(index, label, unit, kind, decimal=mark if mark in (",", ".") else proven or ".")
        if suffixes[index]:
            column = replace(column, suffix=suffixes[index])
        if mark == "?":
            written = "," if any("," in str(cell) for cell in own) else "."
            column = replace(column, decimal=proven or written, grouped=proven not in (None, written))
        if kind == "date":
            day_first = is_day_first(cell for cell in own if isinstance(cell, str))
            zoned = any(found.tzinfo for cell in own[:3] if (found := moment(cell, day_first)))
            column = replace(column, day_first=day_first, zoned=zoned)
        if kind in ("date", "clock"):
            stamps = [str(row[index]) for row in (*layout.sample, *layout.opening) if index < len(row)]
            column = replace(column, millis=any(map(_MILLIS.search, stamps)))
        columns.append(column)
    numeric = [column for column in columns if column.kind != "text"]
    opening = dict(zip(numeric, parse_rows(layout.opening, columns, numeric).values.T, strict=True))
    columns = [replace(column, opening=opening.get(column, column.opening)) for column in columns]
    return tuple(replace(column, role=_role(column, columns)) for column in columns)


def _kind(cells: list[Any]) -> Kind:
    counts: Counter[Kind] = Counter()
    for cell in cells:
        if (kind := kind_of(cell)) != "empty":
            counts[kind] += 1
            if counts[kind] == 3:
                break
    return max(counts, key=lambda kind: (counts[kind], kind != "text"), default="empty")


def _bare(unit: str) -> str:
    return (unit[1:-1] if unit[:1] + unit[-1:] in ("[]", "()") else unit).strip("- ")


def _suffix(cells: list[Any]) -> str:
    if cells and all(_CLOSED.fullmatch(str(cell)) for cell in cells):
        return ";"
    if not cells or not (found := _WITH_UNIT.fullmatch(str(cells[0]).strip())) or not is_unit(found[1]):
        return ""
    return found[1] if all(str(cell).strip().endswith(found[1]) for cell in cells if cell) else ""


def _row_names(layout: Layout, kind: Kind) -> bool:
    firsts = [number(row[0]) or 0.0 for row in layout.opening]
    return kind == "text" or (len(firsts) > 2 and bool((np.diff(firsts) == 1).all()))


def _role(column: Column, columns: Sequence[Column]) -> Role:
    """A name alone seldom decides: the opening values must bear it out."""
    if column.kind != "number":
        is_spare = not column.name or _names_a_status(column) or _is_labview_time(column)
        if column.kind == "empty":
            return "empty" if is_spare else "channel"
        return "text" if column.kind == "text" else "time"
    is_heat = is_temperature(column.name, column.unit)
    if size_in(column.unit, "time") and _STEP.fullmatch(" ".join(words(column.name))):
        return "status"
    if not (is_heat and column.unit) and (is_time_name(column.name) or _is_labview_time(column)):
        return "time"
    values = column.opening[np.isfinite(column.opening)]
    if is_heat or not len(values):
        return "channel"
    spoken, whole = " ".join(words(column.name)), not (values % 1).any()
    rises = values[-1] > values[0] and 10 * int((values[1:] < values[:-1]).sum()) < len(values)
    is_calendar = whole and (_CALENDAR.fullmatch(spoken) or PARTS_OF_SECONDS.fullmatch(spoken))
    if (rises and suggests_time(column.name, column.unit)) or is_calendar:
        return "time"
    if whole and rises and _counts(column, values):
        return "counter"
    if whole and (column.states_rate or (_names_a_status(column) and _holds_a_status(column, values))):
        return "status"
    if rises and (spoken == "t" or _could_be_unnamed_time(column, columns)) and is_ramp(values):
        return "time"
    return "channel"


def _is_labview_time(column: Column) -> bool:
    return column.name == "X_Value"


def _names_a_status(column: Column) -> bool:
    spoken = words(column.name)
    return column.name.lower() == "node" or any(map(_STATUS_WORD.fullmatch, spoken))


def _holds_a_status(column: Column, values: np.ndarray) -> bool:
    """A converter's counts are whole numbers too, but take many values."""
    if _STATUS_WORD.fullmatch(column.name.lower()):
        return True
    return not is_unit(column.unit or "") and len(set(values.tolist())) <= 4


def _counts(column: Column, values: np.ndarray) -> bool:
    if column.unit != "RN" and is_unit(column.unit or ""):  # RN is Campbell's record number
        return False
    steps = np.diff(values)
    if column.name and not column.name[-1].isdigit() and _COUNTER.fullmatch(" ".join(words(column.name))):
        return bool(np.mean(steps == median(steps)) > 0.6)
    return bool((steps == 1).all()) and len(values) >= (16 if column.name else 3)


def _could_be_unnamed_time(column: Column, columns: Sequence[Column]) -> bool:
    """A signal comes after it, and before it either the same times or nothing but text and counters."""
    before = [other.opening for other in columns[: column.index] if other.kind in VALUES]
    leads = all((values == np.floor(values)).all() for values in before)
    leads = leads or any(np.array_equal(values, column.opening) for values in before)
    return leads and not column.unit and any(other.kind == "number" for other in columns[column.index + 1 :])


def parse_rows(rows: Sequence[Row], columns: Sequence[Column], wanted: Sequence[Column]) -> Chunk:
    """The `wanted` columns of those rows that are data. Which rows are does not depend on `wanted`."""
    guard = [column for column in columns[:1] if column.kind != "text" and column not in wanted]
    values = _plain_values(rows, [*wanted, *guard], len(columns))
    if values is not None:
        return Chunk(values[:, : len(wanted)])
    numeric = [column for column in columns if column.kind != "text" and column.role != "empty"]
    kept: list[list[float]] = []
    skipped, unreadable = [], []
    blanks, is_timed = 0, any(column.role in ("time", "counter") for column in columns)
    for row in rows:
        if not any(map(text_of, row)):
            blanks += not is_timed and (len(row) > numeric[-1].index or len(columns) == 1)
            continue
        if blanks > 1:  # one blank row is layout, but a run of them is a dropout
            kept += [[math.nan] * len(wanted)] * blanks
        blanks = 0
        if not _is_data(row, columns[0], numeric):
            skipped.append((len(kept), row))
            continue
        merged = any(kind_of(cell) == "number" for cell in row[len(columns) :])  # two lines run together
        parsed = [c.value(row[c.index]) if c.index < len(row) else math.nan for c in wanted]
        for place, column in enumerate(wanted):
            if parsed[place] is None or (merged and place):
                unreadable.append((column, text_of(row[column.index])))
        kept.append([math.nan if v is None or (merged and p) else v for p, v in enumerate(parsed)])
    kept += [[math.nan] * len(wanted)] * (blanks if blanks > 1 else 0)
    return Chunk(np.array(kept, float).reshape(len(kept), len(wanted)), skipped, unreadable)


def _plain_values(rows: Sequence[Row], wanted: Sequence[Column], width: int) -> np.ndarray | None:
    """All rows at once, if nothing in them needs a second look."""
    lengths = set(map(len, rows))
    if len(lengths) != 1 or not max((column.index for column in wanted), default=0) < min(lengths) <= width:
        return None
    cells = list(zip(*rows, strict=True))
    values = np.empty((len(wanted), len(rows)))
    filled = False
    for into, column in zip(values, wanted, strict=True):
        own = cells[column.index]
        if column.kind == "number" and column.decimal == ".":
            try:
                into[:] = np.fromiter(map(float, own), float, len(own))
                filled = True
                continue
            except (TypeError, ValueError):
                pass
        parsed = list(map(column.value, own))
        if None in parsed:
            return None
        into[:] = parsed
    return values.T if filled or not np.isnan(values).all(axis=0).any() else None


def _is_data(row: Row, first: Column, numeric: Sequence[Column]) -> bool:
    is_labelled = first.kind != "text" and kind_of(row[0]) == "text"
    if is_labelled and (first.role != "channel" or _NOT_DATA.match(text_of(row[0]))):
        return False
    own = [(column, row[column.index]) for column in numeric if column.index < len(row)]
    if any(kind_of(cell) in VALUES and column.value(cell) is not None for column, cell in own):
        return True
    return (
        len(own) == len(numeric) and all(kind_of(cell) == "empty" for _, cell in own) and first.kind != "text"
    )


def require_wide(name: str, layout: Layout, columns: Sequence[Column]) -> None:
    """Refuses a table whose rows take turns among sensors, which would read as one jumbled channel."""
    for column in columns:
        if column.role in ("text", "status") and _SOURCE_WORDS.intersection(words(column.name)):
            labels = [text_of(row[column.index]) for row in layout.opening if column.index < len(row)]
            changes = sum(a != b for a, b in itertools.pairwise(labels))
            if 3 * changes > len(labels) >= 3 * len(set(labels)) > 3:
                raise InputError(
                    f"The rows of {name} take turns among the sensors in column {column.name!r}; "
                    "save it with a column for each sensor."
                )
