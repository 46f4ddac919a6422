"""Turns whatever a format's library raises on a bad file into one sentence."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from spanwatch.errors import InputError, SpanwatchError


def require_file(path: Path) -> int:
    """The size of `path`, which must be an ordinary file with something in it."""
    if not path.is_file():
        if path.is_dir():
            raise InputError(f"{path} is a folder; give a file in it.")
        if path.exists():
            raise InputError(f"{path} is a pipe or a device; save what it gives as a file first.")
        raise InputError(f"{path} does not exist; check its name and folder.")
    size = path.stat().st_size
    if not size:
        raise InputError(f"{path} is empty; record, copy or export it again.")
    return size


@contextmanager
def blamed_on(name: object) -> Iterator[None]:
    """Libraries raise every kind of error on a damaged file, and Rust panics are not even `Exception`s."""
    try:
        yield
    except (SpanwatchError, ImportError):
        raise
    except PermissionError as error:
        raise InputError(f"{name} may not be read by this user; change its permissions.") from error
    except BaseException as error:
        if not isinstance(error, Exception) and type(error).__name__ != "PanicException":
            raise
        cause = getattr(error, "strerror", None) or str(error).strip().partition("\n")[0][:120].rstrip(". ")
        raise InputError(
            f"{name} is corrupt or cut short ({cause or type(error).__name__}); copy or export it again."
        ) from error
