"""The wavelet packet transform, one hit at a time so that it stays in the cache.

Indices are unsigned in the hot loops: Numba's test for negative ones would stop them being vectorised.
"""

import numpy as np
from numba import uint64

from spanwatch.compiled import kernel

# Taps applied to the even samples, and to the odd ones, in one unrolled pass. db6 takes exactly one.
STRIDE = 6
# Samples this far under the peak are dropped, because subnormal numbers are slow.
NEGLIGIBLE = 1e-15


@kernel
def packet_energies(hits: np.ndarray, taps: np.ndarray, lead: int, level: int, out: np.ndarray) -> None:
    """Fills `out` with the energy ratios of (hits, samples), in the tree's natural order."""
    samples = hits.shape[1]
    reach = len(taps) * STRIDE
    # A node of odd length grows by one sample, so a level may hold a little more than the hit.
    nodes = np.empty(samples + (1 << level), np.float32)
    children = np.empty_like(nodes)
    even = np.empty(samples // 2 + 1 + reach, np.float32)
    odd = np.empty_like(even)
    for hit in range(len(hits)):
        _load(hits[hit], nodes)
        length = samples
        for depth in range(level):
            half = (length + 1) // 2
            for node in range(1 << depth):
                _deal(nodes, node * length, length, lead, half + reach - 1, even, odd)
                _filter(even, odd, taps, children, 2 * node * half, half)
            nodes, children, length = children, nodes, half
        total = 0.0
        for node in range(1 << level):
            out[hit, node] = _energy(nodes[node * length : (node + 1) * length])
            total += out[hit, node]
        if total != 0:
            for node in range(1 << level):
                out[hit, node] /= total


@kernel
def _load(hit: np.ndarray, nodes: np.ndarray) -> None:
    """Copies the hit at a scale where single precision can neither overflow nor underflow."""
    size = 0.0
    for index in range(uint64(len(hit))):
        size += abs(hit[index])
    scale = len(hit) / size if size != 0 else 0.0
    for index in range(uint64(len(hit))):
        value = np.float32(hit[index] * scale)
        nodes[index] = np.float32(0) if abs(value) < np.float32(NEGLIGIBLE) else value


@kernel
def _deal(
    nodes: np.ndarray, start: int, length: int, lead: int, pairs: int, even: np.ndarray, odd: np.ndarray
) -> None:
    """Deals a node's periodic extension, from `lead` samples before its start, into two piles."""
    period = length + length % 2
    first = min((lead + 1) // 2, pairs)
    last = min(max((length + lead) // 2, first), pairs)
    source, target = uint64(start + 2 * first - lead), uint64(first)
    for pair in range(uint64(last - first)):
        even[target + pair] = nodes[source + uint64(2) * pair]
        odd[target + pair] = nodes[source + uint64(2) * pair + uint64(1)]
    for low, high in ((0, first), (last, pairs)):
        position = (2 * low - lead) % period
        for edge in range(low, high):
            even[edge] = nodes[start + min(position, length - 1)]
            position = position + 1 if position + 1 < period else 0
            odd[edge] = nodes[start + min(position, length - 1)]
            position = position + 1 if position + 1 < period else 0


@kernel
def _filter(
    even: np.ndarray, odd: np.ndarray, taps: np.ndarray, out: np.ndarray, start: int, half: int
) -> None:
    """Writes the low-pass child at `start`, and the high-pass child after it."""
    low_at, high_at = uint64(start), uint64(start + half)
    for step in range(len(taps)):
        low_even, low_odd = _held(taps, step, 0, 0), _held(taps, step, 0, 1)
        high_even, high_odd = _held(taps, step, 1, 0), _held(taps, step, 1, 1)
        shift = uint64(step * STRIDE)
        for index in range(uint64(half)):
            low = out[low_at + index] if step else np.float32(0)
            high = out[high_at + index] if step else np.float32(0)
            for tap in range(STRIDE):
                at = shift + index + uint64(tap)
                low += low_even[tap] * even[at] + low_odd[tap] * odd[at]
                high += high_even[tap] * even[at] + high_odd[tap] * odd[at]
            out[low_at + index] = low
            out[high_at + index] = high


@kernel
def _held(taps: np.ndarray, step: int, band: int, phase: int) -> tuple[float, ...]:
    """A tuple, which the compiler may keep in registers."""
    row = taps[step, band, phase]
    return row[0], row[1], row[2], row[3], row[4], row[5]


@kernel
def _energy(node: np.ndarray) -> float:
    total = 0.0
    for index in range(uint64(len(node))):
        total += node[index] * node[index]
    return total
