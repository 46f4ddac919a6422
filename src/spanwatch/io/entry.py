"""One recording to be read, with what is known about it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any


@dataclass(frozen=True)
class Entry:
    """A row of a manifest, a file of a folder, or data in memory.

    `source` is anything that `read` takes, or a picklable function of no arguments that returns a
    `Recording`. `file` is the name shown to users. `group` is None where none was given. `time` has a
    time zone. `depths_mm` is one depth for each of `locations`, or a single one. `conditions` holds the
    manifest's other numeric columns, such as `temperature`, under lower-case names.
    """

    source: Any
    file: str
    state: str | None = None
    group: str | None = None
    locations: tuple[str, ...] = ()
    depths_mm: tuple[float, ...] = ()
    time: datetime | None = None
    conditions: Mapping[str, float] = field(default_factory=dict)
