"""Principal components, scaled to the range that they span in training."""

from dataclasses import dataclass

import numpy as np

from spanwatch.stored import Stored


@dataclass(frozen=True)
class Projection(Stored):
    """`axes` is (components, features). `variance_shares` covers every component, kept or not."""

    mean: np.ndarray
    axes: np.ndarray
    low: np.ndarray
    span: np.ndarray
    variance_shares: np.ndarray

    def apply(self, features: np.ndarray) -> np.ndarray:
        """(rows, features) -> (rows, components), where the training rows lie between 0 and 1."""
        return ((features - self.mean) @ self.axes.T - self.low) / self.span


def learn_projection(features: np.ndarray, *, components: int) -> Projection:
    """Keeps the leading `components` of (rows, features), or as many as the rows vary along."""
    mean = features.mean(axis=0, dtype=np.float64)
    centred = features - mean
    _, sizes, axes = np.linalg.svd(centred, full_matrices=False)
    varying = np.count_nonzero(sizes > 1e-9 * sizes[0])
    axes = axes[: max(1, min(components, varying))]
    axes = axes * np.sign(axes[np.arange(len(axes)), np.abs(axes).argmax(axis=1)])[:, None]
    points = centred @ axes.T
    span = np.ptp(points, axis=0)
    shares = sizes**2 / (sizes @ sizes or 1)
    return Projection(mean, axes, points.min(axis=0), np.where(span > 0, span, 1), shares)
