"""Sensor faults that show without a baseline."""

import numpy as np

from spanwatch.segment.cut import FAULT_KINDS

DEAD, SATURATED, SPIKING, GAPPY, UNPLUGGED, MIS_SCALED, HUMMING = range(1, len(FAULT_KINDS))


def screen(samples: np.ndarray) -> np.ndarray:
    """(windows, channels, length) -> (windows, channels) fault codes. Fills missing samples in place."""
    faults = np.zeros(samples.shape[:2], np.uint8)
    top, bottom = samples.max(axis=-1), samples.min(axis=-1)
    for window, channel in np.argwhere(~(np.isfinite(top) & np.isfinite(bottom))):
        np.nan_to_num(samples[window, channel], copy=False, posinf=0, neginf=0)
        faults[window, channel] = GAPPY
    faults[top == bottom] = DEAD
    return faults
