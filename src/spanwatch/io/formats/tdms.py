"""National Instruments' TDMS, through npTDMS, which applies the stored scales."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from nptdms import TdmsFile
from nptdms.log import log_manager

from spanwatch.errors import InputError
from spanwatch.io import limits
from spanwatch.io.formats.signals import read_signals
from spanwatch.io.formats.variables import Contents, Variable
from spanwatch.io.request import CUT_SHORT, Request
from spanwatch.io.units import size_in
from spanwatch.recording import Recording


def read(path: Path, request: Request) -> Recording:
    log_manager.console_handler.setLevel(logging.CRITICAL)  # it prints what our notes say
    notes: set[str] = set()
    recording = read_signals(partial(_opened, path, notes), request, are_channels=True)
    return replace(recording, notes=(*notes, *recording.notes))


@contextmanager
def _opened(path: Path, notes: set[str]) -> Iterator[Contents]:
    """Given an open file, npTDMS ignores the index beside it, which a power failure leaves stale."""
    size = path.stat().st_size
    with path.open("rb") as source:
        is_small = size <= limits.HELD_MAPPABLE
        file = TdmsFile.read(source) if is_small else TdmsFile.open(source)
        if file.file_status.incomplete_final_segment:
            notes.add(CUT_SHORT)
        variables, facts = [], {f"@{key}": value for key, value in file.properties.items()}
        has_spectra = False
        for group in file.groups():
            facts |= {f"{group.name}/@{key}": value for key, value in group.properties.items()}
            for channel in group.channels():
                limits.require_plausible(path, 8 * len(channel), size)
                if size_in(str(channel.properties.get("wf_xunit_string")), "frequency"):
                    has_spectra = True
                elif len(channel):
                    variables.append(
                        Variable(
                            f"{group.name}/",
                            channel.name,
                            channel if is_small else _InOrder(channel),
                            _facts(channel.properties),
                        )
                    )
        if has_spectra and not variables:
            raise InputError(f"{path.name} holds spectra, not a time record; export the time signal instead.")
        yield Contents(variables, facts)


class _InOrder:
    """Slices a channel. npTDMS would read a whole segment again for each slice of it."""

    def __init__(self, channel: Any) -> None:
        self._channel, self.shape, self.dtype = channel, (len(channel),), channel.dtype
        self._chunks: Iterator[Any] | None = None
        self._start, self._held = 0, np.empty(0)

    def __getitem__(self, part: slice) -> np.ndarray:
        if self._chunks is None or part.start < self._start:
            self._chunks, self._start, self._held = self._channel.data_chunks(), 0, np.empty(0, self.dtype)
        parts, end = [self._held] * bool(len(self._held)), self._start + len(self._held)
        while end < part.stop:
            parts.append(next(self._chunks)[:])
            end += len(parts[-1])
        values = (parts[0] if len(parts) == 1 else np.concatenate(parts))[part.start - self._start :]
        self._start, self._held = part.stop, values[part.stop - part.start :]
        return values[: part.stop - part.start]


def _facts(properties: dict[str, object]) -> dict[str, object]:
    """LabVIEW writes an increment of 1 for data that were never a waveform."""
    untimed = (
        properties.get("wf_increment") == 1 and str(properties.get("wf_start_time", "1904"))[:4] <= "1904"
    )
    facts = {**properties, "in_utc": True}
    if untimed:
        del facts["wf_increment"]
    elif isinstance(step := facts.get("wf_increment"), float):
        facts["wf_increment"] = step * (size_in(str(facts.get("wf_xunit_string")), "time") or 1.0)
    return facts
