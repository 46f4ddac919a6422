"""Typed verdicts, and their JSON form."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import Any

HEALTHY_STATE = "healthy"


class Verdict(StrEnum):
    HEALTHY = "healthy"
    DAMAGED = "damaged"
    INCONCLUSIVE = "inconclusive"


@dataclass(frozen=True)
class Fault:
    """`kind` is dead, saturated, spiking, gappy, unplugged, mis-scaled or humming."""

    channel: str
    kind: str

    def __str__(self) -> str:
        return f"Sensor fault: {self.channel} is {self.kind}."


@dataclass(frozen=True)
class Location:
    """A damaged place, by its nearest channel. Intervals are 90%; `stiffness_loss` is a fraction."""

    channel: str
    probability: float
    position_m: float | None = None
    position_interval_m: tuple[float, float] | None = None
    depth_mm: float | None = None
    depth_interval_mm: tuple[float, float] | None = None
    stiffness_loss: float | None = None
    stiffness_loss_interval: tuple[float, float] | None = None


@dataclass(frozen=True)
class Mode:
    """`damping` is a fraction of critical; `baseline_hz` is the matching mode of the baseline."""

    frequency_hz: float
    damping: float
    baseline_hz: float | None = None


@dataclass(frozen=True)
class Segment:
    """A hit, a window or a row of a feature table."""

    start_s: float
    score: float | None
    verdict: Verdict


@dataclass(frozen=True)
class Result:
    """The judgement of one recording. A higher score is further from healthy.

    `p_value` is the chance that a healthy recording scores this high, and `threshold` the score above which
    the model calls damage; `segment_threshold` is that of one segment.
    `conditions` holds the temperature, and any other condition, where known.
    """

    file: str
    verdict: Verdict
    score: float | None = None
    p_value: float | None = None
    reasons: tuple[str, ...] = ()
    state: str | None = None
    faults: tuple[Fault, ...] = ()
    locations: tuple[Location, ...] = ()
    modes: tuple[Mode, ...] = ()
    segments: tuple[Segment, ...] = ()
    threshold: float | None = None
    segment_threshold: float | None = None
    state_probability: float | None = None
    depth_mm: float | None = None
    time: datetime | None = None
    conditions: Mapping[str, float] = field(default_factory=dict)

    def to_dict(self) -> dict[str, Any]:
        """The object that `check --json` prints."""
        return {
            **vars(self),
            "reasons": list(self.reasons),
            "faults": [dict(vars(fault)) for fault in self.faults],
            "locations": [_known(location) for location in self.locations],
            "modes": [_known(mode) for mode in self.modes],
            "segments": [dict(vars(segment)) for segment in self.segments],
            "time": self.time and self.time.isoformat(),
            "conditions": dict(self.conditions),
        }

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> "Result":
        """The inverse of `to_dict`."""
        typed = {
            "verdict": Verdict(data["verdict"]),
            "reasons": tuple(data["reasons"]),
            "faults": tuple(Fault(**fault) for fault in data["faults"]),
            "locations": tuple(Location(**_with_tuples(place)) for place in data["locations"]),
            "modes": tuple(Mode(**mode) for mode in data["modes"]),
            "segments": tuple(
                Segment(part["start_s"], part["score"], Verdict(part["verdict"])) for part in data["segments"]
            ),
            "time": data["time"] and datetime.fromisoformat(data["time"]),
        }
        return cls(**{**data, **typed})


@dataclass(frozen=True)
class SurveyResult:
    """One structure beside its like. `verdict` is typical, unusual or inconclusive."""

    group: str
    verdict: str
    score: float | None
    p_value: float | None
    reasons: tuple[str, ...]

    def to_dict(self) -> dict[str, Any]:
        """The object that `survey --json` prints."""
        return {**vars(self), "reasons": list(self.reasons)}


def _known(record: Location | Mode) -> dict[str, Any]:
    return {
        key: list(value) if isinstance(value, tuple) else value
        for key, value in vars(record).items()
        if value is not None
    }


def _with_tuples(record: Mapping[str, Any]) -> dict[str, Any]:
    return {key: tuple(value) if isinstance(value, list) else value for key, value in record.items()}
