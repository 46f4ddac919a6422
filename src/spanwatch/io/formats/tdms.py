"""National Instruments' TDMS, through npTDMS, which applies the stored scales."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from nptdms import TdmsFile
from nptdms.log import log_manager

from spanwatch.io import limits
from spanwatch.io.formats.signals import read_signals
from spanwatch.io.formats.variables import Contents, Variable
from spanwatch.io.request import CUT_SHORT, Request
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
        file = TdmsFile.read(source) if size <= limits.HELD_MAPPABLE else TdmsFile.open(source)
        if file.file_status.incomplete_final_segment:
            notes.add(CUT_SHORT)
        variables, facts = [], {f"@{key}": value for key, value in file.properties.items()}
        for group in file.groups():
            facts |= {f"{group.name}/@{key}": value for key, value in group.properties.items()}
            for channel in group.channels():
                limits.require_plausible(path, 8 * len(channel), size)
                if len(channel) and channel.properties.get("wf_xunit_string") != "Hz":
                    variables.append(
                        Variable(f"{group.name}/", channel.name, channel, _facts(channel.properties))
                    )
        yield Contents(variables, facts)


def _facts(properties: dict[str, object]) -> dict[str, object]:
    """LabVIEW writes an increment of 1 for data that were never a waveform."""
    untimed = (
        properties.get("wf_increment") == 1 and str(properties.get("wf_start_time", "1904"))[:4] <= "1904"
    )
    return {key: value for key, value in properties.items() if not (untimed and key == "wf_increment")} | {
        "in_utc": True
    }
