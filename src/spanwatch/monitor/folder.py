"""The files in a structure's folder, and which of them have stopped changing."""

import os
import time
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from spanwatch.errors import InputError
from spanwatch.io import looks_like_recording
from spanwatch.monitor.database import storable


class File(NamedTuple):
    """`name` is the path within the folder, with forward slashes."""

    name: str
    path: str
    size: int
    written_ns: int
    changed_ns: int

    @property
    def stamp(self) -> str:
        return f"{self.size}:{self.written_ns}"

    def is_unchanged(self) -> bool:
        return stamp_of(self.path) == self.stamp


def stamp_of(path: str | Path) -> str | None:
    """Text that changes when the file's content does; None if there is no such file."""
    try:
        status = Path(path).stat()
    except OSError:
        return None
    return f"{status.st_size}:{status.st_mtime_ns}"


def list_files(folder: Path, *, leaving_out: Collection[Path] = ()) -> Iterator[File]:
    """The recordings in `folder` and below it. Links are followed, and each folder is entered once."""
    top = folder.resolve()
    left_out = {str(path.resolve()) for path in leaving_out} - {str(top)}
    waiting = [(str(top), "")]
    while waiting:
        place, prefix = waiting.pop(0)
        if (real := os.path.realpath(place)) in left_out:
            continue
        left_out.add(real)
        for item in _listing(real, shown=folder / prefix, may_vanish=bool(prefix)):
            if item.name.startswith(".") or item.name == "lost+found" or item.path in left_out:
                continue
            name = prefix + storable(item.name)
            try:
                if item.is_dir():
                    waiting.insert(len(waiting) if item.is_symlink() else 0, (item.path, f"{name}/"))
                elif item.is_file() and looks_like_recording(item.name):
                    status = item.stat()
                    yield File(name, item.path, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
            except OSError:  # moved away since the listing, or a link that leads nowhere
                continue


def _listing(place: str, *, shown: Path, may_vanish: bool) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(place) as items:
            return sorted(items, key=lambda item: item.name)
    except OSError as error:
        if may_vanish and isinstance(error, FileNotFoundError):
            return []
        raise InputError(
            f"The folder {shown} cannot be listed ({error.strerror}); check `folder` in the site file."
        ) from error


@dataclass
class Settling:
    """Holds files back until nothing has been written to them for `settle_s`."""

    settle_s: float
    _first_seen: dict[str, tuple[str, float]] = field(default_factory=dict)

    def waits(self, files: Collection[File]) -> list[float]:
        """How many more seconds each must wait; 0 if it is ready."""
        now, clock = time.time(), time.monotonic()
        earlier, self._first_seen = self._first_seen, {}
        waits = []
        for file in files:
            # A file server's clock may differ from ours, so what we have seen outweighs the file's own time.
            stamp, since = earlier.get(file.name) or (file.stamp, clock - max(now - file.written_ns / 1e9, 0))
            since = since if stamp == file.stamp else clock
            self._first_seen[file.name] = file.stamp, since
            waits.append(max(since + self.settle_s - clock, 0.0))
        return waits
