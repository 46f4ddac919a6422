"""Learns the patterns in which channels move together in each band, and measures departures from them.

In the coordinates of the baseline's principal shapes, a healthy cross-spectral matrix is diagonal, whatever
the strength of each shape. A changed shape leaks into the others, and so shows off the diagonal.
"""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from spanwatch.stored import Stored

_RIDGE = 1e-6  # of the strongest shape: float32 cross-spectra hold nothing finer
_PRIOR_SAMPLES = 8
_LEAST_VARIANCE = 1e-6
_STANDS_OUT = 2.0  # times the largest variance that chance gives a direction
_SWELL = 1.0


@dataclass(frozen=True)
class PrincipalShapes(Stored):
    """`whitener` is (bands, channels, shapes), strongest first. `mean` and the scales are (bands, 2, pairs).

    Leaks are divided by `scale`, lose the share `discounts` of their part along `drifts`, the directions in
    which the baseline wanders, and are divided by `spread`.
    """

    whitener: np.ndarray
    ridge: np.ndarray
    mean: np.ndarray
    scale: np.ndarray
    drifts: np.ndarray
    discounts: np.ndarray
    spread: np.ndarray

    def deviations(self, matrices: np.ndarray) -> np.ndarray:
        """(rows, bands, channels, channels) -> (rows, bands, 2, pairs), each about standard normal.

        The axis of 2 is the real and the imaginary part. The first `channels - 1` pairs hold the strongest shape.
        """
        return self._standard(_leaks(matrices, self.whitener, self.ridge) - self.mean)

    def gain_changes(self, matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(bands, channels): the small relative change of one channel that best explains a band, and its t."""
        whitener = self.whitener.astype(complex)
        shapes = np.linalg.inv(whitener).conj().swapaxes(-1, -2)
        i, j = _pairs(whitener.shape[-1])
        change = whitener[..., i].conj() * shapes[..., j] + shapes[..., i].conj() * whitener[..., j]
        effects = np.stack([change.real, change.imag], axis=-2) / (self.scale * self.spread)[:, None]
        size = np.sqrt(np.sum(effects**2, axis=(2, 3))) + 1e-30
        t = np.sum(effects * self.deviations(matrix[None])[0, :, None], axis=(2, 3)) / size
        return t / size, t

    def _standard(self, centred: np.ndarray) -> np.ndarray:
        rows = (centred / self.scale).reshape(len(centred), -1)
        rows -= (rows @ self.drifts.T * self.discounts) @ self.drifts
        return rows.reshape(centred.shape) / self.spread


def fit_principal_shapes(matrices: np.ndarray) -> PrincipalShapes:
    """Learns from Hermitian matrices of (samples, bands, channels, channels), with two channels or more."""
    average = levelled(matrices).mean(axis=0, dtype=complex)
    units = np.exp(-np.log(diagonal(average) + 1e-30).mean(axis=0) / 2)
    strengths, shapes = np.linalg.eigh(average * units * units[:, None])
    strengths, shapes = np.maximum(strengths[:, ::-1], 0), shapes[..., ::-1]
    ridge = _RIDGE * strengths[:, :1] + 1e-30
    whitener = (units[:, None] * shapes / np.sqrt(strengths + ridge)[:, None]).astype(np.complex64)
    ridge = (ridge / (strengths + ridge)).astype(np.float32)

    leaks = _leaks(matrices, whitener, ridge)
    mean = leaks.mean(axis=0)
    centred = leaks - mean
    scale = np.sqrt(np.median(np.mean(centred**2, axis=0), axis=(1, 2), keepdims=True) + _LEAST_VARIANCE)
    drifts, discounts = _drifts((centred / scale).reshape(len(leaks), -1))
    draft = PrincipalShapes(whitener, ridge, mean, scale, drifts, discounts, np.ones_like(mean))
    freedom = max(len(leaks) - 1, 1)
    own = np.sum(draft._standard(centred) ** 2, axis=0) / freedom
    pooled = own.mean(axis=(1, 2), keepdims=True)
    variance = (freedom * own + _PRIOR_SAMPLES * pooled) / (freedom + _PRIOR_SAMPLES)
    return replace(draft, spread=np.sqrt(variance + _LEAST_VARIANCE / scale**2))


def diagonal(matrices: np.ndarray) -> np.ndarray:
    return matrices.diagonal(axis1=-2, axis2=-1).real


def levelled(matrices: np.ndarray) -> np.ndarray:
    """Each matrix divided by the geometric mean of its diagonal."""
    return matrices * np.exp(-np.log(diagonal(matrices) + 1e-30).mean(axis=-1))[..., None, None]


@cache
def _pairs(count: int) -> tuple[np.ndarray, ...]:
    return np.triu_indices(count, 1)


def _leaks(matrices: np.ndarray, whitener: np.ndarray, ridge: np.ndarray) -> np.ndarray:
    """The coherency of each pair of shapes, or the weaker one's regression on the stronger if that is less.

    Coherency stays true when noise swells the weak shapes, and regression when traffic swells the strong.
    """
    white = whitener.conj().swapaxes(-1, -2) @ levelled(matrices) @ whitener
    i, j = _pairs(white.shape[-1])
    power = np.maximum(diagonal(white), 0) + ridge
    stronger, weaker = power[..., i], power[..., j]
    leaks = white[..., i, j] / np.sqrt(stronger * np.maximum(_SWELL * stronger, weaker))
    return np.stack([leaks.real, leaks.imag], axis=-2)


def _drifts(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The directions whose variance is far past the edge of Marchenko and Pastur's law."""
    count, width = rows.shape
    squares, vectors = np.linalg.eigh((rows @ rows.T).astype(float))
    rank = max(min(count - 1, width), 1)
    edge = np.median(squares[-rank:]) * (1 + np.sqrt(rank / max(count, width))) ** 2
    chosen = np.flatnonzero(squares > _STANDS_OUT * edge + 1e-9)[::-1][: count // 4]
    drifts = vectors[:, chosen].T @ rows / np.sqrt(squares[chosen])[:, None]
    return drifts.astype(np.float32), (1 - np.sqrt(edge / squares[chosen] / width * rank)).astype(np.float32)
