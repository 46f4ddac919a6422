from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from sample_files import signal, workbook

from spanwatch.errors import InputError
from spanwatch.io import Entry, labelled_parts, read, read_feature_table, vibration_channels
from spanwatch.io.tables import delimited
from spanwatch.io.tables.cells import number

X = signal(600)
START = datetime(2024, 3, 14, 23, 59, 58)


def lines(form):
    moments = (START + timedelta(seconds=n / 100) for n in range(len(X)))
    return "".join(
        form.format(
            n=n, t=n / 100, ms=10 * n, d=d, f=f"{d:%f}"[:3], ns=1710460798 * 10**9 + 10**7 * n, a=a, b=b
        )
        + "\n"
        for n, (d, (a, b)) in enumerate(zip(moments, X, strict=True))
    )


PLAIN = "time,a,b\n" + lines("{t},{a},{b}")
FORMS = {
    "plain": PLAIN,
    "windows": PLAIN.replace("\n", "\r\n"),
    "doubled returns": PLAIN.replace("\n", "\r\r\n"),
    "double spaced": PLAIN.replace("\n", "\n\n"),
    "old mac": PLAIN.replace("\n", "\r"),
    "no last line end": PLAIN.strip(),
    "padded card": PLAIN + "\0" * 999,
    "decimal commas": "sep=;\nZeit;a;b\n" + lines("{t};{a};{b};").replace(".", ","),
    "quoted decimal commas": '"time","a","b"\n' + lines('"{t}","{a}","{b}"').replace(".", ","),
    "spaces after commas": "t, a, b\n" + lines("{t}, {a} , {b} "),
    "aligned": "   Time (s)   a (g)   b (g)\n-----------\n" + lines("{t:10.3f} {a:12.4e}\t{b:10.4f}"),
    "numpy header": "# t,a,b\n" + lines("{t} {a} {b}"),
    "bars": "time|a|b\n" + lines("{t}|{a}|{b}"),
    "preamble and footer": "Deck test, run 4\n\n600,2\nGain,1,2\n"
    + PLAIN
    + ",,\nTotal,1.5,2.5\nEnd of file\n",
    "comments and repeated headings": PLAIN.replace("\n3.0,", "\n# paused, 1, 2\n\ntime,a,b\n3.0,"),
    "groups and units": "Clock,Deck,\nTime,a,b\n[ms],[g],[g]\n" + lines("{ms},{a},{b}"),
    "milliseconds": "time_ms,a,b\n" + lines("{ms},{a},{b}"),
    "time last": "a,b,Elapsed Time\n" + lines("{a},{b},{t}"),
    "counter, flag and text": ",Time [s],a,a:valid,b,Status\n" + lines("{n},{t},{a},1,{b},OK"),
    "row names": '"time" "a" "b"\n' + lines('"{n}" {t} {a} {b}'),
    "labelled heading": ";SampleRate, 100,Hz\n;Headers, time,a,b\n" + lines("{t},{a},{b}"),
    "stated rate": "# Sampling frequency: 0.1 kHz\n# Baud rate: 9600\nSample,a,b\n" + lines("{n},{a},{b}"),
    "stated interval": "Name\tdeck\nSample interval (ms)\t10\n\na\tb\n" + lines("{a}\t{b}"),
    "rate in a column": "a,b,fs\n" + lines("{a},{b},100"),
    "step below its heading": "X,a,b,Start,Increment,\nSequence,Volt,Volt,-1,1e-2\n" + lines("{n},{a},{b},"),
    "units in cells": "time,a,b\n" + lines("{t} s,{a},{b} g"),
    "notes under units": "Time\ta\tb\ns\tg\tg\nZero 0\tZero 1\tZero 2\n" + lines("{t}\t{a}\t{b}"),
    "bare separators below": PLAIN + ",,\n" * 3,
    "time of day": "Time,a,b\n" + lines("{d:%H:%M:%S}.{f},{a},{b}"),
    "spreadsheet's minutes": "Time,a,b\n" + lines("{d:%M:%S}.{f:.1},{a},{b}"),
}
DATED = {
    "iso": "stamp,a,b\n" + lines("{d:%Y-%m-%dT%H:%M:%S.%f},{a},{b}"),
    "offset": "stamp,a,b\n" + lines("{d:%Y-%m-%d %H:%M:%S}.{f}+00:00,{a},{b}"),
    "zulu": "stamp,a,b\n" + lines("{d:%Y-%m-%dT%H:%M:%S}.{f}Z,{a},{b}"),
    "day first": "Datum;a;b\n" + lines("{d:%d.%m.%Y %H:%M:%S},{f};{a};{b}"),
    "month first": "Date/Time,a,b\n" + lines("{d:%m/%d/%Y %I:%M:%S}.{f} {d:%p},{a},{b}"),
    "month name": "When,a,b\n" + lines("{d:%d-%b-%y %H:%M:%S}:{f},{a},{b}"),
    "two columns": "Date Time a b\n" + lines("{d:%Y/%m/%d %H:%M:%S}.{f} {a} {b}"),
    "six columns": "Year,Month,Day,Hour,Minute,Second,a,b\n" + lines("{d:%Y,%m,%d,%H,%M,%S}.{f},{a},{b}"),
    "whole seconds": "Time,ms,a,b\n" + lines("{d:%Y-%m-%d %H:%M:%S},{f},{a},{b}"),
    "nanoseconds": "time,seconds_elapsed,a,b\n" + lines("{ns},{t},{a},{b}"),
    "zone in the heading": "Time (UTC),a,b\n" + lines("{d:%Y-%m-%d %H:%M:%S}.{f},{a},{b}"),
    "start above": ";Start_time, 2024-03-14, 23:59:58.000\n" + PLAIN,
    "campbell": '"TOA5","x"\n"TIMESTAMP","RECORD","a","b"\n"TS","RN","g","g"\n"","","Smp","Smp"\n'
    + lines('"{d:%Y-%m-%d %H:%M:%S}.{f}",{n},{a},{b}'),
}


