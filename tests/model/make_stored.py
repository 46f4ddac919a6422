"""Writes the current format version's files into `stored`. Those of a released version never change.

PYTHONPATH=tests python tests/model/make_stored.py
"""

from pathlib import Path

import numpy as np
from made import frequency_table, labelled_frame, tap_samples

import spanwatch
from spanwatch.model.file import FORMAT_VERSION

if __name__ == "__main__":
    taps = [spanwatch.Recording.from_array(tap_samples(seed), 22050, is_audio=True) for seed in range(8)]
    frames = [labelled_frame(seed) for seed in range(8)]
    frames += [labelled_frame(seed, "weak", ("B",), weak_storey=1, loss=0.6) for seed in range(8, 16)]
    small = {"trees": 5, "hidden": (4,), "tuner": "none"}
    models = {
        "sound": spanwatch.fit(taps),
        "vibration-trained": spanwatch.train(frames),
        "vibration-paper": spanwatch.train(frames, method="paper", settings=small),
        "features": spanwatch.fit(frequency_table(0, 10 + 15 * np.sin(np.arange(600) / 9)), kind="features"),
    }
    for name, model in models.items():
        model.save(Path(__file__).parent / "stored" / f"v{FORMAT_VERSION}-{name}.spanwatch")
