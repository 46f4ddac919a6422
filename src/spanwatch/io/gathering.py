"""Inputs to entries."""

import csv
import os
from pathlib import Path
from typing import Any

from spanwatch.io.entry import Entry


def gather(inputs: Any, *, time_from_name: str | None = None, timezone: str | None = None) -> list[Entry]:
    if isinstance(inputs, list | tuple):
        return [entry for item in inputs for entry in gather(item)]
    if isinstance(inputs, Entry):
        return [inputs]
    if not isinstance(inputs, str | os.PathLike):
        return [Entry(inputs, getattr(inputs, "name", "array"))]
    path = Path(inputs)
    if path.is_dir():
        if (path / "manifest.csv").exists():
            return gather(path / "manifest.csv")
        return gather(sorted(path.iterdir()))
    if path.suffix == ".csv" and path.exists():
        with path.open() as text:
            rows = csv.DictReader(text)
            if "file" in (rows.fieldnames or ()):
                return [
                    Entry(
                        path.parent / row["file"],
                        row["file"],
                        row.get("state") or None,
                        row.get("group") or None,
                        tuple(row.get("locations", "").split()),
                        conditions={
                            key: float(row[key]) for key in ("temperature", "gap_mm") if row.get(key)
                        },
                    )
                    for row in rows
                ]
    return [Entry(path, str(inputs))]
