"""Hits made of damped sines, with no use of the package's simulators."""

import numpy as np

from spanwatch import Recording

RATE = 22050
MODES_HZ = (410, 930, 1720, 2650, 3900, 5600, 7300)


def ring(rng, *, modes=MODES_HZ, decay_s=0.04, rate=RATE, seconds=0.5):
    """One hit that peaks near 1, with a click and modes whose strengths scatter."""
    time = np.arange(round(seconds * rate)) / rate
    tones = sum(rng.lognormal(0, 0.2) * np.sin(2 * np.pi * hertz * time) for hertz in modes)
    return tones * np.exp(-time / decay_s) / 6 + 0.1 * rng.standard_normal(len(time)) * np.exp(-time / 0.002)


def tapped(seed, times=None, gains=None, *, noise=3e-4, rate=RATE, **options):
    """Samples with a hit at each of `times`, by default six."""
    rng = np.random.default_rng(seed)
    times = 0.3 + 0.55 * np.arange(6) if times is None else times
    gains = rng.uniform(0.3, 0.7, len(times)) if gains is None else gains
    sound = np.zeros(round((max(times) + 0.6) * rate))
    for time, gain in zip(times, gains, strict=True):
        hit = ring(rng, rate=rate, **options)
        sound[round(time * rate) :][: len(hit)] += gain * hit
    return sound + noise * rng.standard_normal(len(sound))


def heard(samples, rate=RATE, **options):
    return Recording.from_array(samples, rate, is_audio=True, **options)
