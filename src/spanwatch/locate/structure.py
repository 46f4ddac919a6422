"""The structure file: a beam's spans and section, and where its sensors are."""

import difflib
import math
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from spanwatch import io
from spanwatch.errors import InputError
from spanwatch.mechanics.layout import SensedSpans
from spanwatch.stored import Stored
from spanwatch.wording import folded, listed

FEWEST_SENSORS = 4  # a shape has no scale, and a cut has a place and a size: fewer leave nothing to check
MOST_SPANS = 8
_LONGEST_SPAN_M = 400.0  # no girder is longer
_WIDEST_M = 60.0
_BEAM_KEYS = ("spans_m", "width_m", "height_m")


@dataclass(frozen=True)
class Structure(SensedSpans, Stored):
    """A uniform beam, continuous over its supports. `sensors` maps a channel to metres from the left end.

    Without `height_m`, a cut's loss of stiffness can be told but not its depth.
    """

    spans_m: tuple[float, ...]
    sensors: Mapping[str, float]
    width_m: float | None = None
    height_m: float | None = None

    def __post_init__(self) -> None:
        self._check_beam()
        self._check_sensors()

    def for_channels(self, channels: Sequence[str]) -> "Structure":
        """This structure with its sensors spelt and ordered as `channels`, which may hold others."""
        by_folded = {folded(channel): channel for channel in channels}
        placed: dict[str, float] = {}
        for name, position_m in self.sensors.items():
            channel = name if name in channels else by_folded.get(folded(name))
            if channel is None:
                raise InputError(
                    f"sensors.{name} in the structure file is no channel of the recordings; "
                    f"use their names: {listed(channels)}."
                )
            if channel in placed:
                raise InputError(f"sensors.{name} in the structure file places {channel} twice; keep one.")
            placed[channel] = position_m
        return replace(self, sensors={name: placed[name] for name in channels if name in placed})

    def _check_beam(self) -> None:
        if not 1 <= len(self.spans_m) <= MOST_SPANS:
            raise InputError(f"beam.spans_m lists {len(self.spans_m)} spans; give 1 to {MOST_SPANS}.")
        for span_m in self.spans_m:
            _check_length("beam.spans_m", span_m, _LONGEST_SPAN_M, "more than any beam spans")
        if min(self.spans_m) < max(self.spans_m) / 50:
            raise InputError(
                f"beam.spans_m holds both {min(self.spans_m):g} and {max(self.spans_m):g}; "
                "give every span in metres."
            )
        longest_m = max(self.spans_m)
        if self.width_m is not None:
            widest_m = min(3 * longest_m, _WIDEST_M)
            _check_length("beam.width_m", self.width_m, widest_m, f"too wide for a span of {longest_m:g} m")
        if self.height_m is not None:
            reason = f"too high for a span of {longest_m:g} m"
            _check_length("beam.height_m", self.height_m, longest_m / 3, reason)
            if self.height_m < longest_m / 2000:
                raise InputError(
                    f"beam.spans_m holds {longest_m:g}, over 2,000 times beam.height_m; give both in metres."
                )

    def _check_sensors(self) -> None:
        slack_m = 1e-6 * self.length_m
        for name, position_m in self.sensors.items():
            if not -slack_m <= position_m <= self.length_m + slack_m:
                raise InputError(
                    f"sensors.{name} is {position_m:g}, off the beam; give metres from its left end, "
                    f"from 0 to {self.length_m:g}{_in_metres(position_m, self.length_m)}."
                )
        moving = {
            position_m
            for position_m in self.sensors.values()
            if min(abs(position_m - support_m) for support_m in self.supports_m) > slack_m
        }
        if len(moving) < FEWEST_SENSORS:
            raise InputError(
                f"[sensors] gives {len(moving)} different places between the supports, and locating a cut "
                f"needs {FEWEST_SENSORS}; add sensors, or leave the structure file out to rank channels only."
            )
        if max(moving) < self.length_m / 20:
            raise InputError(
                f"beam.spans_m adds up to {self.length_m:g}, yet every one of [sensors] is within "
                f"{max(moving):g} of the left end; give both in metres."
            )


def read_structure(path: str | os.PathLike[str]) -> Structure:
    """Read and check a structure file: `[beam]` with `spans_m`, `width_m` and `height_m`, and `[sensors]`."""
    tables = io.read_toml(path)
    try:
        _refuse_unknown(tables, ("beam", "sensors"), "")
        beam, sensors = _table(tables, "beam"), _table(tables, "sensors")
        _refuse_unknown(beam, _BEAM_KEYS, "beam.")
        if "spans_m" not in beam:
            raise InputError("beam.spans_m is missing; add it under [beam], such as spans_m = [1.2].")
        spans = beam["spans_m"] if isinstance(beam["spans_m"], list) else [beam["spans_m"]]
        return Structure(
            tuple(_number("beam.spans_m", span) for span in spans),
            {name: _number(f"sensors.{name}", place) for name, place in _flattened(sensors)},
            **{key: _number(f"beam.{key}", beam[key]) for key in _BEAM_KEYS[1:] if key in beam},
        )
    except InputError as error:
        raise InputError(f"In {path}, {error}") from None


def _table(tables: Mapping[str, Any], name: str) -> Mapping[str, Any]:
    if not isinstance(tables.get(name), Mapping):
        raise InputError(f"the table [{name}] is missing; add a line [{name}] above its keys.")
    return tables[name]


def _flattened(sensors: Mapping[str, Any], prefix: str = "") -> Iterable[tuple[str, Any]]:
    """TOML reads a channel called `deck.1` as a table inside a table."""
    for name, value in sensors.items():
        if isinstance(value, Mapping):
            yield from _flattened(value, f"{prefix}{name}.")
        else:
            yield prefix + name.strip(), value


def _refuse_unknown(table: Mapping[str, Any], known: Sequence[str], prefix: str) -> None:
    for key in table:
        if key not in known:
            close = difflib.get_close_matches(key, known, 1)
            advice = f"did you mean {close[0]}?" if close else f"use {', '.join(known)}."
            raise InputError(f"{prefix}{key} is not a known key; {advice}")


def _number(key: str, value: Any) -> float:
    try:
        number = math.nan if isinstance(value, bool) else float(value)
    except (TypeError, ValueError, OverflowError):
        number = math.nan
    if not math.isfinite(number):
        raise InputError(f"{key} is {value!r}; give a number of metres with no unit, such as 0.15.")
    return number


def _check_length(key: str, metres: float, most_m: float, reason: str) -> None:
    if not metres > 0:
        raise InputError(f"{key} holds {metres:g}; give a length above 0, in metres.")
    if metres > most_m:
        raise InputError(f"{key} holds {metres:g}, {reason}; give metres{_in_metres(metres, most_m)}.")


def _in_metres(value: float, most_m: float) -> str:
    looks_like_millimetres = 3 * most_m <= value <= 1000 * most_m
    return f" ({value:g} mm is {value / 1000:g})" if looks_like_millimetres else ""
