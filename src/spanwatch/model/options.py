"""The keyword options of `fit`, `train`, `check` and their like, sorted by what they govern."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from datetime import datetime
from os import PathLike
from typing import TYPE_CHECKING, Any, TypedDict

from spanwatch.errors import SettingError
from spanwatch.model.layout import KINDS
from spanwatch.stored import Stored

if TYPE_CHECKING:
    from spanwatch.locate import Structure

DEFAULT_FALSE_ALARM = 0.01
FilePath = str | PathLike[str]


class ReadingOptions(TypedDict, total=False):
    rate: float | None
    time_from_name: str | None
    timezone: str | None
    since: str | datetime | None
    until: str | datetime | None
    temperature_log: FilePath | None
    largest_gap_s: float | None
    jobs: int | None
    scheduler: str | None


class LearningOptions(ReadingOptions, total=False):
    kind: str | None
    channels: Sequence[str] | None
    false_alarm: float | None
    temperature: str | None
    compensate: Sequence[str] | str | None
    structure: FilePath | None
    seed: int
    method: str
    settings: Mapping[str, Any]
    features: Callable[..., Any] | None
    estimator: Any


@dataclass(frozen=True)
class Reading:
    """How inputs are found, timed and read.

    `usual_pattern` gives a time to the names that fit it. `log_column` is the log's temperature.
    """

    rate: float | None = None
    time_from_name: str | None = None
    timezone: str | None = None
    since: str | datetime | None = None
    until: str | datetime | None = None
    temperature_log: FilePath | None = None
    largest_gap_s: float = 3 * 3600
    jobs: int | None = None
    scheduler: str | None = None
    usual_pattern: str | None = None
    log_column: str | None = None

    def __post_init__(self) -> None:
        if self.rate is not None and not 0 < self.rate < math.inf:
            raise SettingError(f"The rate is {self.rate}; give the samples a second as a positive number.")
        if not self.largest_gap_s > 0:
            raise SettingError(f"The largest gap is {self.largest_gap_s}; give a positive number of seconds.")


@dataclass(frozen=True)
class Learning(Stored):
    """What is to be learnt, whichever the recipe."""

    kind: str | None = None
    channels: tuple[str, ...] | None = None
    false_alarm: float | None = None
    temperature: str | None = None
    compensate: tuple[str, ...] = ()
    structure: "Structure | None" = None
    seed: int = 0

    def __post_init__(self) -> None:
        if self.kind not in (None, *KINDS):
            raise SettingError(f"The kind is {self.kind!r}; choose from {', '.join(KINDS)}.")
        if self.false_alarm is not None and not 1e-9 <= self.false_alarm < 0.5:
            raise SettingError(
                f"The false-alarm rate is {self.false_alarm:g}; give a fraction from 1e-9 to under 0.5, "
                "such as 0.01 for 1%."
            )


@dataclass(frozen=True)
class Recipe:
    """A method with any of its settings changed, or with a stage swapped for the user's own.

    `features` turns one segment, (samples,) for sound and (channels, samples) for vibration, into a vector;
    it is also given `rate_hz` if it has a parameter of that name. `estimator` is a scikit-learn outlier
    detector for `fit`, or a classifier for `train`.
    """

    method: str = "auto"
    settings: Mapping[str, Any] = field(default_factory=dict)
    features: Callable[..., Any] | None = None
    estimator: Any = None
    name: str | None = None

    @property
    def label(self) -> str:
        parts = [self.method, *(f"{key}={value}" for key, value in self.settings.items())]
        if self.features is not None:
            parts.append(getattr(self.features, "__name__", "own features"))
        if self.estimator is not None:
            parts.append(type(self.estimator).__name__)
        return self.name or " ".join(parts)


def reading_from(options: Mapping[str, Any]) -> Reading:
    _refuse_unknown(options, ReadingOptions)
    return Reading(**_fields_of(Reading, options))


def sort_options(options: Mapping[str, Any]) -> tuple[Reading, Learning, Recipe]:
    _refuse_unknown(options, LearningOptions)
    learning = _fields_of(Learning, options)
    for name in learning.keys() & {"channels", "compensate"}:
        learning[name] = (learning[name],) if isinstance(learning[name], str) else tuple(learning[name])
    if isinstance(learning.get("structure"), str | PathLike):
        from spanwatch.locate import read_structure

        learning["structure"] = read_structure(learning["structure"])
    return (
        Reading(**_fields_of(Reading, options), log_column=options.get("temperature")),
        Learning(**learning),
        Recipe(**_fields_of(Recipe, options)),
    )


def _fields_of(kind: type, options: Mapping[str, Any]) -> dict[str, Any]:
    return {part.name: options[part.name] for part in fields(kind) if options.get(part.name) is not None}


def _refuse_unknown(options: Mapping[str, Any], allowed: Any) -> None:
    for name in options.keys() - allowed.__optional_keys__:
        raise SettingError(
            f"There is no option {name!r}; choose from {', '.join(allowed.__annotations__)}. "
            "A method's own settings go in settings={...}."
        )
