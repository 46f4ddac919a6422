"""Storing and listing results. A recording is its structure and its path within the structure's folder."""

import json
import math
import os
import sqlite3
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from spanwatch.errors import SettingError
from spanwatch.io import period, require_table_name, write_table
from spanwatch.monitor.database import connect, storable
from spanwatch.monitor.sequential import DAY_S, normal_score
from spanwatch.monitor.site import Site
from spanwatch.results import Result, Verdict

_FIRST_COLUMNS = ("structure", "time", "file", "verdict", "score", "threshold", "p_value", "state")


@dataclass(frozen=True)
class Judged:
    """`signature` changes whenever the file should be judged again. `model` is the model's digest."""

    result: Result
    signature: str
    written_at: float
    model: str


@dataclass(frozen=True)
class Selection:
    """Which results to list. The period is half-open, and None leaves a choice open."""

    structure: str | None = None
    start: datetime | None = None
    end: datetime | None = None
    verdict: str | None = None

    def where(self) -> tuple[str, list[Any]]:
        """An SQL condition and its parameters."""
        tests = {
            "structure = ?": self.structure,
            "at >= ?": self.start and self.start.timestamp(),
            "at < ?": self.end and self.end.timestamp(),
            "verdict = ?": self.verdict,
        }
        given = {test: value for test, value in tests.items() if value is not None}
        return " AND ".join(given) or "1", list(given.values())


def moment(posix: float) -> datetime:
    return datetime.fromtimestamp(posix, UTC)


def iso_time(posix: float) -> str:
    return moment(posix).isoformat(timespec="seconds")


def state_of(db: sqlite3.Connection, structure: str) -> sqlite3.Row:
    """The structure's own row, or None if it has never been watched."""
    return db.execute("SELECT * FROM structures WHERE name = ?", (structure,)).fetchone()


def enrol(db: sqlite3.Connection, structure: str, now: float) -> sqlite3.Row:
    """The structure's own row, made on first use."""
    db.execute("INSERT OR IGNORE INTO structures (name, first_watched) VALUES (?, ?)", (structure, now))
    return state_of(db, structure)


def signatures(db: sqlite3.Connection, structure: str) -> dict[str, str]:
    return dict(db.execute("SELECT file, signature FROM results WHERE structure = ?", (structure,)))


def store(db: sqlite3.Connection, structure: str, batch: Sequence[Judged], now: float) -> None:
    """Adds or replaces each recording's row. Call it inside a transaction."""
    state = enrol(db, structure, now)
    stale_from = math.inf if state["stale_from"] is None else state["stale_from"]
    last_written = state["last_written"] or 0.0
    for judged in batch:
        result, written_at = judged.result, min(judged.written_at, now)
        body = {"structure": structure, **result.to_dict()}
        body["time"] = body["time"] or iso_time(written_at)
        at, has_own_time = (result.time.timestamp(), True) if result.time else (written_at, False)
        if at > now + DAY_S:
            # Left in the future, it would pass for the latest news until that day came.
            at, has_own_time = written_at, False
            body["reasons"].append("Its time is in the future, so it is placed by when its file was written.")
        earlier = db.execute(
            "SELECT id, at FROM results WHERE structure = ? AND file = ?", (structure, result.file)
        ).fetchone()
        columns = {
            "id": earlier and earlier["id"],
            "structure": structure,
            "at": at,
            "has_own_time": has_own_time,
            "signature": judged.signature,
            **{name: body[name] for name in ("file", "verdict", "score", "threshold", "p_value")},
            "z": normal_score(result),
            "temperature": result.conditions.get("temperature"),
            "modes": _frequencies(result),
            "reasons": storable("\n".join(body["reasons"])),
        }
        row = db.execute(
            f"INSERT OR REPLACE INTO results ({', '.join(columns)}) VALUES ({', '.join('?' * len(columns))})",
            tuple(columns.values()),
        ).lastrowid
        db.execute("INSERT OR REPLACE INTO details VALUES (?, ?, ?)", (row, judged.model, json.dumps(body)))
        stale_from = min(stale_from, at, earlier["at"] if earlier else at)
        last_written = max(last_written, written_at)
    if batch:
        db.execute(
            "UPDATE structures SET stale_from = ?, last_written = ? WHERE name = ?",
            (stale_from, last_written, structure),
        )


def newest(db: sqlite3.Connection, selection: Selection, most: int | None, *, skip: int = 0) -> list[int]:
    """The ids of the chosen results, newest first."""
    if most is not None and not 0 < most < 2**63:
        raise SettingError(f"--last is {most}; give a count of 1 or more.")
    where, values = selection.where()
    rows = db.execute(
        f"SELECT id FROM results WHERE {where} ORDER BY at DESC, file DESC, structure DESC LIMIT ? OFFSET ?",
        (*values, -1 if most is None else most, skip),
    )
    return [row for (row,) in rows]


