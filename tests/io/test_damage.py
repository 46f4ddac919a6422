"""Truncations and byte flips give a result or one clear sentence."""

import faulthandler

import numpy as np
import pytest
from sample_files import WRITERS, signal, written

from spanwatch.errors import InputError
from spanwatch.io import gather, read, summarise


def damaged(content, seed):
    rng, spoilt = np.random.default_rng(seed), bytearray(content)
    if seed % 4 == 0:
        return content[: int(len(content) * rng.random() ** 2)]
    for place in rng.integers(0, min(len(content), (260, 2500, len(content))[seed % 4 - 1]), 4):
        spoilt[place] = rng.integers(256)
    return spoilt


def outcome(path):
    faulthandler.dump_traceback_later(60, exit=True)  # a loop within a C library ignores signals
    try:
        summarise(recording := read(gather(path)[0]))
        assert recording.array().shape == (recording.samples, len(recording.channels))
        return "read"
    except InputError as error:
        assert str(path) in str(error)
        assert "\n" not in str(error)
        return "refused"
    finally:
        faulthandler.cancel_dump_traceback_later()


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("name", WRITERS)
def test_seeded_damage(tmp_path, name):
    path = written(tmp_path, name, signal(600))
    content = path.read_bytes()
    for seed in range(40):
        path.write_bytes(damaged(content, seed))
        outcome(path)


@pytest.mark.parametrize(("place", "value"), [(176, 0), (176, 14), (176, 200), (145, 8), (144, 1)])
def test_tags_that_would_crash_scipy(tmp_path, place, value):
    path = written(tmp_path, "5.mat", signal(600))
    content = bytearray(path.read_bytes())
    content[place] = value
    path.write_bytes(content)
    assert outcome(path) == "refused"


def test_a_heap_that_would_hang_hdf5(tmp_path):
    path = written(tmp_path, "a.h5", signal(600))
    content = bytearray(path.read_bytes())
    heap = content.index(b"GCOL")
    content[heap + 16 : heap + 32] = bytes(16)
    path.write_bytes(content)
    assert outcome(path) == "refused"


def test_a_workbook_is_held_to_its_checksum(tmp_path):
    path = written(tmp_path, "a.xlsx", signal(600))
    content = bytearray(path.read_bytes())
    content[content.rindex(b"xl/worksheets/sheet1.xml") - 30] ^= 1
    path.write_bytes(content)
    assert outcome(path) == "refused"
