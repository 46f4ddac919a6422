"""Asks whether a change of shapes is wholly one sensor's: a slightly wrong gain, or more noise of its own.

Such faults are too small to show in a channel's levels, yet far larger than a shallow cut.
"""

import numpy as np

from spanwatch.learn.principal_shapes import PrincipalShapes, diagonal
from spanwatch.segment.sensors import MIS_SCALED, SPIKING

_EXPLAINED = 2.0  # the mean square that may be left
_SUSPICIOUS = 1.7
_LEAST_GAIN = 0.02  # a cut can bend the shapes by less than this at one sensor alone
_STEPS = 10
_OTHER_SHAPE = 0.7  # cosine
_NOISIER = 3.0
_LOUDER = 1.6


def lone_culprit(shapes: PrincipalShapes, matrix: np.ndarray, shortness: float) -> tuple[int, int] | None:
    """The column and fault code of the sensor that explains (bands, channels, channels), if there is one."""
    if matrix.shape[-1] < 3 or (before := _misfit(shapes, matrix[None])[0]) < _SUSPICIOUS * shortness:
        return None
    limit = min(_EXPLAINED * shortness, before / 2)
    column, mended = _regained(shapes, matrix)
    if mended is not None and _misfit(shapes, mended[None])[0] < limit:
        return column, MIS_SCALED
    noisier = np.flatnonzero(_noisier(shapes, matrix))
    return (int(noisier[0]), SPIKING) if len(noisier) == 1 else None


def _misfit(shapes: PrincipalShapes, matrices: np.ndarray) -> np.ndarray:
    return np.mean(np.mean(shapes.deviations(matrices) ** 2, axis=(2, 3)) ** 3, axis=1) ** (1 / 3)


def _regained(shapes: PrincipalShapes, matrix: np.ndarray) -> tuple[int, np.ndarray | None]:
    """The likeliest channel, and the matrix with its gain put right by Gauss-Newton steps."""
    weights = shapes.gain_precision
    gains = shapes.gain_changes(shapes.deviations(matrix[None]))[0][0]
    column = int(np.argmax(np.abs(np.sum(weights * gains, axis=0)) / np.sqrt(weights.sum(axis=0))))
    factors, mended = np.ones(matrix.shape[-1], np.float32), matrix
    for _ in range(_STEPS):
        step = weights[:, column] @ gains[:, column] / weights[:, column].sum()
        factors[column] *= np.exp(-np.clip(step, -0.2, 0.2))
        mended = matrix * factors * factors[:, None]
        if abs(step) < 1e-4 or abs(np.log(factors[column])) < _LEAST_GAIN / 10:
            break
        gains = shapes.gain_changes(shapes.deviations(mended[None]))[0][0]
    # In one mode alone, a cut beside a sensor can pass for a gain. It cannot in two.
    error = abs(np.log(factors[column]))
    strongest = shapes.whitener[error * np.sqrt(weights[:, column]) > 3, :, 0]
    strongest = strongest / np.linalg.norm(strongest, axis=1, keepdims=True)
    two_modes = np.any(np.abs(strongest @ strongest.conj().T) < _OTHER_SHAPE)
    return column, mended if error > _LEAST_GAIN and two_modes else None


def _noisier(shapes: PrincipalShapes, matrix: np.ndarray) -> np.ndarray:
    """The channels that hold more of what no other feels, across many bands, and are the louder for it."""
    whitener = shapes.whitener.astype(complex)
    usual_power = np.sum(np.abs(np.linalg.inv(whitener)) ** 2, axis=-2)
    usual_unshared = 1 / np.sum(np.abs(whitener) ** 2, axis=-1)
    matrix = matrix / np.median(diagonal(matrix) / usual_power + 1e-30, axis=1)[:, None, None]
    power = diagonal(matrix)
    unshared = 1 / diagonal(np.linalg.inv(matrix + 1e-7 * np.eye(matrix.shape[-1])))
    louder = (power > _LOUDER * usual_power) & (unshared - usual_unshared > (power - usual_power) / 2)
    broadly = np.mean(unshared > _NOISIER * usual_unshared, axis=0) > 0.25
    return broadly & louder.any(axis=0) & ~np.any(power < usual_power / _LOUDER**2, axis=0)