def texts(
    db: sqlite3.Connection, selection: Selection, *, last: int | None = None, skip: int = 0
) -> Iterator[str]:
    """Each chosen result as JSON, oldest first: all, or the `last` so many before the newest `skip`."""
    for row in reversed(newest(db, selection, last, skip=skip)):
        yield details(db, row)["result"]


def brief(db: sqlite3.Connection, row: int) -> tuple[str, Result]:
    """The structure, and a result with only its file, verdict, score, p-value, reasons and time."""
    structure, file, verdict, score, p_value, reasons, at = db.execute(
        "SELECT structure, file, verdict, score, p_value, reasons, at FROM results WHERE id = ?", (row,)
    ).fetchone()
    return structure, Result(
        file, Verdict(verdict), score, p_value, tuple(reasons.splitlines()), time=moment(at)
    )


def details(db: sqlite3.Connection, row: int) -> sqlite3.Row:
    """The whole `result` as JSON, and the digest of its `model`; None if there is no such row."""
    # As text, an id too large for SQLite is simply not found.
    return db.execute("SELECT result, model FROM details WHERE id = ?", (str(row),)).fetchone()


def newest_time(db: sqlite3.Connection, structure: str) -> float | None:
    return db.execute("SELECT max(at) FROM results WHERE structure = ?", (structure,)).fetchone()[0]


def count(db: sqlite3.Connection, selection: Selection) -> int:
    where, values = selection.where()
    return db.execute(f"SELECT count(*) FROM results WHERE {where}", values).fetchone()[0]


def parse(text: str) -> tuple[str, Result]:
    """The structure and the result in one of `texts`."""
    body = json.loads(text)
    return body.pop("structure"), Result.from_dict(body)


def select(
    site: Site,
    structure: str | None = None,
    *,
    since: str | None = None,
    until: str | None = None,
    verdict: str | None = None,
) -> Selection:
    """A selection as users type it. Times are in the structure's zone, or the one that all share."""
    chosen = site.structure if structure is None else (site.named(structure),)
    zones = {each.timezone for each in chosen}
    start, end = period(since, until, zones.pop() if len(zones) == 1 else None)
    return Selection(structure and chosen[0].name, start, end, verdict)


def read_json(site: Site, selection: Selection | None = None, *, last: int | None = None) -> Iterator[str]:
    """Each stored result as one line of JSON, oldest first."""
    with connect(site.database) as db:
        yield from texts(db, selection or Selection(), last=last)


def read_history(
    site: Site, selection: Selection | None = None, *, last: int | None = None
) -> Iterator[tuple[str, Result]]:
    """Each stored result with its structure's name, oldest first."""
    return map(parse, read_json(site, selection, last=last))


def read_briefs(
    site: Site, selection: Selection | None = None, *, last: int | None = None
) -> Iterator[tuple[str, Result]]:
    """As `read_history`, but much quicker, with only what `brief` gives."""
    with connect(site.database) as db:
        yield from (brief(db, row) for row in reversed(newest(db, selection or Selection(), last)))


def export(
    site: Site, path: str | os.PathLike[str], selection: Selection | None = None, *, last: int | None = None
) -> int:
    """Writes a CSV or Parquet table with a row for each result, and returns their number."""
    require_table_name(path)
    rows = [_flat(json.loads(text)) for text in read_json(site, selection, last=last)]
    names = dict.fromkeys(_FIRST_COLUMNS) | {name: None for row in rows for name in row}
    write_table({name: [row.get(name) for row in rows] for name in names}, path)
    return len(rows)


def _flat(body: dict[str, Any]) -> dict[str, Any]:
    place: dict[str, Any] = next(iter(body["locations"]), {})
    return {
        **body["conditions"],
        **{name: body[name] for name in _FIRST_COLUMNS},
        "location": place.get("channel"),
        "position_m": place.get("position_m"),
        "depth_mm": place.get("depth_mm", body["depth_mm"]),
        "faults": "; ".join(f"{fault['channel']} {fault['kind']}" for fault in body["faults"]) or None,
        "reasons": " ".join(body["reasons"]) or None,
        **{f"frequency_{number}_hz": mode["frequency_hz"] for number, mode in enumerate(body["modes"], 1)},
    }


def _frequencies(result: Result) -> str:
    """Pairs of the baseline's frequency, which names the mode, and this recording's."""
    pairs = [(mode.baseline_hz, mode.frequency_hz) for mode in result.modes if mode.baseline_hz]
    return json.dumps([(round(baseline, 4), round(found, 4)) for baseline, found in pairs])
