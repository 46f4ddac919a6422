"""Power in frequency bands."""

import numpy as np


def band_power(spectra: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """(..., bins) complex spectra -> (..., bands) mean power between consecutive bin numbers `edges`."""
    parts = spectra[..., edges[0] : edges[-1]].view(spectra.real.dtype)
    return np.add.reduceat(parts * parts, 2 * (edges[:-1] - edges[0]), axis=-1) / np.diff(edges)
