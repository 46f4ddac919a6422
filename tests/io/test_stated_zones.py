from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest

from spanwatch.errors import InputError
from spanwatch.io import gather, localise, read, read_log

LOCAL = datetime(2024, 7, 14, 10)
ELSEWHERE = "Asia/Tokyo"
# The times' heading, any cell after them, and how many hours that puts them ahead of UTC.
STATED = [
    ("time", "", 9),
    ("Time (local)", "", 9),
    ("local_time", "", 9),
    ("Time (UTC)", "", 0),
    ("timestamp_utc", "", 0),
    ("Time (UTC+2)", "", 2),
    ('"Date Time, GMT-05:00"', "", -5),
    ("Time (+05:30)", "", 5.5),
    ("Time (CET)", "", 1),
    ("Time [CEST]", "", 2),
    ("Time EST", "", -5),
    ("time (Europe/Berlin)", "", 2),
    ("time (America/New_York)", "", -4),
    ("Time (CST)", "", 9),
    ("Time (CET/CEST)", "", 9),
    ("time,timezone", ",Europe/Berlin", 2),
    ("datetime,tz_cd", ",EDT", -4),
    ("time,TZ", ",edt.", -4),
    ("time,Time zone", ",+02:00", 2),
    ("time,utc_offset", ",-3", -3),
    ("time,timezone", ",", 9),
    ("time,timezone", ",Tokyo Standard Time", 9),
    ("DateUTC", "", 0),
    ("Time (UTC),timezone", ",Europe/Berlin", 0),
]


def tables(folder, heading, cell):
    """A log, a manifest and a recording that all begin at `LOCAL`."""
    rows = [f"{LOCAL + timedelta(seconds=k)}{cell},{10 + np.sin(k):.3f}\n" for k in range(40)]
    (folder / "log.csv").write_text(f"{heading},temperature\n" + "".join(rows))
    (folder / "run.csv").write_text(f"{heading},a\n" + "".join(rows))
    (folder / "manifest.csv").write_text(f"file,{heading}\nrun.csv,{LOCAL}{cell}\n")
    return folder / "log.csv", folder / "manifest.csv", folder / "run.csv"


@pytest.mark.parametrize(("heading", "cell", "hours"), STATED)
def test_a_zone_in_a_heading_or_a_column_overrules_the_option(tmp_path, heading, cell, hours):
    log, manifest, run = tables(tmp_path, heading, cell)
    expected = (LOCAL - timedelta(hours=hours)).replace(tzinfo=UTC)
    assert read_log(log, timezone=ELSEWHERE).span[0] == expected
    (entry,) = gather(manifest, timezone=ELSEWHERE)
    assert (entry.time, entry.conditions) == (expected, {})
    recording = read(run)
    assert (localise(recording.start, ELSEWHERE, ""), recording.channels) == (expected, ("a",))


@pytest.mark.parametrize(
    ("heading", "cell", "cause"),
    [("Time (CST)", "", "CST is ambiguous"), ("time,tz", ",IST", "IST is"), ("time,tz", ",Mars", "MARS is")],
)
def test_a_zone_that_cannot_be_placed_is_named(tmp_path, heading, cell, cause):
    log, manifest, _ = tables(tmp_path, heading, cell)
    for reader, path in ((read_log, log), (gather, manifest)):
        with pytest.raises(InputError, match=cause):
            reader(path)


@pytest.mark.parametrize("as_frame", [False, True])
@pytest.mark.parametrize("code", ["%Z", "%z", "America/New_York"])
def test_a_column_of_zones_carries_a_log_through_the_repeated_hour(tmp_path, code, as_frame):
    moments = [datetime(2024, 11, 3, tzinfo=UTC) + timedelta(minutes=30 * k) for k in range(24)]
    lines = [
        f"{m.astimezone(ZoneInfo('America/New_York')):%Y-%m-%d %H:%M,{code}},{k}.5"
        for k, m in enumerate(moments)
    ]
    (path := tmp_path / "log.csv").write_text(
        "\n".join(["time,tz,temperature", *lines[:5], "", *lines[5:], ""])
    )
    log = read_log(pd.read_csv(path, dtype={"tz": str}) if as_frame else path)
    assert log.times_s.tolist() == [moment.timestamp() for moment in moments]
    assert log.values.tolist() == [k + 0.5 for k in range(24)]


def test_ambiguous_names_in_a_column_stand_for_the_option_through_the_repeated_hour(tmp_path):
    moments = [datetime(2024, 11, 3, tzinfo=UTC) + timedelta(hours=k) for k in range(12)]
    lines = [f"{m.astimezone(ZoneInfo('America/Chicago')):%Y-%m-%d %H:%M,%Z},5.5\n" for m in moments]
    (tmp_path / "log.csv").write_text("time,tz_cd,temperature\n" + "".join(lines))
    log = read_log(tmp_path / "log.csv", timezone="America/Chicago")
    assert log.times_s.tolist() == [moment.timestamp() for moment in moments]


def test_of_two_times_a_manifest_takes_the_one_with_a_zone(tmp_path):
    _, manifest, _ = tables(tmp_path, "time_local,time_utc", ",2024-07-14 08:00")
    assert gather(manifest, timezone=ELSEWHERE)[0].time == datetime(2024, 7, 14, 8, tzinfo=UTC)


def test_seconds_into_a_recording_are_not_its_time(tmp_path):
    tables(tmp_path, "time", "")
    (tmp_path / "manifest.csv").write_text("file,start_time\nrun.csv,12.5\n")
    assert gather(tmp_path / "manifest.csv")[0].time is None


@pytest.mark.parametrize("name", ["Tz", "TZ1"])
def test_a_sensor_named_like_a_zone_stays_a_channel(tmp_path, name):
    rows = [f"{LOCAL + timedelta(seconds=k)},{np.sin(k):.3f},{np.cos(k):.3f}\n" for k in range(40)]
    (tmp_path / "run.csv").write_text(f"time,Fz,{name}\n" + "".join(rows))
    recording = read(tmp_path / "run.csv")
    assert (recording.channels, recording.start, recording.notes) == (("Fz", name), LOCAL, ())
