"""The published methods need every channel, so they set aside each segment that has a faulty one."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from spanwatch.model.description import Description
from spanwatch.results import Fault
from spanwatch.segment.cut import FAULT_KINDS


@dataclass(frozen=True)
class Screening:
    """`usable` has one flag for each segment. The rest are as in `Assessment`."""

    usable: np.ndarray
    faults: tuple[Fault, ...] = ()
    notes: tuple[str, ...] = ()
    unjudged: str | None = None
    doubt: str | None = None

    @classmethod
    def of(cls, description: Description, channels: Sequence[str]) -> "Screening":
        usable = usable_rows(description)
        if usable.all():
            return cls(usable)
        codes = description.arrays.get("faults", np.zeros((0, len(channels)), int))
        faults = tuple(
            Fault(channel, FAULT_KINDS[np.bincount(column[column > 0]).argmax()])
            for channel, column in zip(channels, codes.T, strict=True)
            if column.any()
        )
        cause = " and ".join(f"{fault.channel} is {fault.kind}" for fault in faults) or "values are missing"
        lost = np.count_nonzero(~usable)
        said = (
            f"In {lost} of {len(usable)} segments {cause}, and the published method needs every channel; "
            "check the sensors."
        )
        if not usable.any():
            return cls(usable, faults, unjudged=said)
        return cls(usable, faults, doubt=said) if 2 * lost > len(usable) else cls(usable, faults, (said,))


def usable_rows(description: Description) -> np.ndarray:
    """Flags the segments whose features are all known and whose sensors are all sound."""
    usable = np.isfinite(description.features).all(axis=1)
    if "faults" in description.arrays:
        usable &= ~description.arrays["faults"].any(axis=1)
    return usable


def usable_features(descriptions: Sequence[Description]) -> np.ndarray:
    """The (segments, features) of all usable segments."""
    return np.concatenate([one.features[usable_rows(one)] for one in descriptions], dtype=np.float64)
