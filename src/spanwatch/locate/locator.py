"""What a model knows of its structure's modes, and how it places a change."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from spanwatch.locate.structure import Structure
from spanwatch.modal.modes import ModeSet, identify_modes
from spanwatch.modal.observation import Observation, observe
from spanwatch.results import Location, Mode
from spanwatch.stored import Stored

__all__ = ["Locator", "Observation", "learn_locator", "observe"]


@dataclass(frozen=True)
class Locator(Stored):
    """`notes` are for whoever fits the model. `structure` is the user's beam, if one was given."""

    channels: tuple[str, ...]
    mode_set: ModeSet
    structure: Structure | None
    notes: tuple[str, ...]

    @property
    def modes(self) -> tuple[Mode, ...]:
        return self.mode_set.as_modes()

    def modes_of(self, observation: Observation, usable: np.ndarray) -> tuple[Mode, ...]:
        return self.mode_set.follow(observation, np.asarray(usable, bool))

    def locate(
        self, observation: Observation, usable: np.ndarray
    ) -> tuple[tuple[Location, ...], tuple[str, ...]]:
        return (), ()


def learn_locator(
    observations: Sequence[Observation], channels: Sequence[str], structure: Structure | None = None
) -> Locator:
    structure = structure and structure.for_channels(channels)
    return Locator(tuple(channels), identify_modes(reduce(operator.add, observations)), structure, ())
