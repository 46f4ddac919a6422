import sqlite3
import time
from datetime import timedelta

import numpy as np
import pytest
from sites import START, arrive, result, site_in, told

from spanwatch.errors import SpanwatchError
from spanwatch.monitor import acknowledge, read_history, read_status, reset
from spanwatch.monitor.database import connect
from spanwatch.results import Fault

HEALTHY = [result(hour) for hour in range(48)]


def damaged(first, count=12):
    return [result(hour, 1e-9) for hour in range(first, first + count)]


def levels(site):
    with connect(site.database) as db:
        return [tuple(row) for row in db.execute("SELECT quick, patient FROM results ORDER BY at")]


@pytest.fixture
def site(tmp_path):
    return site_in(tmp_path)


def test_one_odd_recording_is_suspect_and_then_forgotten(site):
    assert read_status(site)[0].status == "waiting"
    assert arrive(site, HEALTHY).status == "healthy"
    assert arrive(site, damaged(48, 1)).status == "suspect"
    assert arrive(site, [result(49)]).status == "healthy"
    assert told(site) == []


def test_an_alarm_is_raised_once_and_stays_until_it_is_reset(site):
    arrive(site, HEALTHY)
    for each in damaged(48):
        arrive(site, [each])
    assert arrive(site, [result(hour) for hour in range(60, 400)]).label == "alarm"
    assert len(acknowledge(site, note="seen")) == 1
    assert acknowledge(site) == []
    assert arrive(site, damaged(400)).label == "alarm, acknowledged"
    reset(site)
    assert read_status(site)[0].status == "waiting"
    assert arrive(site, [result(420), *damaged(405, 3)]).status == "healthy"
    assert arrive(site, damaged(421)).label == "alarm"
    assert told(site) == ["alarm raised", "alarm acknowledged", "alarm reset", "alarm raised"]


def test_a_stray_file_does_not_date_the_reset(site):
    arrive(site, [*damaged(0), result(0, None, file="stray.csv", time=None)])
    reset(site)
    assert arrive(site, damaged(12)).status == "alarm"


def test_a_resets_time_is_in_the_structures_zone(tmp_path):
    site = site_in(tmp_path, top="timezone = 'Asia/Tokyo'")
    arrive(site, HEALTHY)
    assert "after 2024-01-02 09:00 JST" in reset(site, at="2024-01-02 09:00")[0]["message"]
    with pytest.raises(SpanwatchError, match="--at"):
        reset(site, at="soon")


def test_a_reset_dated_before_the_damage_does_not_hide_it(site):
    arrive(site, HEALTHY + damaged(48))
    reset(site, at=START + timedelta(hours=40))
    assert read_status(site)[0].status == "alarm"
    with pytest.raises(SpanwatchError, match="future"):
        reset(site, at=START.replace(year=2999))


@pytest.mark.parametrize("seed", range(4))
def test_the_order_of_arrival_and_judging_again_change_nothing(tmp_path, seed):
    rng = np.random.default_rng(seed)
    hours = np.cumsum(rng.choice([1, 1, 1, 2, 70], 150)).tolist()
    final = [result(hour, None if rng.random() < 0.1 else rng.random() ** 4) for hour in hours]
    drafts = [result(int(rng.integers(3000)), 1e-9, file=each.file) for each in final[::3]]
    orderly, jumbled = site_in(tmp_path / "a"), site_in(tmp_path / "b")
    expected = arrive(orderly, final)
    arrive(jumbled, drafts)
    for batch in np.array_split(rng.permutation(len(final)), 15):
        status = arrive(jumbled, [final[index] for index in batch])
    np.testing.assert_allclose(levels(jumbled), levels(orderly), atol=1e-12)
    assert status.status == expected.status
    assert [found for _, found in read_history(jumbled)] == final


def test_an_alarm_is_withdrawn_when_its_recordings_are_judged_healthy(site):
    assert arrive(site, HEALTHY + damaged(48)).status == "alarm"
    assert arrive(site, [result(hour) for hour in range(48, 60)]).status == "healthy"
    assert told(site) == ["alarm raised", "alarm cleared"]


def test_a_new_rate_of_false_alarms_applies_to_what_is_stored(tmp_path):
    assert arrive(site_in(tmp_path), HEALTHY + damaged(48, 5)).status == "suspect"
    assert arrive(site_in(tmp_path, more="false_alarms_per_year = 20"), []).status == "alarm"


def test_a_lasting_fault_raises_its_own_alert_for_each_sensor(site):
    dead, both = (Fault("K2", "dead"),), (Fault("K2", "dead"), Fault("K5", "humming"))
    assert arrive(site, [*HEALTHY, result(48, faults=both)]).status == "fault"
    assert told(site) == []
    status = arrive(site, [result(hour, faults=dead) for hour in (49, 50)])
    assert [alert["message"][:17] for alert in status.alerts] == ["Sensor K2 is dead"]
    assert arrive(site, [result(hour) for hour in (51, 52, 53)]).status == "healthy"
    assert told(site) == ["fault raised", "fault cleared"]


@pytest.mark.parametrize("hours", [(45, 46, 47), range(36, 48, 2)])
def test_a_structure_that_cannot_be_judged_is_not_healthy(site, hours):
    status = arrive(site, HEALTHY + [result(hour, None) for hour in hours])
    assert status.status == "inconclusive"
    assert "too short" in status.reason
    assert told(site) == ["inconclusive raised"]


def test_a_quiet_folder_is_shown_even_when_the_watcher_has_died(site):
    two_days_ago = time.time() - 2 * 86_400
    assert arrive(site, HEALTHY, now=two_days_ago).status == "quiet"
    assert told(site) == []
    arrive(site, [])
    assert arrive(site, [result(48)]).status == "healthy"
    assert told(site) == ["quiet raised", "quiet cleared"]


def test_weekly_recordings_are_not_quiet_after_two_days(site):
    weekly = [result(168 * week) for week in range(8)]
    assert arrive(site, weekly, now=time.time() - 2 * 86_400).status == "healthy"


def test_a_recording_dated_in_the_future_does_not_mask_later_ones(site):
    arrive(site, [result(0, time=START.replace(year=2999))], now=time.time() - 10)
    assert arrive(site, [result(1, None, time=None)]).status == "inconclusive"


@pytest.mark.parametrize(
    ("statement", "message"),
    [("PRAGMA user_version = 2", "schema version 2"), ("PRAGMA application_id = 0", "another program's")],
)
def test_a_newer_or_foreign_history_is_refused_and_left_alone(site, statement, message):
    arrive(site, HEALTHY)
    db = sqlite3.connect(site.database)
    db.execute(statement)
    db.close()
    before = site.database.read_bytes()
    with pytest.raises(SpanwatchError, match=message):
        arrive(site, [result(48)])
    assert site.database.read_bytes() == before


def test_a_file_that_is_no_database_is_named(site):
    site.database.write_text("These are my notes. " * 20)
    with pytest.raises(SpanwatchError, match="not a spanwatch history"):
        read_status(site)
