import pickle

import numpy as np
import pytest

import spanwatch
from spanwatch.cli import main
from spanwatch.experiments import beam_entries, simulate_files, tap_entries, traffic_entries, write_simulation
from spanwatch.io import gather
from spanwatch.locate import read_structure

SMALL_BEAM = ["beam", "--runs", "2", "--duration", "2", "--jobs", "1"]
SMALL_JOINT = ["joint", "--healthy", "2", "--severed", "1", "--hits", "2", "--jobs", "1"]


def simulate(words, folder):
    return main(["simulate", *words, "-o", str(folder)])


def contents(folder):
    return {
        path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()
    }


def test_the_default_beam_is_the_papers_experiment():
    entries = beam_entries()
    assert len(entries) == 192
    assert len({entry.state for entry in entries}) == 12
    assert len({entry.group for entry in entries}) == 16
    speeds = [entry.source.keywords["speed_m_s"] for entry in entries[:16]]
    assert [speeds[0], speeds[6], speeds[15]] == pytest.approx([0.377, 0.6032, 0.9425])
    last = pickle.loads(pickle.dumps(entries[-1]))
    assert (last.locations, last.depths_mm) == (("K4", "K7", "K1"), (11, 11, 11))


def test_a_recording_does_not_depend_on_which_others_are_made():
    few, many = tap_entries(healthy=0, severed=1, hits=1), tap_entries(healthy=3, severed=2, hits=1)
    assert np.array_equal(few[0].source().array(), many[3].source().array())
    assert not np.array_equal(many[3].source().array(), many[4].source().array())


def test_joints_and_gaps_vary_where_asked():
    joints = [entry.source.args[0] for entry in traffic_entries(specimen=None)]
    assert len({joint.specimen for joint in joints}) == 30
    assert 15 <= min(joint.gap_mm for joint in joints) < 30 < 55 < max(joint.gap_mm for joint in joints) <= 70


@pytest.mark.parametrize("form", ["parquet", "csv"])
def test_beam_files_carry_their_rate_names_units_and_labels(tmp_path, form):
    options = [
        "--states",
        "Healthy,h05",
        "--temperature",
        "-5",
        "25",
        "--start",
        "2026-03-01",
        "--format",
        form,
    ]
    assert simulate([*SMALL_BEAM, *options], tmp_path) == 0
    entry = gather([tmp_path / "manifest.csv"])[-1]
    assert (entry.state, entry.group, entry.locations, entry.depths_mm) == (
        "H05",
        "V02",
        ("K4", "K7"),
        (11, 3),
    )
    assert entry.time.isoformat() == "2026-03-01T03:00:00+00:00"
    made = next(
        one
        for one in beam_entries(runs=2, duration_s=2, temperatures_c=(-5, 25))
        if one.file.startswith("H05/H05-V02")
    )
    recording, original = spanwatch.read(entry.source), made.source()
    assert entry.conditions["temperature"] == made.conditions["temperature"]
    assert recording.rate_hz == pytest.approx(2000)
    assert (recording.channels, recording.units) == (original.channels, original.units)
    assert recording.array() == pytest.approx(original.array(), abs=5e-4)
    assert read_structure(tmp_path / "beam.toml").sensors["K4"] == 0.6


def test_a_users_own_beam_is_simulated(tmp_path):
    structure = tmp_path / "bridge.toml"
    structure.write_text(
        "[beam]\nspans_m = [10, 12]\nwidth_m = 2\nheight_m = 0.6\n"
        '[sensors]\nA = 3\nB = 7\n"Süd mid" = 14\nD = 19\n',
        encoding="utf-8",
    )
    assert simulate([*SMALL_BEAM, "--structure", str(structure), "--cut", "15:200"], tmp_path / "out") == 0
    entry = gather([tmp_path / "out" / "manifest.csv"])[-1]
    assert (entry.state, entry.locations, entry.depths_mm) == ("cut", ("Süd mid",), (200,))
    assert spanwatch.read(entry.source).channels == ("A", "B", "Süd mid", "D")
    assert read_structure(tmp_path / "out" / "beam.toml") == read_structure(structure)


def test_the_joints_manifest_trains_a_model_that_finds_the_severed_bar(tmp_path):
    assert (
        simulate(["joint", "--healthy", "10", "--severed", "2", "--hits", "5", "--jobs", "1"], tmp_path) == 0
    )
    model = spanwatch.fit(tmp_path / "manifest.csv", jobs=1)
    verdicts = [result.verdict for result in model.check(tmp_path / "manifest.csv", jobs=1)]
    assert verdicts == ["healthy"] * 10 + ["damaged"] * 2


def test_a_second_run_replaces_the_first_and_nothing_else(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    simulate(SMALL_JOINT, tmp_path)
    first = contents(tmp_path)
    assert simulate(SMALL_JOINT, tmp_path) == 0
    assert contents(tmp_path) == first
    assert simulate([*SMALL_JOINT, "--healthy", "1"], tmp_path) == 0
    assert set(first) - set(contents(tmp_path)) == {"healthy/healthy-02.wav"}


@pytest.mark.parametrize(
    ("name", "after_a_run"), [("manifest.csv", False), ("manifest.csv", True), ("healthy", False)]
)
def test_a_users_file_in_the_way_is_never_overwritten(tmp_path, capsys, name, after_a_run):
    if after_a_run:
        simulate(SMALL_JOINT, tmp_path)
    (tmp_path / name).write_text("mine")
    before = contents(tmp_path)
    assert simulate(SMALL_JOINT, tmp_path) == 2
    assert f"{name} is in the way" in capsys.readouterr().err
    assert contents(tmp_path) == before


def test_an_interrupted_run_leaves_the_earlier_one(tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    simulate(SMALL_JOINT, tmp_path)
    before = contents(tmp_path)
    monkeypatch.setattr(simulate_files, "_write_manifest", interrupt)
    with pytest.raises(KeyboardInterrupt):
        write_simulation(tap_entries(healthy=1, severed=0, seed=1), tmp_path, jobs=1)
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["beam", "--states", "H11"], "no state 'H11'"),
        (["beam", "--cut", "0.5:20"], "20 mm deep"),
        (["beam", "--cut", "500:5"], "off the beam"),
        (["beam", "--rate", "50"], "too low"),
        (["joint", "--gap", "10", "160"], "gap of 160"),
        (["joint", "--duration", "60"], "--traffic"),
    ],
)
def test_bad_settings_are_refused_before_anything_is_written(tmp_path, capsys, words, cause):
    assert simulate(words, tmp_path / "out") == 2
    assert cause in capsys.readouterr().err
    assert not (tmp_path / "out").exists()
