"""Tables for use elsewhere."""

import os
from collections.abc import Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np

from spanwatch.errors import SettingError
from spanwatch.io.writing import atomic

_FORMULA = r"^(\s*[=+\-@]|[\t\r])"
_SEPARATORS = {".csv": ",", ".txt": ",", ".tsv": "\t", "": ","}


def require_table_name(path: str | os.PathLike[str]) -> str:
    """The suffix of a table to be written. Call it before long work, to fail early."""
    suffix = Path(path).suffix.lower()
    if suffix not in (*_SEPARATORS, ".parquet"):
        raise SettingError(f"{path} cannot be written as {suffix}; end its name with .csv, .tsv or .parquet.")
    return suffix


def write_table(columns: Mapping[str, Sequence[Any] | np.ndarray], path: str | os.PathLike[str]) -> None:
    """Writes CSV, TSV or Parquet by the name's ending, atomically. None and NaN are empty cells.

    In text formats, times are ISO 8601, and text that a spreadsheet would run gets an apostrophe before it.
    """
    import polars as pl

    suffix = require_table_name(path)
    as_text = suffix != ".parquet"
    series = [pl.Series(name, _cells(cells, as_text), strict=False) for name, cells in columns.items()]
    table = pl.DataFrame(series).fill_nan(None)
    with atomic(path) as draft, draft.open("wb") as out:
        if not as_text:
            table.write_parquet(out)
            return
        table.columns = pl.Series(table.columns, dtype=pl.String).str.replace(_FORMULA, "'$1").to_list()
        table = table.with_columns(pl.col(pl.String).str.replace(_FORMULA, "'$1"))
        table.write_csv(out, separator=_SEPARATORS[suffix])


def _cells(cells: Sequence[Any] | np.ndarray, as_text: bool) -> Sequence[Any] | np.ndarray:
    if isinstance(cells, np.ndarray) and cells.dtype.kind in "biuf":
        return cells
    return [_cell(cell, as_text) for cell in cells]


def _cell(cell: Any, as_text: bool) -> Any:
    if isinstance(cell, str):  # a file's name may hold bytes that are not UTF-8
        return cell.encode(errors="replace").decode()
    return cell.isoformat() if as_text and isinstance(cell, datetime) else cell
