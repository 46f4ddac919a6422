"""The dashboard's pages, as the parts that `report.pages` draws."""

import json
import sqlite3
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any
from urllib.parse import urlencode

from spanwatch.monitor import history, webhook
from spanwatch.monitor.history import Selection
from spanwatch.monitor.sequential import MOST_EVIDENCE
from spanwatch.monitor.site import Site, Structure
from spanwatch.monitor.status import status_of
from spanwatch.monitor.trend import trend
from spanwatch.report.charts import Chart, by_status, line, points
from spanwatch.report.pages import Badge, Banner, Link, Links, Part, Section, Table

PAGE_ROWS = 100
_NEWEST_ROWS = 10
_MOST_MODES = 4
_PERIODS = {"Last week": 7, "Last month": 30, "Last year": 365, "Everything": None}
_LISTS = (("recordings", None), ("damaged", "damaged"), ("inconclusive", "inconclusive"))
_STATUSES = {
    "alarm": ("bad", "Alarm: inspect the structure"),
    "unwatched": ("unsure", "Not being watched"),
    "quiet": ("unsure", "No new recordings"),
    "inconclusive": ("unsure", "Cannot be judged"),
    "fault": ("unsure", "A sensor is faulty"),
    "suspect": ("unsure", "Suspect"),
    "waiting": ("unsure", "Waiting"),
    "healthy": ("good", "Healthy"),
}
HOME = Link("All structures", "/")


def address(path: str, **query: object) -> str:
    given = {key: value for key, value in query.items() if value is not None}
    return f"{path}?{urlencode(given)}" if given else path


def overview(db: sqlite3.Connection, site: Site, now: float) -> list[Part]:
    found = [(structure, status_of(db, structure, now)) for structure in site.structure]
    found.sort(key=lambda pair: list(_STATUSES).index(pair[1].status))
    troubled = sum(status.status != "healthy" for _, status in found)
    headline = f"Needing attention: {troubled} of {len(found)}" if troubled else "Every structure is healthy"
    rows = [
        (
            Link(structure.name, address("/structure", name=structure.name)),
            Badge(_STATUSES[status.status][0], status.label),
            status.reason,
            status.latest and status.latest.time and structure.local_time(status.latest.time.timestamp()),
        )
        for structure, status in found
    ]
    waiting = webhook.undelivered(db) if site.webhook else 0
    return [
        Banner(_STATUSES[found[0][1].status][0], headline),
        Banner("unsure", f"Alerts that the webhook has yet to take: {waiting}") if waiting else None,
        Table(("Structure", "Status", "Why", "Newest recording"), rows),
        Link("The same as JSON", "/api/status"),
    ]


def structure_page(
    db: sqlite3.Connection, structure: Structure, selection: Selection, days: float | None, now: float
) -> list[Part]:
    name, status = structure.name, status_of(db, structure, now)
    shown, total = trend(db, selection)
    alerts = [
        (
            Badge(_STATUSES[alert["kind"]][0], alert["kind"]),
            alert["message"],
            *(_local(alert[key], structure) for key in ("raised", "acknowledged")),
        )
        for alert in status.alerts
    ]
    told = [
        (_local(event["time"], structure), f"{event['kind']} {event['change']}", event["message"])
        for event in events(db, name, 20)
    ]
    periods = [
        label if span == days else Link(label, address("/structure", name=name, days=span))
        for label, span in _PERIODS.items()
    ]
    newest: list[Part] = [
        _results_table(db, structure, Selection(name), _NEWEST_ROWS, 0),
        Links(
            [Link(f"All {text}", address("/results", name=name, verdict=verdict)) for text, verdict in _LISTS]
        ),
    ]
    data = [
        Link("Status", "/api/status"),
        Link("Chart", address("/api/chart", name=name, days=days)),
        Link("Results", address("/api/results", name=name)),
        Link("Alert log", address("/api/events", name=name)),
    ]
    return [
        HOME,
        Banner(*_STATUSES[status.status], status.reason),
        Section("Open alerts", [Table(("Kind", "Message", "Raised", "Acknowledged"), alerts)])
        if alerts
        else None,
        Section("Control chart", [Links(periods), *_charts(shown, total, structure)]) if shown else None,
        Section("Newest recordings", newest) if shown else None,
        Section("Alert log", [Table(("Time", "Event", "Message"), told)]) if told else None,
        Section("The same as JSON", [Links(data)]),
    ]


