"""Quick recordings and tables with known properties, independent of the package's simulators."""

import numpy as np
import soundfile

from spanwatch import Entry, Recording

CHANNELS = ("A", "B", "C", "D")
RATE_HZ = 100.0


def frame_samples(seed, *, seconds=60, weak_storey=None, loss=0.3, stiffness=1.0, damping=0.02):
    """Accelerations of a four-storey shear frame under white noise, from its exact frequency response."""
    draw = np.random.default_rng(seed)
    springs = np.full(4, 8000.0 * stiffness)
    if weak_storey is not None:
        springs[weak_storey] *= 1 - loss
    matrix = np.diag(springs + np.append(springs[1:], 0)) - np.diag(springs[1:], 1) - np.diag(springs[1:], -1)
    squares, shapes = np.linalg.eigh(matrix)
    count = round(seconds * RATE_HZ)
    omega = 2 * np.pi * np.fft.rfftfreq(count, 1 / RATE_HZ)[:, None]
    forces = np.fft.rfft(draw.standard_normal((count, 4)), axis=0) @ shapes
    modal = -(omega**2) * forces / (squares - omega**2 + 2j * damping * np.sqrt(squares) * omega)
    samples = np.fft.irfft(modal @ shapes.T, count, axis=0)
    return (samples + 0.02 * draw.standard_normal(samples.shape)) * draw.uniform(0.5, 2)


def frame(seed, **options):
    samples = frame_samples(seed, **options)
    return Recording.from_array(samples, RATE_HZ, channels=CHANNELS, units=["m/s²"] * 4, name=f"run {seed}")


def labelled_frame(seed, state="healthy", locations=(), depths_mm=(), **options):
    return Entry(frame(seed, **options), f"run {seed}", state, None, locations, depths_mm)


def write_frame(path, seed, **options):
    samples = frame_samples(seed, **options)
    rows = np.column_stack([np.arange(len(samples)) / RATE_HZ, samples])
    path.parent.mkdir(parents=True, exist_ok=True)
    np.savetxt(path, rows, "%.6g", ",", header=",".join(("time", *CHANNELS)), comments="")
    return path


def tap_samples(seed, *, pitch=1.0, hits=5, rate_hz=22050):
    """Decaying partials struck every half second."""
    draw = np.random.default_rng(seed)
    time = np.arange(rate_hz // 2) / rate_hz
    partials = np.array([430, 1130, 2210, 3650, 5440, 7100])[:, None] * pitch
    rings = np.sin(2 * np.pi * partials * time) * np.exp(-time * (25 + partials / 200))
    struck = [draw.uniform(0.04, 0.1) * draw.uniform(0.7, 1.3, 6) @ rings for _ in range(hits)]
    samples = np.concatenate([np.zeros(rate_hz // 4), *struck])
    return samples + 2e-4 * draw.standard_normal(len(samples))


def write_taps(path, seed, *, rate_hz=22050, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, tap_samples(seed, rate_hz=rate_hz, **options), rate_hz)
    return path


def frequency_rows(seed, celsius, *, drop=0.0):
    """Four natural frequencies that fall gently with warmth and rise sharply below freezing, as on Z24."""
    celsius = np.asarray(celsius, dtype=float)[:, None]
    factor = 1 - 0.001 * celsius + 0.012 * np.maximum(-celsius, 0) - drop
    noise = 0.002 * np.random.default_rng(seed).standard_normal((len(celsius), 4))
    return np.array([3.9, 5.0, 9.8, 10.3]) * (factor + noise)


def frequency_table(seed, celsius, *, known=True, **options):
    rows = np.column_stack([frequency_rows(seed, celsius, **options), np.where(known, celsius, np.nan)])
    return Recording.from_array(rows, channels=("f1", "f2", "f3", "f4", "temperature"), name=f"table {seed}")
