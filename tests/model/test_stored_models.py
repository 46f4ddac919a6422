"""Model files of each format version keep opening. Those in `stored` were learnt from made signals."""

from pathlib import Path

import numpy as np
import pytest
from made import frame, frequency_table, tap_samples

import spanwatch


def taps(seed, pitch=1.0):
    return spanwatch.Recording.from_array(tap_samples(seed, pitch=pitch), 22050, is_audio=True)


TRIED = {
    "sound": lambda: [taps(90), taps(91, 0.85)],
    "vibration": lambda: [frame(90), frame(91, weak_storey=1, loss=0.6)],
    "features": lambda: [frequency_table(90, np.full(24, 5)), frequency_table(91, np.full(24, 5), drop=0.05)],
}


@pytest.mark.parametrize("name", ["v1-sound", "v1-vibration-trained", "v1-vibration-paper", "v1-features"])
def test_a_stored_model_still_opens_and_judges(name):
    model = spanwatch.load(Path(__file__).parent / "stored" / f"{name}.spanwatch")
    assert [result.verdict for result in model.check(TRIED[model.layout.kind]())] == ["healthy", "damaged"]
