"""The wavelet packet transform of eight hits at once, one in each lane of a vector register."""

import numpy as np

from spanwatch.compiled import kernel, unsigned
from spanwatch.features.lanes import LANES, add_product, load, pack, store, zero

# Outputs of each filter that are computed together. Their eight sums keep the processor's multipliers busy.
_BLOCK = 4
# Single-precision sums run over this many samples, and are then added in double precision.
_RUN = 128


@kernel
def packet_energies(hits: np.ndarray, taps: np.ndarray, level: int, out: np.ndarray) -> None:
    """Adds to `out` the energies of (hits, samples), in the tree's natural order.

    `taps` is (2 * length, LANES): the reversed low-pass and high-pass filters' taps in turn, in every lane.
    """
    samples, reach = hits.shape[1], len(taps) // 2
    lead = reach // 2 - 1
    # Each node has a margin on either side for its periodic extension, and for the last block's overrun.
    margins = reach + 2 * _BLOCK
    nodes = np.zeros((samples + ((margins + 1) << level), LANES), np.float32)
    children = np.zeros_like(nodes)
    sums = np.empty((1, LANES), np.float32)
    for first in range(0, len(hits), LANES):
        _interleave(hits, first, nodes, lead)
        length = samples
        for depth in range(level):
            half = (length + 1) // 2
            for node in range(1 << depth):
                start, low = node * (length + margins), 2 * node * (half + margins) + lead
                _extend(nodes, start + lead, length, lead)
                _split(nodes, start, taps, children, low, low + half + margins, half)
            nodes, children, length = children, nodes, half
        for node in range(1 << level):
            start = node * (length + margins) + lead
            for run in range(start, start + length, _RUN):
                energy = zero()
                for row in range(run, min(run + _RUN, start + length)):
                    energy = add_product(energy, load(nodes, row), load(nodes, row))
                store(sums, 0, energy)
                for lane in range(min(LANES, len(hits) - first)):
                    out[first + lane, node] += sums[0, lane]


@kernel
def _interleave(hits: np.ndarray, first: int, nodes: np.ndarray, start: int) -> None:
    """Spare lanes repeat the last hit."""
    a, b, c, d, e, f, g, h = [hits[min(first + lane, len(hits) - 1)] for lane in range(LANES)]
    for at in range(unsigned(hits.shape[1])):
        store(nodes, unsigned(start) + at, pack((a[at], b[at], c[at], d[at], e[at], f[at], g[at], h[at])))


@kernel
def _extend(nodes: np.ndarray, start: int, length: int, lead: int) -> None:
    """Repeats the last sample of a node of odd length, then wraps it round by `lead` on either side."""
    period = length + length % 2
    store(nodes, start + period - 1, load(nodes, start + length - 1))
    for row in range(lead):
        store(nodes, start + period + row, load(nodes, start + row))
        store(nodes, start - 1 - row, load(nodes, start + period - 1 - row))


@kernel
def _split(
    nodes: np.ndarray, start: int, taps: np.ndarray, out: np.ndarray, low: int, high: int, half: int
) -> None:
    """Writes the `half` samples of each child, from rows `low` and `high`."""
    for at in range(0, half, _BLOCK):
        low0 = low1 = low2 = low3 = high0 = high1 = high2 = high3 = zero()
        for tap in range(len(taps) // 2):
            row, low_tap, high_tap = start + 2 * at + tap, load(taps, 2 * tap), load(taps, 2 * tap + 1)
            value = load(nodes, row)
            low0, high0 = add_product(low0, low_tap, value), add_product(high0, high_tap, value)
            value = load(nodes, row + 2)
            low1, high1 = add_product(low1, low_tap, value), add_product(high1, high_tap, value)
            value = load(nodes, row + 4)
            low2, high2 = add_product(low2, low_tap, value), add_product(high2, high_tap, value)
            value = load(nodes, row + 6)
            low3, high3 = add_product(low3, low_tap, value), add_product(high3, high_tap, value)
        for child, sums in ((low, (low0, low1, low2, low3)), (high, (high0, high1, high2, high3))):
            store(out, child + at, sums[0])
            store(out, child + at + 1, sums[1])
            store(out, child + at + 2, sums[2])
            store(out, child + at + 3, sums[3])
