"""Channels' names, and which channels measure vibration."""

import re
from collections.abc import Sequence

from spanwatch.io.units import has_word, is_temperature, size_in, words
from spanwatch.recording import Recording

_CONDITION_WORD = re.compile(
    r"humid|feucht|^(rh|batt?|battery|vbatt?|rssi|wind|rain|solar|baro\w*|lat|latitude|lon|longitude|altitude)$"
)
_MAGNITUDE_WORD = re.compile(
    r"^(abs|absolute|mag|magnitude|norm|total|resultant|vector|betrag|svm|tg|atotal)$"
)


def distinct(names: Sequence[str]) -> tuple[str, ...]:
    """Blank names become ch1, ch2, ... by their place, and repeated ones are numbered."""
    taken: dict[str, int] = {}
    for place, given in enumerate(names, 1):
        name = stem = given or f"ch{place}"
        while name in taken:
            taken[stem] += 1
            name = f"{stem} {taken[stem]}"
        taken[name] = 1
    return tuple(taken)


def vibration_channels(recording: Recording) -> tuple[str, ...]:
    """The channels that a vibration model uses unless told otherwise; there may be none.

    Temperature, weather, battery and position are left out, and so is a magnitude derived from other axes.
    """
    kept = [
        name
        for name, unit in zip(recording.channels, recording.units, strict=True)
        if size_in(unit, "acceleration")
        or not (is_temperature(name, unit) or has_word(name, _CONDITION_WORD) or (unit or "").startswith("%"))
    ]
    # Only names decide, so that every file of one logger gives the same answer.
    axes = [name for name in kept if not has_word(name, _MAGNITUDE_WORD) or {*words(name)} & {"x", "y", "z"}]
    return tuple(axes if len(axes) >= 3 else kept)
