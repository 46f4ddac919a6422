import pytest
from sites import site_in

from spanwatch.errors import SettingError
from spanwatch.monitor import read_site


def test_options_at_the_top_hold_for_each_structure_that_does_not_set_its_own(tmp_path):
    (tmp_path / "site.toml").write_text(
        """
        Rate = 200
        timezone = "europe/berlin"
        [[structure]]
        name = 3
        folder = "incoming\\north"
        model = "a.spanwatch"
        [[structure]]
        Name = "South span"
        folder = "incoming/south"
        model = "b.spanwatch"
        rate = "500"
        """
    )
    site = read_site(tmp_path / "site.toml")
    north, south = site.structure
    assert site.database == tmp_path / "history.db"
    assert (north.name, north.folder, north.rate) == ("3", tmp_path / "incoming" / "north", 200)
    assert south.rate == 500
    assert south.local_time(1.72e9) == "2024-07-03 11:46 CEST"
    assert site.named("south  SPAN") is south
    with pytest.raises(SettingError, match=r"several structures.*'3', 'South span'"):
        site.named(None)


@pytest.mark.parametrize(
    ("top", "more", "message"),
    [
        ("datbase = 'a.db'", "", "'datbase' is unknown; write 'database'"),
        ("", "colour = 1", "'colour' in structure 'Span' is unknown; the keys are rate, "),
        ("", "webhook = 'http://127.0.0.1/'", "'webhook' in structure 'Span' is for the whole site"),
        ("webhook = 'secret'", "", "'webhook' should be an address"),
        ("rate = -1", "", "'rate' is -1, but it should be greater than 0"),
        ("", "rate = true", "'rate' in structure 'Span' is True, but it should be a number"),
        ("", "false_alarms_per_year = 0", "'false_alarms_per_year' in structure 'Span' is 0"),
        ("", "timezone = 'Mars'", "'timezone' in structure 'Span' is wrong.*'Mars'"),
        ("", "time_from_name = '%H'", "'time_from_name' in structure 'Span' is wrong"),
        ("", "temperature_log = 3", "'temperature_log' in structure 'Span' is 3, but it should be a path"),
        ("", "[[structure]]\nname = 'B'\nfolder = 'b'", "'model' is missing in structure 'B'"),
        ("", "[[structure]]\nname = 'span'\nfolder = 'b'\nmodel = 'b'", "two structures have the name"),
    ],
)
def test_a_mistake_is_named_by_its_key(tmp_path, top, more, message):
    with pytest.raises(SettingError, match=message):
        site_in(tmp_path, top=top, more=more)


def test_a_site_needs_a_structure(tmp_path):
    (tmp_path / "site.toml").write_text("database = 'a.db'")
    with pytest.raises(SettingError, match="lists no structure"):
        read_site(tmp_path / "site.toml")