def results_page(
    db: sqlite3.Connection, structure: Structure, verdict: str | None, number: int
) -> list[Part]:
    selection = Selection(structure.name, verdict=verdict)
    total, skip = history.count(db, selection), (number - 1) * PAGE_ROWS
    last = max(1, -(-total // PAGE_ROWS))
    turns = {"Newest": 1, "Newer": number - 1, "Older": number + 1, "Oldest": last}
    links = [
        Link(label, address("/results", name=structure.name, verdict=verdict, page=other))
        for label, other in turns.items()
        if 1 <= other <= last and other != number
    ]
    return [
        Links([HOME, Link(structure.name, address("/structure", name=structure.name))]),
        f"Page {number:,} of {last:,}. {(verdict or 'all').capitalize()} recordings: {total:,}.",
        Links(links),
        _results_table(db, structure, selection, PAGE_ROWS, skip),
    ]


def events(db: sqlite3.Connection, structure: str, most: int) -> list[dict[str, Any]]:
    """The newest comes first."""
    rows = db.execute(
        "SELECT body FROM events WHERE structure = ? ORDER BY id DESC LIMIT ?", (structure, most)
    )
    return [json.loads(body) for (body,) in rows]


def _local(text: str | None, structure: Structure) -> str | None:
    return text and structure.local_time(datetime.fromisoformat(text).timestamp())


def _results_table(
    db: sqlite3.Connection, structure: Structure, selection: Selection, most: int, skip: int
) -> Table:
    rows = []
    for row in history.newest(db, selection, most, skip):
        found = db.execute(
            "SELECT at, file, verdict, score, p_value, reason FROM results WHERE id = ?", (row,)
        ).fetchone()
        rows.append(
            (
                structure.local_time(found["at"]),
                Link(found["file"], f"/recording/{row}"),
                Badge(found["verdict"]),
                None if found["score"] is None else f"{found['score']:.2f}",
                None if found["p_value"] is None else f"{found['p_value']:.2g}",
                found["reason"] if found["verdict"] == "inconclusive" else None,
            )
        )
    header = ("Time", "Report", "Verdict", "Score", "p-value", "Why not judged")
    width = len(header) - (not any(row[-1] for row in rows))
    return Table(header[:width], [row[:width] for row in rows])


def _charts(shown: Sequence[dict[str, Any]], total: int, structure: Structure) -> Iterator[Chart]:
    zone = structure.zone
    times = [datetime.fromisoformat(point["time"]).astimezone(zone).replace(tzinfo=None) for point in shown]
    column = {key: [point[key] for point in shown] for key in shown[0]}
    axis = f"Time ({zone})"
    # The charts stand one above another, so they share their span of time.
    margin = (times[-1] - times[0]) / 50
    span = {"range": [times[0] - margin, times[-1] + margin]} if margin else {}

    caption = ""
    if total > len(shown):
        caption = f"{total:,} recordings; each stretch of time shows its highest-scoring one."
    scores = by_status(times, column["score"], column["verdict"], column["file"])
    scores = [trace for trace in scores if trace["x"]]
    scores.append(line(times, column["threshold"], "threshold", style=4))
    unscored = [time for time, score in zip(times, column["score"], strict=True) if score is None]
    if unscored:
        floor = min((score for score in column["score"] if score is not None), default=0.0) - 0.5
        scores.append(points(unscored, [floor] * len(unscored), "inconclusive") | {"name": "no score"})
    yield Chart("Score of each recording", scores, axis, "Score (no unit)", caption, x_axis=span)

    tests = [
        line(times, [100 * levels[test] for levels in column["evidence"]], label, style=style)
        for style, (test, label) in enumerate(
            (("quick", "of a clear change"), ("patient", "of a small change"))
        )
    ]
    yield Chart(
        "Evidence of a lasting change",
        tests,
        axis,
        "Evidence (% of limit)",
        f"The limit allows at most {structure.false_alarms_per_year:g} false alarms a year.",
        limit=(100, "alarm"),
        x_axis=span,
        y_axis={"range": [-5, 100 * MOST_EVIDENCE + 5]},
        height=240,
    )
    if any(value is not None for value in column["temperature"]):
        warmth = [points(times, column["temperature"], "temperature", style=1)]
        yield Chart("Temperature", warmth, axis, "Temperature (°C)", x_axis=span, height=220)
    if modes := _mode_traces(times, column["modes"]):
        layout = {"showlegend": True}
        yield Chart(
            "Natural frequencies", modes, axis, "Change from baseline (%)", x_axis=span, layout=layout
        )


def _mode_traces(times: Sequence[datetime], modes: Sequence[list[dict[str, float]]]) -> list[dict[str, Any]]:
    """A refit moves the baseline's frequencies a little, so earlier ones are matched to the newest."""
    newest = next((found for found in reversed(modes) if found), [])
    traces = []
    for style, baseline in enumerate(sorted(mode["baseline_hz"] for mode in newest)[:_MOST_MODES]):
        changes = []
        for found in modes:
            near = min(found, key=lambda mode: abs(mode["baseline_hz"] - baseline), default=None)
            is_same = near and abs(near["baseline_hz"] / baseline - 1) < 0.1
            changes.append(100 * (near["frequency_hz"] / baseline - 1) if near and is_same else None)
        traces.append(points(times, changes, f"{baseline:.3g} Hz", style=style))
    return traces
