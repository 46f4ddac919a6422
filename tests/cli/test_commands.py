import json
import subprocess
import sys

import numpy as np
import polars
import pytest
import soundfile
from made import tap_samples, write_frame, write_taps

import spanwatch
from spanwatch.cli import COMMANDS, main


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    for seed in range(10):
        write_taps(folder / "healthy" / f"{seed}.wav", seed)
    write_taps(folder / "same.wav", 20)
    write_taps(folder / "loose.wav", 21, pitch=0.85)
    soundfile.write(folder / "silence.wav", np.zeros(44100), 22050)
    soundfile.write(folder / "tone.wav", 0.5 * np.sin(0.3 * np.arange(44100)), 22050)
    (folder / "empty.wav").touch()
    (folder / "corrupt.wav").write_bytes(b"RIFF" + bytes(range(200)))
    assert main(["fit", str(folder / "healthy"), "-o", str(folder / "model.spanwatch")]) == 0
    return folder


@pytest.mark.parametrize("name", COMMANDS)
def test_help_has_an_example(command, name):
    outcome = command(name, "--help")
    assert outcome.status == 0
    assert f"  spanwatch {name}" in outcome.out


def test_help_loads_no_numpy():
    script = "import sys\nfrom spanwatch.cli import main\ntry: main(['--help'])\nfinally: print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "argparse" in done.stdout.split()
    assert "numpy" not in done.stdout.split()


@pytest.mark.parametrize(
    ("names", "status"),
    [(["same"], 0), (["same", "silence"], 4), (["silence", "loose"], 3), (["nowhere"], 2)],
)
def test_exit_statuses(command, site, names, status):
    assert (
        command("check", site / "model.spanwatch", *(site / f"{name}.wav" for name in names)).status == status
    )


def test_bad_files_among_many_are_inconclusive_and_the_rest_are_judged(command, site):
    names = ["empty", "same", "corrupt", "nowhere", "silence", "tone", "loose"]
    answers = command(
        "check", site / "model.spanwatch", *(site / f"{name}.wav" for name in names), "--json"
    ).objects
    assert [answer["file"] for answer in answers] == [str(site / f"{name}.wav") for name in names]
    assert [answer["verdict"] for answer in answers] == [
        "inconclusive",
        "healthy",
        *["inconclusive"] * 4,
        "damaged",
    ]
    assert all(answer["reasons"] for answer in answers)


def test_stereo_and_another_rate_are_judged_alike(command, site, tmp_path):
    soundfile.write(tmp_path / "stereo.wav", tap_samples(20)[:, None] * [1, 0.7], 22050)
    write_taps(tmp_path / "fast.wav", 20, rate_hz=48000)
    write_taps(tmp_path / "slow.wav", 20, rate_hz=8000)
    stereo, fast, slow = command(
        "check",
        site / "model.spanwatch",
        *(tmp_path / f"{name}.wav" for name in ("stereo", "fast", "slow")),
        "--json",
    ).objects
    assert (stereo["verdict"], fast["verdict"], slow["verdict"]) == ("healthy", "healthy", "inconclusive")
    assert "48000 Hz" in " ".join(fast["reasons"])


