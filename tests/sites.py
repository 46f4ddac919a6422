"""Small sites for the monitoring tests: made-up results, real files, and a real webhook."""

import json
import threading
import time
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np

from spanwatch.monitor import history, read_site, read_status
from spanwatch.monitor.database import connect, transaction
from spanwatch.monitor.review import review
from spanwatch.results import Result, Verdict

START = datetime(2024, 1, 1, tzinfo=UTC)


def site_in(folder, *, top="", name="Span", model="span.spanwatch", more=""):
    """Writes `folder`/site.toml for one structure that watches `folder`/incoming."""
    (folder / "incoming").mkdir(parents=True, exist_ok=True)
    (folder / "site.toml").write_text(
        f"{top}\n[[structure]]\nname = '{name}'\nfolder = 'incoming'\nmodel = '{model}'\n{more}\n"
    )
    return read_site(folder / "site.toml")


def result(hour, p_value=0.5, **fields):
    """A made-up result; inconclusive where `p_value` is None."""
    judged = {"verdict": Verdict.INCONCLUSIVE, "reasons": ("It is too short.",)}
    if p_value is not None:
        verdict = Verdict.DAMAGED if p_value < 0.01 else Verdict.HEALTHY
        judged = {"verdict": verdict, "p_value": p_value, "score": -np.log(p_value), "threshold": 4.6}
    return Result(**{"file": f"{hour:05}.csv", "time": START + timedelta(hours=hour), **judged, **fields})


def arrive(site, results, *, now=None):
    """Stores and reviews results as the watcher does, and returns the structure's status."""
    now, structure = now or time.time(), site.structure[0]
    with connect(site.database, write=True) as db:
        with transaction(db):
            history.store(db, structure.name, [history.Judged(each, "", now, "") for each in results], now)
        review(db, site, structure, now)
    return read_status(site)[0]


def told(site):
    """Every event so far, as "kind change"."""
    with connect(site.database) as db:
        events = [json.loads(body) for (body,) in db.execute("SELECT body FROM events ORDER BY id")]
    return [f"{event['kind']} {event['change']}" for event in events]


def write_rows(path, seed, *, shift=0.0, rows=8, temperature=0.0):
    """A small feature table, which is the cheapest recording to judge. Temperature moves every column."""
    values = np.random.default_rng(seed).normal(size=(rows, 3)) + 0.3 * temperature
    values[:, 0] += shift
    path.parent.mkdir(parents=True, exist_ok=True)
    np.savetxt(path, values, delimiter=",", header="alpha,beta,delta", comments="", fmt="%.5f")
    return path


def named(hour):
    return f"{START + timedelta(hours=hour):%Y%m%d_%H%M}.csv"


@contextmanager
def webhook(misbehave=lambda attempt: None):
    """Yields a loopback server with `url`, the events that it has `taken`, and a count of `attempts`.

    `misbehave(attempt)` gives an HTTP status, "hang", "drop", or None to take the event.
    """
    released = threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            event = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            server.attempts += 1
            trouble = misbehave(server.attempts)
            if trouble == "hang":
                released.wait(30)
            if trouble in ("hang", "drop"):
                return
            if trouble is None:
                server.taken.append(event)
            self.send_response(trouble or 204)
            self.send_header("Location", "/elsewhere")
            self.end_headers()

        def log_message(self, *_):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.url, server.taken, server.attempts = f"http://127.0.0.1:{server.server_port}/secret", [], 0
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    try:
        yield server
    finally:
        released.set()
        server.shutdown()
        server.server_close()


def until(condition, *, timeout_s=120):
    deadline = time.monotonic() + timeout_s
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
