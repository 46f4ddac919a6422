"""`Stored` objects as a ZIP of one JSON document and plain arrays. Nothing is pickled."""

import json
import math
import zipfile
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from datetime import datetime
from importlib import import_module
from pathlib import Path
from typing import IO, Any

import numpy as np

from spanwatch.errors import ModelFileError
from spanwatch.io.entry import Entry
from spanwatch.stored import Stored

_DOCUMENT = "model.json"
_PACKAGE = "spanwatch."
LARGEST_BYTES = 4 * 2**30
# What a damaged file can raise, from the ZIP layer to a dataclass with the wrong fields.
DAMAGE = (
    zipfile.BadZipFile,
    ArithmeticError,
    AttributeError,
    EOFError,
    ImportError,
    LookupError,
    OSError,
    RuntimeError,
    TypeError,
    ValueError,
)


def dump(file: IO[bytes], header: Mapping[str, Any], content: Any) -> None:
    """Equal content gives equal bytes."""
    arrays: list[np.ndarray] = []
    document = json.dumps({**header, "content": _encoded(content, arrays, "model")}, allow_nan=False)
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_DOCUMENT), document)
        for number, array in enumerate(arrays):
            with archive.open(zipfile.ZipInfo(f"{number}.npy"), "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)


def read_document(archive: zipfile.ZipFile) -> dict[str, Any]:
    """The header, with the encoded object under "content"."""
    members = archive.infolist()
    if (
        any(member.compress_type for member in members)
        or sum(one.file_size for one in members) > LARGEST_BYTES
    ):
        raise ValueError("compressed or too large")
    return dict(json.loads(archive.read(_DOCUMENT)))


def decoded(value: Any, archive: zipfile.ZipFile) -> Any:
    if isinstance(value, list):
        return tuple(decoded(item, archive) for item in value)
    if not isinstance(value, dict):
        return value
    if "array" in value:
        with archive.open(f"{value['array']}.npy") as member:
            return np.lib.format.read_array(member, allow_pickle=False)
    if "float" in value:
        return float(value["float"])
    if "time" in value:
        return datetime.fromisoformat(value["time"])
    parts = {name: decoded(item, archive) for name, item in value["fields"].items()}
    if "type" not in value:
        return parts
    module, name = value["type"].rsplit(".", 1)
    kind = getattr(import_module(_PACKAGE + module), name)
    if not issubclass(kind, Stored | Entry):
        raise TypeError(value["type"])
    return kind(**parts)


def _encoded(value: Any, arrays: list[np.ndarray], where: str) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": str(value)}
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Path):
        return str(value)
    if isinstance(value, datetime):
        return {"time": value.isoformat()}
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        arrays.append(value)
        return {"array": len(arrays) - 1}
    if isinstance(value, tuple | list):
        return [_encoded(item, arrays, where) for item in value]
    if isinstance(value, Mapping) and all(isinstance(key, str) for key in value):
        return {"fields": {key: _encoded(item, arrays, key) for key, item in value.items()}}
    kind = type(value)
    if isinstance(value, Stored | Entry) and is_dataclass(value) and kind.__module__.startswith(_PACKAGE):
        parts = {
            one.name: _encoded(getattr(value, one.name), arrays, one.name)
            for one in fields(value)
            if one.init
        }
        return {"type": f"{kind.__module__.removeprefix(_PACKAGE)}.{kind.__name__}", "fields": parts}
    raise ModelFileError(
        f"The model cannot be saved: its {where}, {getattr(value, '__name__', kind.__name__)}, could only be "
        "stored with pickle, which model files never hold. Use it from Python, and fit it again when needed."
    )