@pytest.mark.parametrize("form", FORMS | DATED)
def test_every_form_gives_the_same_recording(saved, form):
    recording = read(saved((FORMS | DATED)[form]))
    assert (recording.channels, recording.rate_hz, recording.gaps) == (("a", "b"), 100, ())
    np.testing.assert_array_equal(recording.array(), X)
    assert (recording.start and recording.start.replace(tzinfo=None)) == (START if form in DATED else None)
    if form in DATED:
        assert (recording.start.tzinfo == UTC) == (
            form in ("offset", "zulu", "nanoseconds", "zone in the heading")
        )


@pytest.mark.parametrize("saved", ["by polars"], indirect=True)
def test_clean_stretches_of_every_form_take_the_fast_route(saved, monkeypatch):
    slow, by_cell = {}, delimited.parse_rows
    for form, text in (FORMS | DATED).items():
        counts = slow[form] = []
        monkeypatch.setattr(
            delimited,
            "parse_rows",
            lambda rows, *rest, into=counts: into.append(len(rows)) or by_cell(rows, *rest),
        )
        read(saved(text))
    assert [form for form, counts in slow.items() if sum(counts) > 400] == []


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_encodings(saved, encoding):
    recording = read(saved("time,Süd (m/s²),Air (°C)\n" + lines("{t},{a},{b}"), encoding))
    assert (recording.channels, recording.units) == (("Süd", "Air"), ("m/s²", "°C"))
    assert vibration_channels(recording) == ("Süd",)
    np.testing.assert_array_equal(read(saved(lines("{a},{b}"), encoding)).array(), X)


def test_tables_with_few_or_no_headings(saved):
    assert read(saved(lines("{t}\t{a}\t{b}"))).rate_hz == 100
    assert read(saved("0,1\n" + lines("{a},{b}"))).samples == len(X)
    for heading in ("", "deck\n", "Sample rate: 50 Hz\n"):
        recording = read(saved(heading + lines("{a}").replace(".", ",")))
        np.testing.assert_array_equal(recording.array(), X[:, :1])
        assert recording.channels == ("deck" if "deck" in heading else "ch1",)
    beside = "Record Length,600" + lines(",,{t},{a},")[1:].replace("\n,", "\nSource,CH1", 1)
    np.testing.assert_array_equal(read(saved(beside)).array(), X[:, :1])
    grouped = read(saved(",Deck,,Pier,\ntime,x,y,x,y\n" + lines("{t},{a},{b},{a},{b}")))
    assert grouped.channels == ("Deck x", "Deck y", "Pier x", "Pier y")


def test_time_with_no_unit_gives_no_rate_but_still_its_gaps(saved):
    path = saved("time,a,b\n" + lines("{ms},{a},{b}").replace("\n3000,", "\n#"))
    assert read(path).rate_hz is None
    (gap,) = read(path, rate=100).gaps
    assert (gap.index, gap.missing_s) == (300, pytest.approx(0.01))


@pytest.mark.parametrize("cell", ["", "NaN", '"NAN"', "n/a", "#DIV/0!", "inf", "about 3"])
@pytest.mark.parametrize("row", [0, 400])
def test_a_bad_cell_is_missing_and_moves_nothing(saved, cell, row):
    rows = lines("{a},{b}").splitlines()
    rows[row] = f"{X[row, 0]},{cell}"
    expected = X.copy()
    expected[row, 1] = np.nan
    np.testing.assert_array_equal(read(saved("a,b\n" + "\n".join(rows) + "\n")).array(), expected)


