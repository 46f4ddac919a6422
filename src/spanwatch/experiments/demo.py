"""The whole job on simulated sound and vibration: simulate, fit, check and report."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

from spanwatch.experiments.own_files import replacing
from spanwatch.experiments.simulate import beam_entries, tap_entries
from spanwatch.experiments.simulate_files import STRUCTURE, write_simulation
from spanwatch.io.entry import Entry
from spanwatch.mechanics.cuts import SawCut
from spanwatch.mechanics.rig import Rig
from spanwatch.model.fitting import fit
from spanwatch.report.check import Findings
from spanwatch.report.pages import Section, page
from spanwatch.results import HEALTHY_STATE, Result

REPORT = "report.html"
_CUT = SawCut(position_m=0.4, depth_mm=8)


@dataclass(frozen=True)
class Demo:
    """`results` are under a heading that says what was simulated."""

    results: dict[str, list[Result]]
    report: Path


@dataclass(frozen=True)
class _Job:
    name: str
    heading: str
    truth: str
    baseline: list[Entry]
    new: list[Entry]
    rig: Rig | None = None


def demo(folder: str | os.PathLike[str], *, seed: int = 0, jobs: int | None = None) -> Demo:
    """Writes recordings, two models and one report into `folder`, replacing only an earlier demo."""
    folder, work = Path(folder), _jobs(seed)
    findings = []
    with replacing(folder, [REPORT, *(f"{job.name}.spanwatch" for job in work)]) as drafts:
        for job in work:
            own = folder / job.name
            write_simulation(_in("baseline", job.baseline) + _in("new", job.new), own, rig=job.rig, jobs=jobs)
            baseline, new = (
                [Entry(own / entry.file, entry.file) for entry in _in(part, entries)]
                for part, entries in (("baseline", job.baseline), ("new", job.new))
            )
            model = fit(baseline, structure=own / STRUCTURE if job.rig else None, seed=seed, jobs=jobs)
            model.save(drafts / f"{job.name}.spanwatch")
            findings.append(Findings(model, model.examine(new, jobs=jobs)))
        pairs = list(zip(work, findings, strict=True))
        parts = [
            *(Section(job.heading, [job.truth, *found.summary()]) for job, found in pairs),
            *(Section(f"{job.heading}, in full", found.evidence()) for job, found in pairs),
            *(
                replace(
                    found.provenance(drafts / f"{job.name}.spanwatch"),
                    heading=f"How this was made: the {job.name}",
                )
                for job, found in pairs
            ),
        ]
        html = page("Demo report", parts, subtitle="All of these recordings are simulated.")
        (drafts / REPORT).write_text(html, encoding="utf-8")
    return Demo({f"{job.heading}. {job.truth}": found.results for job, found in pairs}, folder / REPORT)


def _jobs(seed: int) -> list[_Job]:
    rig = Rig(rate_hz=1000)
    joint = _Job(
        "joint",
        "Sound: an expansion joint",
        "It was tapped with a hammer when healthy, and then with a support bar severed.",
        tap_entries(healthy=16, severed=0, seed=seed),
        tap_entries(healthy=3, severed=2, seed=seed + 1),
    )
    beam = _Job(
        "beam",
        "Vibration: a beam",
        f"It carried a moving load when healthy, and then with a cut {_CUT.depth_mm:g} mm deep at "
        f"{_CUT.position_m:.2f} m.",
        beam_entries(rig, {HEALTHY_STATE: ()}, runs=16, duration_s=60, seed=seed),
        beam_entries(rig, {HEALTHY_STATE: (), "cut": (_CUT,)}, runs=2, duration_s=60, seed=seed + 1),
        rig,
    )
    return [joint, beam]


def _in(folder: str, entries: list[Entry]) -> list[Entry]:
    return [replace(entry, file=f"{folder}/{Path(entry.file).name}") for entry in entries]
