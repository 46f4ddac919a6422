from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from spanwatch.errors import InputError, SettingError
from spanwatch.io import localise, parse_time, period, read_log, time_in_name, zone_of

MOMENT = datetime(2024, 3, 14, 13, 5)


@pytest.mark.parametrize(
    "text",
    [
        "2024-03-14T13:05",
        "2024/3/14 13:05:00",
        "14.03.2024 13:05",
        "14/03/24 13:05",
        "3/14/2024 1:05 PM",
        "14 March 2024 13:05",
        "Thu, Mar 14, 2024 1:05pm",
        "20240314T130500",
        "45365.5451389",
    ],
)
def test_times_as_people_type_them(text):
    assert parse_time(text, where="here") == MOMENT


def test_zones_and_clock_changes():
    assert (
        parse_time("2024-03-14 14:05 +01:00", where="")
        == localise(MOMENT, None, "")
        == MOMENT.replace(tzinfo=UTC)
    )
    assert localise(MOMENT, "UTC-5", "") == localise(MOMENT, "america/chicago", "")
    before, after = (localise(datetime(2024, 3, 31, hour), "Europe/Berlin", "") for hour in (1, 3))
    assert after - before == timedelta(hours=1)
    with pytest.raises(InputError, match=r"a.wav.*does not exist"):
        localise(datetime(2024, 3, 31, 2, 30), "Europe/Berlin", "a.wav")
    with pytest.raises(SettingError, match="Mars/Base"):
        zone_of("Mars/Base")


def test_a_period_includes_the_whole_of_its_last_day_or_month():
    assert period("2024-03-01", "2024-03-01") == (
        datetime(2024, 3, 1, tzinfo=UTC),
        datetime(2024, 3, 2, tzinfo=UTC),
    )
    assert period(None, "2024-12")[1] == period(None, "2024")[1] == datetime(2025, 1, 1, tzinfo=UTC)
    assert period(None, MOMENT)[1] == MOMENT.replace(tzinfo=UTC)
    with pytest.raises(SettingError, match="not before"):
        period("2025", "2024")


@pytest.mark.parametrize(
    ("name", "pattern"),
    [
        ("2019/unit12345678_20240314_130500.csv", "%Y%m%d_%H%M%S"),
        ("deck 14-3-2024 13h05.wav", "deck %d-%m-%Y %Hh%M.wav"),
        ("a/2024/03/14/K1-1305.tdms", "%Y/%m/%d/*-%H%M"),
        ("14MAR24_1305.mat", "%d%b%y_%H%M"),
    ],
)
def test_times_in_names(name, pattern):
    assert time_in_name(name, pattern) == MOMENT
    with pytest.raises(InputError, match=r"other.wav does not fit"):
        time_in_name("other.wav", pattern)


@pytest.mark.parametrize("pattern", ["YYYYMMDD", "%H%M", "%Y%m%d%Q"])
def test_a_pattern_must_give_a_date(pattern):
    with pytest.raises(SettingError, match="pattern"):
        time_in_name("20240314.wav", pattern)


def logged(path, moments, values, form="%Y-%m-%d %H:%M", heading="time,Air temp (°C),RH (%)"):
    rows = (f"{moment:{form}},{value},50" for moment, value in zip(moments, values, strict=True))
    path.write_text("\n".join([heading, *rows]), "utf-8")
    return path


def test_a_log_is_interpolated_but_never_across_a_long_gap(tmp_path):
    hours = [10, 0, 1, 2, 3]
    moments = [MOMENT + timedelta(hours=hour) for hour in hours]
    log = read_log(logged(tmp_path / "a.csv", moments, [50, 32, 41, -9999, 59], heading="when,T [°F],RH (%)"))
    asked = log.span[0].timestamp() + 3600 * np.array([-9, 0, 0.5, 2, 6, 10, 20])
    np.testing.assert_allclose(log.at(asked, largest_gap_s=7200), [np.nan, 0, 2.5, 10, np.nan, 10, np.nan])
    assert read_log(tmp_path / "a.csv", column="rh").values.tolist() == [50] * 5


@pytest.mark.parametrize("form", ["%d/%m/%Y %H:%M", "%m/%d/%Y %H:%M"])
def test_a_log_settles_its_date_order_at_midnight(tmp_path, form):
    moments = [datetime(2024, 3, 4) + timedelta(hours=hour) for hour in range(60)]
    assert read_log(logged(tmp_path / "a.csv", moments, [1.5] * 60, form)).span[1] == moments[-1].replace(
        tzinfo=UTC
    )
    with pytest.raises(InputError, match="ambiguous"):
        read_log(logged(tmp_path / "a.csv", moments[:9], [1.5] * 9, form))


def test_a_log_in_local_time_runs_through_the_repeated_hour(tmp_path):
    moments = [datetime(2024, 10, 26, 22, tzinfo=UTC) + timedelta(minutes=30 * n) for n in range(12)]
    local = [moment.astimezone(ZoneInfo("Europe/Berlin")) for moment in moments]
    log = read_log(logged(tmp_path / "a.csv", local, np.arange(12) / 2), timezone="Europe/Berlin")
    assert log.times_s.tolist() == [moment.timestamp() for moment in moments]
    wall = [datetime(2024, 3, 31) + timedelta(hours=hour) for hour in range(5)]
    with pytest.raises(InputError, match="does not exist in Europe/Berlin"):
        read_log(logged(tmp_path / "a.csv", wall, [1.5] * 5), timezone="Europe/Berlin")
