"""The history's SQLite file: its schema, its version and its transactions."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from spanwatch.errors import SpanwatchError

SCHEMA_VERSION = 1
APPLICATION_ID = int.from_bytes(b"spnw")
BUSY_TIMEOUT_S = 10.0

# Times are POSIX seconds. Whole results stand apart in `details`, so that charts scan only narrow rows.
_SCHEMA = f"""
CREATE TABLE structures (
    name TEXT PRIMARY KEY,
    first_watched REAL NOT NULL,
    last_written REAL,
    reset_at REAL,
    stale_from REAL,  -- the evidence of results from this time on has yet to be worked out
    test_settings TEXT
);
CREATE TABLE results (
    id INTEGER PRIMARY KEY,
    structure TEXT NOT NULL,
    file TEXT NOT NULL,
    at REAL NOT NULL,
    has_own_time INTEGER NOT NULL,  -- otherwise `at` is when the file was written
    signature TEXT NOT NULL,
    verdict TEXT NOT NULL,
    score REAL,
    threshold REAL,
    p_value REAL,
    z REAL,
    temperature REAL,
    modes TEXT NOT NULL,
    reasons TEXT NOT NULL,  -- one a line
    quick REAL NOT NULL DEFAULT 0,
    patient REAL NOT NULL DEFAULT 0,
    UNIQUE (structure, file)
);
CREATE INDEX results_in_time ON results (structure, at, file, score);
CREATE INDEX results_of_all ON results (at, file, structure, verdict);
CREATE INDEX results_by_verdict ON results (structure, verdict, at, file);
CREATE INDEX results_in_alarm ON results (structure, at) WHERE max(quick, patient) >= 1;
CREATE TABLE details (
    id INTEGER PRIMARY KEY REFERENCES results,
    model TEXT NOT NULL,
    result TEXT NOT NULL
);
CREATE TABLE alerts (
    id INTEGER PRIMARY KEY,
    structure TEXT NOT NULL,
    kind TEXT NOT NULL,
    subject TEXT NOT NULL,
    message TEXT NOT NULL,
    raised_at REAL NOT NULL,
    acknowledged_at REAL,
    closed_at REAL
);
CREATE UNIQUE INDEX alerts_open ON alerts (structure, kind, subject) WHERE closed_at IS NULL;
CREATE TABLE events (
    id INTEGER PRIMARY KEY,
    alert INTEGER REFERENCES alerts,
    structure TEXT NOT NULL,
    kind TEXT NOT NULL,
    body TEXT NOT NULL,
    due_at REAL,  -- when to post it next; NULL once delivered, or where no webhook was set
    held_until REAL NOT NULL DEFAULT 0,  -- a watcher is posting it
    attempts INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX events_by_structure ON events (structure, id);
CREATE INDEX events_due ON events (id) WHERE due_at IS NOT NULL;
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {SCHEMA_VERSION}
"""


class HistoryError(SpanwatchError):
    """The history cannot be read or written."""


class HistoryUnavailable(HistoryError):
    """The history is locked, or its disk is full or away. A later attempt may work."""


@contextmanager
def connect(path: Path, *, write: bool = False) -> Iterator[sqlite3.Connection]:
    """The history, with SQLite's errors put in plain words. To a reader, one not yet made is empty."""
    try:
        with closing(_for_writing(path) if write else _for_reading(path)) as db:
            db.row_factory = sqlite3.Row
            yield db
    except sqlite3.DatabaseError as error:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code in (sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CORRUPT):
            raise HistoryError(
                f"{path} is damaged or is not a spanwatch history ({error}); "
                "restore it, or give `database` a new name and the recordings will be judged afresh."
            ) from error
        advice = {
            sqlite3.SQLITE_BUSY: "close the program that is writing to it",
            sqlite3.SQLITE_FULL: "free some space on its disk",
        }.get(code, "check its disk for space and its folder for permission to write")
        raise HistoryUnavailable(
            f"The history {path} cannot be used ({error}), though nothing is lost; {advice}."
        ) from error


@contextmanager
def transaction(db: sqlite3.Connection) -> Iterator[None]:
    """All or nothing. The write lock is taken first, so what is read inside stays true."""
    db.execute("BEGIN IMMEDIATE")
    with db:
        yield


def storable(text: str) -> str:
    """SQLite takes only text, and a file's name may hold bytes that are none."""
    return text.encode(errors="backslashreplace").decode()


def _for_writing(path: Path) -> sqlite3.Connection:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise HistoryUnavailable(
            f"The folder of the history {path} cannot be made ({error.strerror}); check `database`."
        ) from error
    db = sqlite3.connect(path, timeout=BUSY_TIMEOUT_S, isolation_level=None)
    is_made = _is_made(db, path)
    _use_write_ahead_log(db)
    if not is_made:
        with transaction(db):
            if not _is_made(db, path):  # a second watcher may have been quicker
                _make(db)
    return db


def _for_reading(path: Path) -> sqlite3.Connection:
    if path.exists():
        address = f"{path.absolute().as_uri()}?mode=ro"
        db = sqlite3.connect(address, uri=True, timeout=BUSY_TIMEOUT_S, isolation_level=None)
        if _is_made(db, path):
            db.execute("BEGIN")  # one snapshot for all that is read
            return db
        db.close()
    db = sqlite3.connect(":memory:", isolation_level=None)
    _make(db)
    return db


def _use_write_ahead_log(db: sqlite3.Connection) -> None:
    """Lets readers and the watcher work at once. SQLite's busy time-out does not cover this switch."""
    deadline = time.monotonic() + BUSY_TIMEOUT_S
    while True:
        try:
            db.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.05)


def _make(db: sqlite3.Connection) -> None:
    for statement in _SCHEMA.split(";\n"):
        db.execute(statement)


def _is_made(db: sqlite3.Connection, path: Path) -> bool:
    owner, version, tables = db.execute(
        "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
    ).fetchone()
    if tables and owner != APPLICATION_ID:
        raise HistoryError(f"{path} is another program's database; give `database` another name.")
    if version > SCHEMA_VERSION:
        raise HistoryError(
            f"{path} has schema version {version} and this spanwatch reads up to {SCHEMA_VERSION}; "
            "upgrade spanwatch."
        )
    return bool(tables)
