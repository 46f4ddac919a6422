"""Simulated data sets, as entries that `fit`, `train`, `check` and `evaluate` take with no files."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial
from typing import Any

import numpy as np

from spanwatch import locate
from spanwatch.errors import SettingError
from spanwatch.io.entry import Entry
from spanwatch.mechanics.crossing import simulate_beam
from spanwatch.mechanics.cuts import SawCut
from spanwatch.mechanics.joint import Joint
from spanwatch.mechanics.joint_sound import simulate_taps, simulate_traffic
from spanwatch.mechanics.rig import REFERENCE_C, Rig
from spanwatch.recording import Recording
from spanwatch.results import HEALTHY_STATE

SEVERED_STATE = "severed"


def beam_rig(structure: str | os.PathLike[str] | None = None, **changes: Any) -> Rig:
    """The paper's rig, or one like it for the beam in a `structure` file. `changes` are fields of `Rig`."""
    if structure is None:
        return Rig(**changes)
    beam = locate.read_structure(structure)
    return replace(Rig.like_paper(beam.spans_m, beam.sensors, beam.width_m, beam.height_m), **changes)


def beam_states(
    rig: Rig, *, names: Sequence[str] | None = None, cuts: Sequence[tuple[float, float]] | None = None
) -> dict[str, tuple[SawCut, ...]]:
    """The paper's states or, given `cuts` as pairs of (m, mm), "healthy" and "cut"; `names` chooses some."""
    states = rig.paper_states()
    if cuts:
        states |= {"cut": tuple(SawCut(*cut) for cut in cuts)}
        names = names or (HEALTHY_STATE, "cut")
    known = {state.casefold(): state for state in states}
    wanted = [name for text in names or states for name in text.replace(",", " ").split()]
    for name in wanted:
        if name.casefold() not in known:
            raise SettingError(f"There is no state {name!r}; choose from {', '.join(states)}.")
    return {state: states[state] for state in (known[name.casefold()] for name in wanted)}


def beam_entries(
    rig: Rig | None = None,
    states: Mapping[str, Sequence[SawCut]] | None = None,
    *,
    runs: int = 16,
    duration_s: float | None = None,
    temperatures_c: tuple[float, float] | None = None,
    file_format: str = "parquet",
    seed: int = 0,
) -> list[Entry]:
    """`runs` recordings of each state, at speeds spread evenly over the rig's range, each speed a group.

    By default they are the paper's rig, twelve states and sixteen speeds. Each recording draws its own
    temperature from `temperatures_c`, where that is given. The default duration is 80,000 samples.
    `file_format` is "parquet" or "csv", for `write_simulation`.
    """
    rig = rig or Rig()
    duration_s = 80_000 / rig.rate_hz if duration_s is None else duration_s
    entries = []
    for state, cuts in (rig.paper_states() if states is None else states).items():
        rig.modes(cuts)  # Refuses an impossible cut before any work is done.
        deepest: dict[str, float] = {}
        for cut in cuts:
            sensor = rig.nearest_sensor(cut.position_m)
            deepest[sensor] = max(float(cut.depth_mm), deepest.get(sensor, 0))
        for run, speed in enumerate(np.linspace(*rig.speed_range_m_s, runs)):
            group, own_seed = f"V{_numbered(run, runs)}", _seed(seed, state, run)
            file = f"{state}/{state}-{group}.{file_format}"
            conditions = {"temperature": _drawn(temperatures_c, own_seed)} if temperatures_c else {}
            source = partial(
                simulate_beam,
                rig,
                tuple(cuts),
                speed_m_s=float(speed),
                duration_s=duration_s,
                temperature_c=conditions.get("temperature", REFERENCE_C),
                seed=own_seed,
                name=file,
            )
            entries.append(
                Entry(
                    source, file, state, group, tuple(deepest), tuple(deepest.values()), conditions=conditions
                )
            )
    return entries


def tap_entries(
    *,
    healthy: int = 20,
    severed: int = 10,
    hits: int = 10,
    noise_db: float = 45.0,
    gaps_mm: tuple[float, float] | None = None,
    specimen: int | None = 0,
    seed: int = 0,
) -> list[Entry]:
    """Recordings of hammer hits on one `specimen` or, with None, each on another, as in a survey.

    Each recording is a group, and draws its own gap from `gaps_mm`, where that is given.
    """
    sound = partial(simulate_taps, hits=hits, noise_db=noise_db)
    return _joint_entries(sound, healthy, severed, gaps_mm, specimen, seed)


def traffic_entries(
    *,
    healthy: int = 20,
    severed: int = 10,
    duration_s: float = 300.0,
    noise_db: float = 60.0,
    gaps_mm: tuple[float, float] | None = (15.0, 70.0),
    specimen: int | None = 0,
    seed: int = 0,
) -> list[Entry]:
    """Continuous recordings of vehicles crossing; the options are those of `tap_entries`."""
    sound = partial(simulate_traffic, duration_s=duration_s, noise_db=noise_db)
    return _joint_entries(sound, healthy, severed, gaps_mm, specimen, seed)


def hourly(entries: Sequence[Entry], start: datetime) -> list[Entry]:
    """The entries, timed an hour apart from `start`, which has a time zone."""
    return [replace(entry, time=start + timedelta(hours=hour)) for hour, entry in enumerate(entries)]


def _joint_entries(
    sound: Callable[..., Recording],
    healthy: int,
    severed: int,
    gaps_mm: tuple[float, float] | None,
    specimen: int | None,
    seed: int,
) -> list[Entry]:
    for gap_mm in gaps_mm or ():
        Joint(gap_mm=gap_mm)  # Refuses an impossible gap whatever is drawn.
    entries = []
    for state, count in ((HEALTHY_STATE, healthy), (SEVERED_STATE, severed)):
        for run in range(count):
            group, own_seed = f"{state}-{_numbered(run, count)}", _seed(seed, state, run)
            file = f"{state}/{group}.wav"
            conditions = {"gap_mm": _drawn(gaps_mm, own_seed)} if gaps_mm else {}
            which = int(_drawn((0, 1e9), [*own_seed, 1])) if specimen is None else specimen
            joint = Joint(state == SEVERED_STATE, which, **conditions)
            source = partial(sound, joint, seed=own_seed, name=file)
            entries.append(Entry(source, file, state, group, conditions=conditions))
    return entries


def _seed(seed: int, state: str, run: int) -> list[int]:
    """By name, so that a recording is the same whichever others are made with it."""
    return [seed, run, *state.encode()]


def _drawn(limits: tuple[float, float], seed: list[int]) -> float:
    return round(np.random.default_rng([*seed, 1]).uniform(min(limits), max(limits)), 1)


def _numbered(index: int, count: int) -> str:
    return str(index + 1).zfill(max(len(str(count)), 2))
