"""Feature tables that carry their own `state` and `group` columns."""

from dataclasses import replace
from datetime import timedelta
from itertools import groupby
from os import PathLike
from pathlib import Path

import numpy as np

from spanwatch.errors import InputError
from spanwatch.io.entry import Entry
from spanwatch.io.manifest import column_key, states_of, unified
from spanwatch.io.manifest_files import rows_in
from spanwatch.io.reading import is_frame, read_feature_table
from spanwatch.io.tables.cells import text_of
from spanwatch.recording import Recording

_LABELS = ("state", "group", "file")
_HEADER_WITHIN = 50


def labelled_parts(entry: Entry) -> list[Entry]:
    """An entry for each run of rows with the same labels, or the entry itself if its table has none."""
    source = entry.source
    if not (is_frame(source) or (isinstance(source, str | PathLike) and Path(source).is_file())):
        return [entry]
    rows = rows_in(source)
    keyed = ([column_key(cell) for cell in row] for row in rows[:_HEADER_WITHIN])
    top, keys = next(((n, keys) for n, keys in enumerate(keyed) if {"state", "group"} & {*keys}), (0, None))
    if keys is None:
        return [entry]
    table = read_feature_table(source)
    texts = ([*map(text_of, row), *[""] * len(keys)] for row in rows[top + 1 :])
    body = [row for row in texts if any(row) and not row[0].startswith("#")]
    columns = [[row[keys.index(key)] if key in keys else "" for row in body] for key in _LABELS]
    if len(body) == table.samples + 1 and not any(column[0] for column in columns):  # a row of units
        columns = [column[1:] for column in columns]
    if len(columns[0]) != table.samples:
        raise InputError(
            f"{entry.file} has {len(body)} rows under its headings but {table.samples} of numbers, so their "
            "states cannot be matched; delete the rows that hold no features."
        )
    table = table.select([name for name in table.channels if column_key(name) not in _LABELS])
    values, parts, first = table.array(), [], 0
    for (state, group, _), run in groupby(
        zip(states_of(columns[0]), *map(unified, columns[1:]), strict=True)
    ):
        last = first + len(list(run))
        part = Recording.from_array(values[first:last], channels=table.channels, units=table.units)
        if table.start and table.offsets_s is not None:
            offsets_s = table.offsets_s[first:last]
            if origins := offsets_s[np.isfinite(offsets_s)][:1].tolist():
                start = table.start + timedelta(seconds=origins[0])
                part = replace(part, start=start, offsets_s=offsets_s - origins[0])
        name = f"{entry.file} rows {first + 1} to {last}"
        parts.append(
            replace(entry, source=part, file=name, state=state or entry.state, group=group or entry.group)
        )
        first = last
    return parts if len(parts) > 1 else [replace(parts[0], source=source, file=entry.file)]
