"""SI prefixes, serial monitors, times in several columns, and empty rows."""

import gzip
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from sample_files import signal, workbook

from spanwatch.errors import InputError
from spanwatch.io import Entry, labelled_parts, read, read_feature_table

X = signal(300)
START = datetime(2024, 3, 14, 23, 59, 58)


def engineering(value, unit=""):
    power = 3 * int(np.floor(np.log10(abs(value)) / 3)) if value else 0
    prefix = [*"num", "", *"kM"][power // 3 + 3]
    return f"{value / 10.0**power:.6g}{prefix}{unit}"


def lines(form, values=X, start=START):
    rows = []
    for n, (a, b) in enumerate(values):
        d = start + timedelta(seconds=n / 100)
        rows.append(form.format(n=n, t=n / 100, d=d, ms=n % 100 * 10, unix=1710460798 + n // 100, a=a, b=b))
    return "\n".join(rows) + "\n"


@pytest.mark.parametrize(("separator", "mark", "unit"), [",. ", ";, ", "\t.V", " . "])
def test_si_prefixes_are_numbers(saved, separator, mark, unit):
    values, unit = X * 10.0 ** np.random.default_rng(0).integers(-3, 5, X.shape), unit.strip()
    rows = [[engineering(n / 100), *(engineering(v, unit) for v in row)] for n, row in enumerate(values)]
    text = "".join(separator.join(row) + "\n" for row in [["time", "a", "b"]] * (separator != " ") + rows)
    recording = read(saved(text.replace(".", mark).replace("u", "µ" if unit else "u")))
    assert (recording.rate_hz, recording.units, recording.notes) == (100, (unit or None,) * 2, ())
    np.testing.assert_allclose(recording.array(), values, rtol=1e-9)


def test_m_alone_is_milli_or_metres_as_the_heading_says(saved):
    body = lines("{t},{a:.1f}m,{b:.1f}m", 1000 * X)
    np.testing.assert_allclose(read(saved("time,a (g),b (g)\n" + body)).array(), X)
    lengths = read(saved("time,a (m),Altitude\n" + body))
    assert lengths.units == ("m", "m")
    np.testing.assert_allclose(lengths.array(), 1000 * X)
    with pytest.raises(InputError, match=r"in a of .* milli or metres"):
        read(saved("time,a,b\n" + body))


def test_a_unit_in_every_cell_is_kept_and_a_stray_letter_is_no_prefix(saved):
    typed = read(saved("time,a,b\n" + lines("{t} s,{a}mV,{b} m") + "# paused\n3.0 s,1.5V,2 m\n"))
    assert (typed.units, typed.rate_hz) == (("mV", "m"), 100)
    np.testing.assert_allclose(typed.array(), [*X, [1500, 2]])
    stray = read(saved("time,1m,2m\n" + lines("{t},{a},{b}").replace("\n1.01,", "k\n1.01,")))
    assert (stray.channels, np.argwhere(np.isnan(stray.array())).tolist()) == (("1m", "2m"), [[100, 1]])


def test_prefixes_in_a_data_frame():
    frame = pl.DataFrame({"a": ["123m", "4.5u", "2", "1k"] * 5})
    np.testing.assert_allclose(read(frame).array()[:4, 0], [0.123, 4.5e-6, 2, 1000])


STAMP = "{d:%H:%M:%S}.{ms:03} -> "
BOOT = "23:59:57.100 -> MPU6050 found!\n23:59:57.200 -> \n"
MONITORS = {
    "commas": lines(STAMP + "{a},{b}"),
    "tabs": BOOT + lines(STAMP + "{a}\t{b}"),
    "spaces": lines(STAMP + "{a} {b}").replace("\n00:00:00.000", "\n23:59:59.995 -> saving\n00:00:00.000"),
    "its own millis": lines(STAMP + "{n}0, {a}, {b}"),
    "named": BOOT + "23:59:57.900 -> a,b\n" + lines(STAMP + "{a},{b}"),
    "named by hand": "a,b\n" + lines(STAMP + "{a},{b}"),
    "named with an arrow": "time -> a,b\n" + lines(STAMP + "{a},{b}"),
    "named for the plotter": BOOT + lines(STAMP + "a:{a},b:{b}"),
    "named with spaces": lines(STAMP + "a = {a}  b = {b}"),
    "named with units": lines(STAMP + "Acceleration a: {a}, b: {b} m/s^2"),
    "named as JSON": lines('{{"t": {t}, "a": {a}, "b": {b}}}'),
    "tuples": lines("({t}, {a}, {b})"),
    "a stamp in brackets": lines("[{d:%Y-%m-%d %H:%M:%S.%f}] {a} {b}"),
    "a stamp before a tab": lines("{d:%H:%M:%S.%f}\t{a},{b}"),
    "named with no stamp": "Ready\n" + lines("millis:{n}0\ta:{a}\tb:{b}"),
}


@pytest.mark.parametrize("form", MONITORS)
def test_serial_monitors(saved, form):
    recording = read(saved(MONITORS[form].replace("\n", "\r\n")))
    assert recording.channels == (("a", "b") if "named" in form else ("ch1", "ch2"))
    assert (recording.rate_hz, recording.gaps, recording.notes) == (100, (), ())
    np.testing.assert_array_equal(recording.array(), X)


def test_a_decimal_comma_after_a_time_is_no_separator(saved):
    recording = read(saved(lines("{d:%H:%M:%S}:{ms:03}\t{a}").replace("0.", "0,")))
    np.testing.assert_array_equal(recording.array(), X[:, :1])


SPREAD = {
    "{d:%Y,%m,%d,%H,%M,%S}.{ms:03}": START,
    "{d:%Y,%m,%d,%H,%M,%S},{ms}": START,
    "{d:%Y,%m,%d,%H,%M,%S}": START,
    "{d:%d,%m,%Y,%H,%M,%S,%f}": START,
    "{d:%m,%d,%Y,%H,%M,%S.%f}": START,
    "{d:%Y,%j,%H,%M,%S.%f}": START,
    "{d:%Y-%m-%d,%H,%M,%S.%f}": START,
    "{unix},{d:%f}": START.replace(tzinfo=UTC),
    "{unix}.{ms:03}": START.replace(tzinfo=UTC),
    "{d:%Y%m%d%H%M%S}{ms:03}": START,
    "{d:%Y%m%d%H%M%S.%f}": START,
    "'{d:%Y-%m-%d %H:%M:%S.%f}": START,
    "{d:%y,%m,%d,%H,%M,%S.%f}": None,
    "{d:%H,%M,%S.%f}": None,
    "{d:%H,%M,%S},{ms}": None,
}


@pytest.mark.parametrize("form", SPREAD)
def test_times_with_no_headings(saved, form):
    counts = np.round(25 + 60 * X)  # which could pass for minutes or milliseconds
    recording = read(saved(lines(form + ",{a:g},{b:g}", counts)))
    assert (recording.rate_hz, recording.gaps, recording.start) == (100, (), SPREAD[form])
    np.testing.assert_array_equal(recording.array(), counts)


def test_parts_of_a_time_that_give_no_start(saved):
    named = read(saved("hour,min,sec,ms,a,b\n" + lines("{d:%H,%M,%S},{ms},{a},{b}")))
    assert (named.channels, named.rate_hz, named.gaps) == (("a", "b"), 100, ())
    either = read(saved(lines("{d:%d,%m,%Y,%H,%M,%S.%f},{a},{b}", start=START.replace(day=4))))
    assert (either.channels, either.rate_hz, either.gaps, either.start) == (("ch1", "ch2"), 100, (), None)
    assert "ambiguous" in either.set_aside[-1]


@pytest.mark.parametrize("level", [5, 20, 2024])
def test_small_counts_are_not_taken_for_a_time(saved, level):
    counts = level + np.random.default_rng(level).integers(0, 2, (300, 7)) * [0, 0, 1, 1, 1, 1, 1]
    np.testing.assert_array_equal(
        read(saved("\n".join(",".join(map(str, r)) for r in counts))).array(), counts
    )


@pytest.mark.parametrize("reader", [read, read_feature_table])
def test_empty_rows_at_the_end(saved, reader):
    text = "a,b\n" + lines("{a},{b}")
    assert reader(saved(text + "\n\n\n")).notes == ()
    for count in (1, 3, 3000):
        recording = reader(saved(text + ",\n" * count))
        np.testing.assert_array_equal(recording.array(), X)
        assert f"not judged: {count:,} row" in recording.notes[0]
    missing = np.vstack([X, np.full((2, 2), np.nan)])
    for source in (saved(text + "NaN,NaN\nNA,NA\n"), pl.DataFrame(missing).fill_nan(None)):
        np.testing.assert_array_equal(reader(source).array(), missing)


def test_a_named_case_with_no_features_is_missing_or_remarked_on(saved):
    text = "id,f1,f2\nmon,1.5,2.5\ntue,1.6,2.4\nwed,1.4,2.6\n"
    assert np.isnan(read_feature_table(saved(text + "thu,NA,NA\n")).array()[3]).all()
    assert "1 line" in read_feature_table(saved(text + "thu,,\n")).notes[0]
    assert np.isnan(read_feature_table(saved("date,f1\n2024-01-01,1.5\n2024-01-02,\n")).array()[1, 0])


def test_labels_are_found_wherever_the_features_are(tmp_path):
    rows = [["state", "f1"], ["healthy", 1.5], ["healthy", 2.5], ["", ""], ["", ""], ["cut", 3.5]]
    text = "".join(f"{state},{value}\n" for state, value in rows)
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(text.encode()))
    (tmp_path / "a.txt").write_text(text.replace(",", " "))
    workbook(tmp_path / "a.xlsx", notes=[["Bridge 4"]], data=rows)
    for path in tmp_path.iterdir():
        parts = labelled_parts(Entry(path, path.name))
        found = [(part.state, part.source.array()[:, 0].tolist()) for part in parts]
        assert found == [("healthy", [1.5, 2.5]), ("cut", [3.5])]


@pytest.mark.parametrize("states", [("healthy", "3mm", "5mm"), ("healthy", "1", "2"), ("1", "healthy", "2")])
@pytest.mark.parametrize("form", ["{state},{a},{b}", "{a},{b},{state}"])
def test_states_may_be_words_and_numbers(tmp_path, states, form):
    rows = [form.format(state=states[n // 20], a=a, b=b) for n, (a, b) in enumerate(X[:60])]
    (tmp_path / "a.csv").write_text("\n".join([form.format(state="state", a="a", b="b"), *rows]))
    parts = labelled_parts(Entry(tmp_path / "a.csv", "a.csv"))
    assert tuple(part.state for part in parts) == states
    np.testing.assert_array_equal(np.concatenate([part.source.array() for part in parts]), X[:60])


def test_a_sensor_that_starts_late_keeps_the_first_rows_and_the_names(saved):
    recording = read(saved("a,b\n" + lines("{a},ERR", X[:30]) + lines("{a},{b}", X[30:])))
    assert (recording.channels, np.isnan(recording.array()).sum()) == (("a", "b"), 30)
    np.testing.assert_array_equal(recording.array()[:, 0], X[:, 0])


def test_a_spoilt_first_cell_stays_in_its_row_and_a_total_is_no_case(tmp_path):
    (tmp_path / "a.csv").write_text("a,b\nabout 1.5,2.5\n3.5,4.5\n5.5,6.5\n")
    np.testing.assert_array_equal(read(tmp_path / "a.csv").array()[0], [np.nan, 2.5])
    (tmp_path / "a.csv").write_text("state,a,b\nhealthy,x,2.5\nhealthy,3.5,4.5\ncut,5.5,6.5\nTotal,9,13.5\n")
    parts = labelled_parts(Entry(tmp_path / "a.csv", "a.csv"))
    assert [(part.state, part.source.samples) for part in parts] == [("healthy", 2), ("cut", 1)]