def test_python_gives_what_the_command_gives(command, site, tmp_path):
    model = spanwatch.fit(site / "healthy")
    model.save(tmp_path / "model.spanwatch")
    assert (tmp_path / "model.spanwatch").read_bytes() == (site / "model.spanwatch").read_bytes()
    printed = command("check", site / "model.spanwatch", site / "loose.wav", "--json").objects
    assert printed == [json.loads(json.dumps(result.to_dict())) for result in model.check(site / "loose.wav")]
    assert spanwatch.Result.from_dict(printed[0]) == model.check(site / "loose.wav")[0]
    assert command("features", site / "healthy", "-o", tmp_path / "table.parquet").status == 0
    table = polars.read_parquet(tmp_path / "table.parquet")
    assert table.columns[:5] == ["file", "group", "state", "time", "start_s"]
    np.testing.assert_array_equal(table[:, -1], list(spanwatch.feature_table(site / "healthy").values())[-1])


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["nowhere.wav"], "does not exist"),
        (["empty.wav"], "empty"),
        (["corrupt.wav"], "corrupt.wav"),
        (["silence.wav"], "silen"),
        (["tone.wav"], "steady"),
        (["same.wav"], "Too few healthy recordings"),
        (["healthy", "--false-alarm", "5"], "fraction"),
        (["healthy", "--set", "wavelet=db4"], "window, band"),
        (["healthy", "--set", "window=long"], "window is 'long'"),
        (["healthy", "--temperature", "T"], "no numeric column 'T'"),
        (["healthy", "--time-from-name", "%Y%m%d"], "does not fit"),
        (["healthy", "--from", "2026-01-01"], "no start time"),
        (["healthy", "--jobs", "0"], "jobs is 0"),
    ],
)
def test_a_failed_fit_says_why_in_one_line_and_keeps_the_earlier_model(
    command, site, monkeypatch, words, cause
):
    monkeypatch.chdir(site)
    before = (site / "model.spanwatch").read_bytes()
    outcome = command("fit", *words, "-o", "model.spanwatch")
    assert (outcome.status, outcome.out, outcome.err.count("\n")) == (2, "", 1)
    assert cause in outcome.err
    assert (site / "model.spanwatch").read_bytes() == before


def test_a_manifest_with_no_healthy_state_lists_those_found(command, site, tmp_path):
    (tmp_path / "list.csv").write_text(f"file,state\n{site}/same.wav,intact\n{site}/loose.wav,loose\n")
    assert "intact, loose" in command("fit", tmp_path / "list.csv", "-o", tmp_path / "model").err


def test_no_output_overwrites_a_recording(command, site, tmp_path):
    table = write_frame(tmp_path / "run.csv", 0)
    before = table.read_bytes()
    assert command("fit", site / "healthy", "-o", table).status == 2
    assert command("features", tmp_path, "-o", table).status == 2
    assert command("check", site / "model.spanwatch", site / "same.wav", "--report", table).status == 2
    assert table.read_bytes() == before


def test_escapes_in_a_file_name_do_not_reach_the_terminal(command, site, tmp_path):
    path = write_taps(tmp_path / "[bold]a\x1b[2J.wav", 20)
    assert "[bold]a?[2J.wav" in command("check", site / "model.spanwatch", path).out


def test_a_period_and_a_temperature_log_are_joined_by_time(command, tmp_path):
    for day in range(1, 15):
        write_frame(tmp_path / "runs" / f"202603{day:02}_1200.csv", day, seconds=30)
    hours = (f"2026-03-{day:02} {hour:02}:00,{day + hour / 24}" for day in range(1, 14) for hour in range(24))
    (tmp_path / "log.csv").write_text("\n".join(("time,temperature", *hours)))
    (tmp_path / "old.csv").write_text("time,temperature\n2020-01-01 00:00,3\n2020-01-01 01:00,4\n")
    fit = (
        "fit",
        tmp_path / "runs",
        "-o",
        tmp_path / "model",
        "--time-from-name",
        "%Y%m%d_%H%M",
        "--timezone",
        "Europe/Oslo",
    )
    assert "covers none" in command(*fit, "--temperature-log", tmp_path / "old.csv").err
    (learnt,) = command(
        *fit, "--temperature-log", tmp_path / "log.csv", "--until", "2026-03-12", "--json"
    ).objects
    assert (learnt["recordings"], learnt["unit"]) == (12, "day")
    check = ("check", tmp_path / "model", tmp_path / "runs", "--from", "2026-03-13", "--json")
    covered, bare = command(*check, "--temperature-log", tmp_path / "log.csv").objects
    assert covered["time"] == "2026-03-13T12:00:00+01:00"
    assert covered["conditions"]["temperature"] == pytest.approx(13.5, abs=0.01)
    assert "no temperature" in " ".join(bare["reasons"])
