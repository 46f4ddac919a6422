import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spanwatch.features import band_spectra


def test_cross_spectra_agree_with_outer_products():
    spectra = np.random.default_rng(0).standard_normal((2, 3, 60)).view(complex)
    matrices = band_spectra.hermitian(band_spectra.cross_spectra(spectra, (2, 10, 25)))
    part = spectra[..., 10:25]
    np.testing.assert_allclose(matrices[:, 1], np.einsum("wif,wjf->wij", part, part.conj()) / 15, atol=1e-12)


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.integers(1, 3000), st.integers(24, 50_000), st.integers(3, 200))
def test_bands_fill_the_range_and_none_is_too_narrow(low, width, count):
    edges = band_spectra.band_edges(low, low + width, count=count, narrowest=8)
    assert (edges[0], edges[-1]) == (low, low + width)
    assert len(edges) <= count + 1
    assert np.diff(edges).min() >= 7
    assert np.diff(band_spectra.subdivided(edges, 4)).min() >= 1


def test_peaks_follow_their_modes():
    def power(factor):
        ratios = np.arange(1000)[:, None] / (factor * np.array([100, 430]))
        return np.sum(1 / ((1 - ratios**2) ** 2 + (0.03 * ratios) ** 2), axis=1)

    ranges = band_spectra.peak_ranges(power(1), 5, 900, most=7)
    assert band_spectra.peak_centres(power(0.95)[None], ranges)[0] == pytest.approx([95, 408.5], rel=0.002)