def test_counts_are_channels_whatever_their_names(saved):
    counts = np.round(1000 * signal(600, 4))
    text = "N,Node1_X,Target Z,acc_min\n" + "".join("{:g},{:g},{:g},{:g}\n".format(*row) for row in counts)
    np.testing.assert_array_equal(read(saved(text)).array(), counts)


def test_a_dropout_keeps_its_rows(saved):
    rows = lines("{a},{b}").splitlines(keepends=True)
    rows[100:150] = [",\n"] * 50
    values = read(saved("a,b\n" + "".join(rows))).array()
    assert np.isnan(values[100:150]).all()
    np.testing.assert_array_equal(values[150:], X[150:])
    alone = read(saved("a\n" + "".join(row.partition(",")[0] + "\n" for row in rows))).array()
    np.testing.assert_array_equal(alone, values[:, :1])


def test_a_number_cut_short_is_not_read_as_another(saved):
    recording = read(saved("a,b\n" + lines("{a:.4e},{b:.4e}")[:-5]))
    np.testing.assert_array_equal(recording.array(), X[:-1])


def test_ambiguous_dates_give_a_rate_but_no_start(saved):
    text = DATED["month first"].replace("03/14", "03/04").replace("03/15", "03/05")
    recording = read(saved(text))
    assert (recording.rate_hz, recording.gaps, recording.start) == (100, (), None)
    assert "ambiguous" in recording.set_aside[-1]


def test_tables_that_would_be_misread_are_refused(saved):
    with pytest.raises(InputError, match="decimal"):
        read(saved(PLAIN.replace(".", ",")))
    with pytest.raises(InputError, match="column for each sensor"):
        read(saved("time,sensor,value\n" + lines("{t},K1,{a}\n{t},K2,{b}")))


@pytest.mark.parametrize(
    ("cell", "decimal", "value"),
    [
        ("1,234.5", ".", 1234.5),
        ("1.234,5", ",", 1234.5),
        ("1\xa0234,5", ",", 1234.5),
        ("1,234", ",", 1.234),
        ("1,234", ".", 1234),
        ("1.234", ",", 1234),
        ("0.234", ",", 0.234),
        ("\u22120.5", ".", -0.5),
        ("(0.5)", ".", -0.5),
        ("0.5-", ".", -0.5),
        ("1.5D-02", ".", 0.015),
        ("1.2.3", ".", None),
        ("1_0", ".", None),
    ],
)
def test_numbers_as_spreadsheets_show_them(cell, decimal, value):
    assert number(cell, decimal) == value


def test_workbook_with_notes_an_offset_table_and_dates(tmp_path):
    rows = [[None, START + timedelta(seconds=n / 1651), a, b] for n, (a, b) in enumerate(X.tolist())]
    head = [[], [None, "Deck test"], [], [None, "Time", "a", "b"]]
    path = workbook(tmp_path / "a.xlsx", notes=[["Gain", 2]], first=head + rows, second=(-X).tolist())
    recording = read(path)
    assert (recording.channels, recording.start) == (("a", "b"), START)
    assert recording.rate_hz == pytest.approx(1651, rel=1e-3)
    assert "second" in recording.notes[0]
    np.testing.assert_array_equal(read(path, channels=["second"]).array(), -X)


def test_a_stray_far_cell_is_refused_before_the_sheet_is_loaded(tmp_path):
    import openpyxl

    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1000000"] = 1
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(InputError, match="XFD1000000"):
        read(tmp_path / "a.xlsx")


def test_feature_table(saved):
    text = "date,group,state,f1,f2,temperature\n2024-01-01,1,healthy,3.91,5.02,1\n"
    table = read_feature_table(saved(text + "2024-01-09,2,healthy,,5.03,2\n2024-01-03,3,cut,3.92,5.01,3\n"))
    assert (table.channels, table.rate_hz, table.start) == (
        ("f1", "f2", "temperature"),
        None,
        datetime(2024, 1, 1),
    )
    np.testing.assert_array_equal(table.array()[:, 0], [3.91, np.nan, 3.92])
    assert read_feature_table(np.ones((3, 40))).samples == 3


def test_a_dated_feature_table_times_each_row_and_so_do_its_parts(saved):
    path = saved(
        "date,state,f1\n2024-01-02,healthy,1.5\n,healthy,2.5\n2024-01-01,cut,3.5\n2024-01-04,cut,4.5\n"
    )
    table = read_feature_table(path)
    assert table.start == datetime(2024, 1, 2)
    np.testing.assert_array_equal(table.offsets_s / 86400, [0, np.nan, -1, 2])
    _, cut = labelled_parts(Entry(source=path, file="a.csv"))
    assert (cut.source.start, cut.source.offsets_s.tolist()) == (datetime(2024, 1, 1), [0, 3 * 86400])
    assert read_feature_table(saved("f1,f2\n1.5,2.5\n")).offsets_s is None
