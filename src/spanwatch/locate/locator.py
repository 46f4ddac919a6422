"""What a model knows of its structure's modes, and how it places a change."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from spanwatch.errors import InputError
from spanwatch.locate.baseline import BeamBaseline, UnexplainedError, fit_beam, odd_gains
from spanwatch.locate.cuts import NoCutError, place_cuts
from spanwatch.locate.ranking import Ranker, learn_ranker
from spanwatch.locate.structure import Structure
from spanwatch.modal.modes import ModeSet, identify_modes
from spanwatch.modal.observation import Observation, observe
from spanwatch.results import Location, Mode
from spanwatch.stored import Stored

__all__ = ["Locator", "Observation", "learn_locator", "observe"]

_MOST_PARTS = 20
_LEAST_LISTED = 0.05
_MOST_LISTED = 5
_LEAST_SHIFT = 0.01


@dataclass(frozen=True)
class Locator(Stored):
    """`structure` is the user's beam, and `beam` its fit to the baseline where that succeeded.

    `notes` are for whoever fits the model. In the methods, `usable` is a mask of the sound channels.
    """

    channels: tuple[str, ...]
    mode_set: ModeSet
    ranker: Ranker | None
    structure: Structure | None
    beam: BeamBaseline | None
    notes: tuple[str, ...]

    @property
    def modes(self) -> tuple[Mode, ...]:
        """The baseline's modes."""
        return self.mode_set.as_modes()

    def modes_of(self, observation: Observation, usable: np.ndarray) -> tuple[Mode, ...]:
        """Those of the baseline's modes that show in a recording."""
        return self.mode_set.follow(observation, np.asarray(usable, bool))

    def locate(
        self, observation: Observation, usable: np.ndarray
    ) -> tuple[tuple[Location, ...], tuple[str, ...]]:
        """Where a recording that was judged damaged has changed, likeliest first, and the reasons.

        On a fitted beam these are cuts, and a probability is the chance of a cut at that place. Otherwise
        they are channels, and a probability is the chance of being the nearest one.
        """
        usable = np.asarray(usable, bool)
        ratios = [mode.frequency_hz / (mode.baseline_hz or 1) for mode in self.modes_of(observation, usable)]
        stretch = float(np.median(ratios or [1.0]))
        reasons: tuple[str, ...] = ()
        if self.beam and self.structure:
            try:
                cuts, reasons = place_cuts(self.beam, self.structure, observation, usable)
            except NoCutError as error:
                reasons = (f"No cut is placed on the beam: {error}.",)
            else:
                if cuts:
                    return cuts, reasons
                reasons = ("The beam's mode shapes show no cut.",)
                if abs(stretch - 1) >= _LEAST_SHIFT:
                    return (), (*reasons, _spread(stretch))
        locations, reason = self._nearest_channels(observation, usable, stretch)
        return locations, (*reasons, reason)

    def _nearest_channels(
        self, observation: Observation, usable: np.ndarray, stretch: float
    ) -> tuple[tuple[Location, ...], str]:
        if usable.sum() < 2:
            return (), "One channel cannot tell where the change is."
        if not self.ranker:
            return (), "The baseline is too short to tell where the change is."
        probabilities = self.ranker.probabilities(observation, usable, stretch)
        if probabilities is None:
            return (), _spread(stretch)
        names = np.array(self.channels)[usable]
        locations = tuple(
            Location(str(names[index]), round(float(probabilities[index]), 3))
            for rank, index in enumerate(np.argsort(-probabilities)[:_MOST_LISTED])
            if rank == 0 or probabilities[index] >= _LEAST_LISTED
        )
        among = "" if usable.all() else " among the sound channels"
        return locations, (
            f"{locations[0].channel} has changed most in how it moves with the others "
            f"(probability {locations[0].probability:.2f} of being nearest the change{among})."
        )


def learn_locator(
    observations: Sequence[Observation], channels: Sequence[str], structure: Structure | None = None
) -> Locator:
    """Learn from one observation for each healthy recording or block, in order of time if known."""
    if not observations:
        raise InputError("Modes and locations need at least one healthy recording with every channel sound.")
    parts = _parts(observations)
    beam, notes = None, []
    if structure:
        structure = structure.for_channels(channels)
        if unplaced := [channel for channel in channels if channel not in structure.sensors]:
            notes.append(
                f"[sensors] gives no place for {', '.join(unplaced)}, so the beam model goes without."
            )
        try:
            beam = fit_beam(parts, channels, structure)
            notes += _fitted(beam, structure)
        except UnexplainedError as error:
            notes.append(
                f"The beam model does not explain the baseline: {error}. The model will rank channels only, "
                "with no position or depth. Check spans_m and [sensors] in the structure file."
            )
    mode_set = identify_modes(parts)
    return Locator(tuple(channels), mode_set, learn_ranker(parts), structure, beam, tuple(notes))


def _parts(observations: Sequence[Observation]) -> list[Observation]:
    """Those with the commonest window, with neighbours joined until there are few enough."""
    windows: Counter[float] = Counter()
    for one in observations:
        windows[one.bin_hz] += one.windows
    usual = max(observations, key=lambda one: windows[one.bin_hz])
    alike = [one for one in observations if one.is_like(usual) and one.windows]
    groups = np.array_split(np.arange(len(alike)), min(len(alike), _MOST_PARTS))
    return [sum((alike[index] for index in group[1:]), alike[group[0]]) for group in groups]


def _spread(stretch: float) -> str:
    if abs(stretch - 1) < _LEAST_SHIFT:
        return "No place stands out: the change is spread over the whole structure, or too faint to place."
    return (
        "The change is spread over the whole structure: no place stands out, and the natural frequencies "
        f"are about {abs(stretch - 1):.1%} {'lower' if stretch < 1 else 'higher'}."
    )


def _fitted(beam: BeamBaseline, structure: Structure) -> list[str]:
    count = len(beam.modes)
    shapes = f"{count} mode shapes" if count > 1 else "the one mode shape that shows"
    notes = [f"The beam model matches {shapes} within {beam.misfits.max():.1%}, so cuts will get a position."]
    for name, gain, odd in zip(
        structure.sensors, beam.gains / np.median(beam.gains), odd_gains(beam.gains), strict=True
    ):
        if odd:
            notes.append(
                f"{name} reads {gain:.2g} times what its place on the beam implies. That is allowed for, "
                "but check its place, unit and direction."
            )
    return notes
