"""The last section of every report: how it was made."""

import hashlib
import os
import platform
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

from spanwatch import __version__
from spanwatch.io.entry import Entry
from spanwatch.report.pages import Facts, Part, Section, Table

_FOLDED_PAST = 12


def provenance(facts: Mapping[str, object], entries: Iterable[Entry] = ()) -> Section:
    """`facts`, then the time and versions, then each input's hash."""
    versions = (
        f"spanwatch {__version__}, Python {platform.python_version()}, "
        f"NumPy {version('numpy')}, SciPy {version('scipy')}"
    )
    made = {**facts, "Made": f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC", "Versions": versions}
    rows = [(entry.file, file_hash(entry.source)) for entry in entries]
    parts: list[Part] = [Facts(made)]
    if rows:
        table = Table(("Input", "SHA-256"), rows)
        parts.append(
            Section(f"The hashes of {len(rows):,} inputs", [table], True)
            if len(rows) > _FOLDED_PAST
            else table
        )
    return Section("How this was made", parts)


def file_hash(source: object) -> str:
    if not isinstance(source, str | os.PathLike):
        return "not read from a file"
    try:
        if Path(source).is_file():
            with Path(source).open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        pass
    return "the file cannot be read"


def listed(settings: Mapping[str, object]) -> str | None:
    """KEY=VALUE words, as `--set` takes them."""
    shown = {name: f"{value:g}" if isinstance(value, float) else value for name, value in settings.items()}
    return (
        ", ".join(f"{name}={value}" for name, value in shown.items() if value not in (None, (), [], {}))
        or None
    )
