"""The peer of `spanwatch check`: the papers' recipes as a plain script on the usual libraries.

python benchmarks/peer_script.py learn FEATURES.npy FILE...
python benchmarks/peer_script.py check FEATURES.npy FILE...
"""

import sys

import numpy as np
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import OneClassSVM

HIT_SAMPLES, WINDOW_SAMPLES = 4096, 20_000


def sound_features(path):
    import av
    import pywt

    with av.open(path) as source:
        stream, mono = source.streams.audio[0], av.AudioResampler(format="fltp", layout="mono")
        parts = [part.to_ndarray()[0] for frame in source.decode(stream) for part in mono.resample(frame)]
        sound, rate = np.concatenate(parts), stream.codec_context.sample_rate
    loud = np.flatnonzero(np.abs(sound) > 0.15 * np.abs(sound).max())
    rows = []
    for start in loud[np.diff(loud, prepend=-rate) > rate // 4]:
        hit = sound[start : start + HIT_SAMPLES].astype(float)
        nodes = pywt.WaveletPacket(hit, "db6", "periodization", 5).get_level(5, "freq")
        energies = np.array([np.sum(node.data**2) for node in nodes])
        rows.append(energies / energies.sum())
    return rows


def vibration_features(path):
    if path.endswith(".npy"):
        samples = np.load(path)
    else:
        import pandas

        samples = pandas.read_csv(path).to_numpy()[:, 1:]
    rows = []
    for start in range(0, len(samples) - WINDOW_SAMPLES + 1, WINDOW_SAMPLES):
        window = samples[start : start + WINDOW_SAMPLES].T
        spectra = np.abs(np.fft.rfft(window - window.mean(axis=1, keepdims=True)))
        rows.append(np.corrcoef(spectra)[np.triu_indices(len(window), 1)])
    return rows


def features(path):
    return (vibration_features if path.endswith((".npy", ".csv")) else sound_features)(path)


if __name__ == "__main__":
    verb, stored, *paths = sys.argv[1:]
    if verb == "learn":
        np.save(stored, np.concatenate([features(path) for path in paths]))
    else:
        model = make_pipeline(PCA(2), MinMaxScaler(), OneClassSVM(nu=0.01, gamma=0.02)).fit(np.load(stored))
        for path in paths:
            print("damaged" if np.mean(model.predict(features(path)) < 0) > 0.5 else "healthy")
