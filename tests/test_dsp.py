import numpy as np
import pytest
from scipy.signal import periodogram

from spanwatch import dsp


def converted(values, size, from_hz, to_hz):
    blocks = (values[start : start + size] for start in range(0, len(values), size))
    return np.concatenate(list(dsp.resampled(blocks, from_hz, to_hz)))


def test_spectra_agree_with_a_periodogram():
    samples = np.random.default_rng(0).normal(3, 1, 1000).astype(np.float32)
    _, expected = periodogram(samples, window=dsp.taper(1000))
    np.testing.assert_allclose(np.abs(dsp.tapered_spectra(samples)[1:-1]) ** 2, expected[1:-1] / 2, rtol=1e-3)


@pytest.mark.parametrize("to_hz", [100, 256, 1000])
def test_a_sine_on_an_offset_keeps_its_form(to_hz):
    def signal(rate_hz):
        return 9.81 + 0.01 * np.sin(2 * np.pi * 3 * np.arange(10 * rate_hz) / rate_hz)[:, None]

    np.testing.assert_allclose(converted(signal(400), 777, 400, to_hz), signal(to_hz), atol=3e-4)


@pytest.mark.parametrize("to_hz", [70, 250])
def test_missing_values_stay_in_place_whatever_the_block_size(to_hz):
    values = np.random.default_rng(0).standard_normal((3000, 3))
    values[1000:1200, 0], values[:150, 1], values[:, 2] = np.nan, np.nan, 4.0
    whole = converted(values, 3000, 100, to_hz)
    np.testing.assert_allclose(converted(values, 64, 100, to_hz), whole, atol=1e-9)
    lost_s = np.flatnonzero(np.isnan(whole[:, 0])) / to_hz
    assert (lost_s[0], lost_s[-1], len(lost_s) / to_hz) == pytest.approx((10, 12, 2), abs=0.03)
    assert np.all(whole[:, 2] == 4.0)
