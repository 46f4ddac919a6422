"""Posting stored events to the webhook, at least once each, until it takes them."""

import json
import math
import sqlite3
import time

from spanwatch.monitor.alerts import log
from spanwatch.monitor.database import transaction
from spanwatch.monitor.site import Site

FIRST_RETRY_S, LONGEST_RETRY_S = 0.5, 600.0
LAST_ROUNDS = 4

# An event waits for earlier ones of its structure and kind, so "cleared" never overtakes "raised".
_NEXT_IN_LINE = """
SELECT min(id) AS id, due_at, held_until, attempts, body FROM events INDEXED BY events_due
WHERE due_at IS NOT NULL GROUP BY structure, kind ORDER BY kind != 'alarm', id
"""


def post(site: Site, body: str) -> str | None:
    """Posts one event. Returns why that failed, without the address, which is often a secret."""
    import httpx

    headers = {"Content-Type": "application/json", "Idempotency-Key": json.loads(body)["id"]}
    try:
        with httpx.stream(
            "POST", str(site.webhook), content=body, headers=headers, timeout=site.webhook_timeout_s
        ) as answer:
            return None if answer.is_success else f"it answered {answer.status_code}"
    except httpx.TimeoutException:
        return f"no answer within {site.webhook_timeout_s:g} s"
    except httpx.HTTPError as error:
        return str(error) or type(error).__name__


def deliver(db: sqlite3.Connection, site: Site, *, early: bool = False) -> None:
    """Tries each event that is due, or with `early` each that waits, once.

    After a failure it gives up within one time-out, so a dead webhook hardly delays judging.
    """
    failed: set[int] = set()
    deadline = math.inf
    while site.webhook and time.monotonic() < deadline and (row := _take(db, site, failed, early=early)):
        started = time.monotonic()
        problem = post(site, row["body"])
        due_at = None
        if problem:
            failed.add(row["id"])
            deadline = min(deadline, started + site.webhook_timeout_s)
            due_at = time.time() + min(FIRST_RETRY_S * 2 ** min(row["attempts"], 20), LONGEST_RETRY_S)
            log.warning("The webhook did not take an alert (%s); it is kept and will be sent again.", problem)
        db.execute(
            "UPDATE events SET due_at = ?, held_until = 0, attempts = attempts + 1"
            " WHERE id = ? AND due_at IS NOT NULL",
            (due_at, row["id"]),
        )


def deliver_before_leaving(db: sqlite3.Connection, site: Site) -> None:
    """A few quick rounds, for a process that will not be there to retry later."""
    deadline = time.monotonic() + 2 * site.webhook_timeout_s
    for failures in range(LAST_ROUNDS if site.webhook else 0):
        if not undelivered(db) or time.monotonic() > deadline:
            break
        time.sleep(FIRST_RETRY_S * failures)
        deliver(db, site, early=True)
    if site.webhook and (waiting := undelivered(db)):
        log.warning("Alerts still to be delivered: %d. The next `spanwatch watch` will send them.", waiting)


def undelivered(db: sqlite3.Connection) -> int:
    return db.execute("SELECT count(*) FROM events WHERE due_at IS NOT NULL").fetchone()[0]


def _take(db: sqlite3.Connection, site: Site, failed: set[int], *, early: bool) -> sqlite3.Row | None:
    """The next event to post, held for long enough that a second watcher leaves it alone."""
    if not undelivered(db):
        return None
    now = time.time()
    with transaction(db):
        for row in db.execute(_NEXT_IN_LINE).fetchall():
            if row["id"] not in failed and row["held_until"] <= now and (early or row["due_at"] <= now):
                held_until = now + 2 * site.webhook_timeout_s
                db.execute("UPDATE events SET held_until = ? WHERE id = ?", (held_until, row["id"]))
                return row
    return None
