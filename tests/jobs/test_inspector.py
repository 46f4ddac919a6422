"""Twelve joints and no history: survey them, keep the typical ones, and check the next visit."""

import csv


def states(folder):
    with (folder / "manifest.csv").open(encoding="utf-8-sig") as manifest:
        return [row["state"] for row in csv.DictReader(manifest)]


def test_a_survey_finds_the_severed_bars_and_leaves_a_baseline(command, tmp_path):
    first, later, model, page = (tmp_path / name for name in ("first", "later", "joints.spanwatch", "s.html"))
    command("simulate", "joint", "--many-joints", "--healthy", 10, "--severed", 2, "-o", first, "--jobs", 1)
    survey = command("survey", first / "manifest.csv", "-o", model, "--report", page, "--json", "--jobs", 1)
    assert survey.status == 0 and "Survey report" in page.read_text(encoding="utf-8")
    assert all(set(found) == {"group", "verdict", "score", "p_value", "reasons"} for found in survey.objects)
    expected = ["typical" if state == "healthy" else "unusual" for state in states(first)]
    assert [found["verdict"] for found in survey.objects] == expected

    command("simulate", "joint", "--healthy", 3, "--severed", 1, "--seed", 1, "-o", later, "--jobs", 1)
    check = command("check", model, later / "manifest.csv", "--json", "--jobs", 1)
    expected = ["healthy" if state == "healthy" else "damaged" for state in states(later)]
    assert check.status == 3 and [found["verdict"] for found in check.objects] == expected
