"""The numbers of a structure's control chart, thinned so that any history draws quickly."""

import json
import sqlite3
from itertools import pairwise
from typing import Any

import numpy as np

from spanwatch.monitor.history import Selection, count, moment

MOST_POINTS = 600
_COLUMNS = "id, at, file, verdict, score, threshold, p_value, temperature, modes, quick, patient"


def trend(db: sqlite3.Connection, selection: Selection) -> tuple[list[dict[str, Any]], int]:
    """Points in order of time, and the number of results that they stand for.

    Past `MOST_POINTS`, each stretch of the period shows its highest-scoring recording, so no peak is lost.
    """
    where, values = selection.where()
    total = count(db, selection)
    if total <= MOST_POINTS:
        rows = db.execute(
            f"SELECT {_COLUMNS} FROM results WHERE {where} ORDER BY at, file", values
        ).fetchall()
    else:
        rows = [
            db.execute(f"SELECT {_COLUMNS} FROM results WHERE id = ?", (row,)).fetchone()
            for row in _highest_of_each_stretch(db, selection)
        ]
    return [_point(row) for row in rows], total


def _highest_of_each_stretch(db: sqlite3.Connection, selection: Selection) -> list[int]:
    where, values = selection.where()
    first, last = (
        db.execute(f"SELECT {end}(at) FROM results WHERE {where}", values).fetchone()[0]
        for end in ("min", "max")
    )
    # SQLite takes the other columns from the row that holds the maximum.
    found = (
        db.execute(
            "SELECT id, max(score) FROM results WHERE structure = ? AND at >= ? AND at < ?",
            (selection.structure, *stretch),
        ).fetchone()["id"]
        for stretch in pairwise(np.linspace(first, last + 1e-3, MOST_POINTS + 1).tolist())
    )
    return [row for row in found if row is not None]


def _point(row: sqlite3.Row) -> dict[str, Any]:
    point = dict(row)
    point["time"] = moment(point.pop("at")).isoformat(timespec="seconds")
    point["modes"] = [
        {"baseline_hz": base, "frequency_hz": found} for base, found in json.loads(row["modes"])
    ]
    point["evidence"] = {"quick": point.pop("quick"), "patient": point.pop("patient")}
    return point
