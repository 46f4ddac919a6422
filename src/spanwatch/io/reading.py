"""One `read` for every format."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from spanwatch.errors import InputError
from spanwatch.recording import Recording


def read(source: Any, *, rate: float | None = None, channels: Sequence[str] | None = None) -> Recording:
    if isinstance(source, str | os.PathLike):
        try:
            recording = replace(_file(Path(source)), name=str(source))
        except Exception as error:
            raise InputError(f"{source} cannot be read: {error}.") from error
    elif isinstance(source, Recording):
        recording = source
    elif callable(source):
        recording = source()
    else:
        recording = Recording.from_array(np.asarray(source))
    if recording.rate_hz is None:
        recording = replace(recording, rate_hz=rate)
    return recording.select(channels) if channels else recording


def read_feature_table(source: Any, *, channels: Sequence[str] | None = None) -> Recording:
    return replace(read(source, channels=channels), rate_hz=None)


def _file(path: Path) -> Recording:
    suffix = path.suffix.lower()
    if suffix == ".npy":
        return Recording.from_array(np.load(path))
    if suffix in (".wav", ".flac", ".ogg"):
        import soundfile

        return Recording.from_array(*soundfile.read(path, dtype="float32"), is_audio=True)
    if suffix in (".mp3", ".m4a"):
        import av

        with av.open(str(path)) as source:
            stream = source.streams.audio[0]
            sound = np.concatenate([frame.to_ndarray() for frame in source.decode(stream)], axis=1)
            return Recording.from_array(sound.T, stream.rate, is_audio=True)
    if suffix == ".xlsx":
        from python_calamine import CalamineWorkbook

        rows = CalamineWorkbook.from_path(path).get_sheet_by_index(0, load_merged_cells=False).to_python()
        names = [str(name) for name in rows.pop(0)] if isinstance(rows[0][0], str) else None
        return Recording.from_array(np.array(rows, float), channels=names)
    import polars as pl

    table = pl.read_csv(path, infer_schema_length=None).select(pl.selectors.numeric())
    rate = None
    if table.columns[0].lower().startswith("time"):
        time = table.drop_in_place(table.columns[0])
        rate = (len(time) - 1) / (time[-1] - time[0])
    return Recording.from_array(table.to_numpy().astype(float), rate, channels=table.columns)
