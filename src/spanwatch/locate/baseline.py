"""Fit a beam to the healthy baseline: its supports and its sensors' gains.

Shapes depend on neither the material nor the load, so the beam here has unit length, rigidity and mass.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from spanwatch.locate.hinged import HingedBeam, tabulate
from spanwatch.locate.structure import Structure
from spanwatch.mechanics.beam import Beam
from spanwatch.modal.observation import Observation
from spanwatch.modal.shapes import (
    Directions,
    Shapes,
    across,
    find_directions,
    measure_shapes,
    ruling_modes,
    unit,
)
from spanwatch.stored import Stored

_MOST_MODES = 8
_RIVAL_MODES = 3  # above those that are used, so that their bands are not given to another
_GAIN_SPREAD = 0.15
_UNEVENNESS = 0.01  # of a real beam's shapes about a uniform beam's
_WORST_MISFIT = 0.12
_LEAST_EXPLAINED = 0.5


class UnexplainedError(Exception):
    """The beam model does not explain the baseline; the message says how."""


@dataclass(frozen=True)
class BeamBaseline(Stored):
    """The fitted beam and the measured healthy shapes of the `modes` that locating uses.

    `columns` are the channels on the beam. `templates` (modes, sensors) and `frequencies_hz` are the model's,
    for all its modes; the frequencies are only rough. For each mode used, `shapes` and `covariances` are
    measured, `drifts` is how its shape changes as the beam softens on its supports, and `misfits` is its
    distance from the model. Healthy recordings scatter by `inflations` times their own covariance, plus
    `scatters` squared in every direction.
    """

    columns: np.ndarray
    beam: HingedBeam
    gains: np.ndarray
    templates: np.ndarray
    frequencies_hz: np.ndarray
    modes: np.ndarray
    shapes: np.ndarray
    covariances: np.ndarray
    drifts: np.ndarray
    misfits: np.ndarray
    inflations: np.ndarray
    scatters: np.ndarray


@dataclass(frozen=True)
class _Model:
    """Its parameters are logs of: each support's stiffness, each end's clamping, and each sensor's gain."""

    spans: np.ndarray
    sensors: np.ndarray
    signs: np.ndarray
    count: int

    def beam(self, parameters: np.ndarray) -> Beam:
        supports = len(self.spans) + 1
        springs, (left, right) = np.split(np.exp(parameters[: supports + 2].clip(-12, 20)), [supports])
        longest = self.spans.max()
        clamping = np.r_[left, np.zeros(supports - 2), right] / longest
        return Beam(tuple(self.spans), 1.0, 1.0, tuple(springs / longest**3), tuple(clamping))

    def gains(self, parameters: np.ndarray) -> np.ndarray:
        return self.signs * np.exp(parameters[-len(self.sensors) :])

    def modes(self, parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Relative frequencies, and (modes, sensors) of shapes as the sensors give them."""
        elements = max(12, 2 * self.count // len(self.spans) + 2)
        modes = self.beam(parameters).modes(count=self.count, elements_per_span=elements)
        return modes.frequencies_hz / modes.frequencies_hz[0], modes.shapes(self.sensors).T * self.gains(
            parameters
        )

    def prior(self) -> tuple[np.ndarray, np.ndarray]:
        """The mean and precision. Supports are nearly rigid and nearly free to turn, and much alike."""
        supports = len(self.spans) + 1
        mean = np.r_[np.full(supports, np.log(2e4)), np.full(2, np.log(0.1)), np.zeros(len(self.sensors))]
        covariance = np.diag(np.r_[np.ones(supports + 2), np.full(len(self.sensors), _GAIN_SPREAD**2)])
        covariance[:supports, :supports] += 2.0**2
        covariance[supports : supports + 2, supports : supports + 2] += 2.0**2
        return mean, np.linalg.inv(covariance)


def fit_beam(
    observations: Sequence[Observation], channels: Sequence[str], structure: Structure
) -> BeamBaseline:
    """Raises `UnexplainedError` where the measured shapes are not this beam's."""
    on_beam = np.array([channel in structure.sensors for channel in channels])
    sensors = np.array([structure.sensors[channel] for channel in np.array(channels)[on_beam]])
    usable = min(len(sensors) - 1, 5 * len(structure.spans_m), _MOST_MODES)
    whole = find_directions(sum(observations[1:], observations[0]), on_beam)
    if whole.clarity.sum() < 0.5:
        raise UnexplainedError("no mode shape stands clear of the noise")
    spans, sensors = np.array(structure.spans_m) / structure.length_m, sensors / structure.length_m
    model, parameters = _first_guess(
        whole, _Model(spans, sensors, np.ones(len(sensors)), usable + _RIVAL_MODES)
    )
    for _ in range(2):
        templates, frequencies_hz, _ = _matched(whole, model, parameters)
        measured = measure_shapes(whole, templates, frequencies_hz)
        modes = np.flatnonzero(measured.seen[:usable] & _visible(model, parameters)[:usable])
        parameters = _refined(model, parameters, measured, templates, modes)

    templates, frequencies_hz, explained = _matched(whole, model, parameters)
    each = [
        measure_shapes(find_directions(part, on_beam), templates, frequencies_hz) for part in observations
    ]
    modes = modes[np.mean([part.seen[modes] for part in each], axis=0) >= 0.5]
    averages = [
        _averaged([part for part in each if part.seen[mode]], mode, templates[mode]) for mode in modes
    ]
    misfits = np.array(
        [
            _misfit(shape, len(each) * covariance, templates[mode])
            for mode, (shape, covariance, _, _) in zip(modes, averages, strict=True)
        ]
    )
    fitting = misfits < _WORST_MISFIT
    _require_explained(modes, fitting, explained, model.gains(parameters))
    modes = modes[fitting]
    shapes, covariances, inflations, scatters = (
        np.array(part)[fitting] for part in zip(*averages, strict=True)
    )
    softer = parameters + 0.1 * (np.arange(len(parameters)) < len(spans) + 3)
    return BeamBaseline(
        columns=np.flatnonzero(on_beam),
        beam=tabulate(model.beam(parameters), sensors, int(modes.max()) + 1),
        gains=model.gains(parameters),
        templates=templates,
        frequencies_hz=frequencies_hz,
        modes=modes,
        shapes=shapes,
        covariances=covariances,
        drifts=(scaled(model.modes(softer)[1], templates) - templates)[modes],
        misfits=misfits[fitting],
        inflations=inflations,
        scatters=scatters,
    )


def scaled(shapes: np.ndarray, templates: np.ndarray) -> np.ndarray:
    """Shapes scaled so that the product of each with its template is 1."""
    products = np.sum(shapes * templates, axis=-1, keepdims=True)
    return shapes / np.where(products == 0, 1e-30, products)


def _first_guess(directions: Directions, model: _Model) -> tuple[_Model, np.ndarray]:
    """Try pinned and clamped ends, with gains as labelled or as the lowest clear shape has them.

    The second finds sensors that are upside down or in other units.
    """
    mean, _ = model.prior()
    clear = np.flatnonzero(directions.clarity > 0.5 * directions.clarity.max())
    lowest = directions.leading[clear[: max(len(clear) // 4, 1)]]
    lowest = np.linalg.svd(lowest)[2][0]
    guesses = []
    for clamping, handicap in ((0.1, 1.0), (20.0, 0.97)):
        parameters = mean.copy()
        parameters[len(model.spans) + 1 : len(model.spans) + 3] = np.log(clamping)
        guesses.append((handicap, model, parameters))
        first = unit(model.modes(parameters)[1][0])
        ratios = np.where(np.abs(first) > 0.1 * np.abs(first).max(), lowest / (first + 1e-30), np.nan)
        ratios = np.nan_to_num(ratios / (np.nanmedian(np.abs(ratios)) + 1e-30), nan=1.0)
        ratios *= 1 if np.median(ratios) >= 0 else -1
        parameters = np.r_[parameters[: -len(ratios)], np.log(np.abs(ratios).clip(1e-3, 1e3))]
        signed = _Model(model.spans, model.sensors, np.where(ratios < 0, -1.0, 1.0), model.count)
        guesses.append((0.93 * handicap, signed, parameters))
    _, model, parameters = max(guesses, key=lambda guess: guess[0] * _matched(directions, *guess[1:])[2])
    return model, parameters


def _matched(
    directions: Directions, model: _Model, parameters: np.ndarray
) -> tuple[np.ndarray, np.ndarray, float]:
    """Templates, the frequencies at which they best explain the clear bands, and the share explained."""
    relative, shapes = model.modes(parameters)
    templates, centres_hz = unit(shapes), directions.centres_hz
    gains = np.abs(model.gains(parameters))
    matches = (unit(directions.leading / gains) @ unit(templates / gains).T) ** 8
    firsts_hz = np.geomspace(centres_hz[0], centres_hz[-1], 200)
    ruling = ruling_modes(centres_hz / firsts_hz[:, None], relative)
    scores = matches[np.arange(len(centres_hz)), ruling] @ directions.clarity
    near_best = np.flatnonzero(scores >= 0.995 * scores.max())
    best = near_best[len(near_best) // 2]
    within = ruling[best] < len(relative) - 1
    explained = scores[best] / max(
        directions.clarity[within].sum(), 0.5 * directions.clarity.sum(), scores[best]
    )
    return templates, relative * firsts_hz[best], float(explained)


def _visible(model: _Model, parameters: np.ndarray) -> np.ndarray:
    """Whether the sensors are off each mode's nodes. A shape of unit modal mass has a mean square of 1."""
    return np.mean((model.modes(parameters)[1] / model.gains(parameters)) ** 2, axis=1) > 0.2


def _refined(
    model: _Model, parameters: np.ndarray, measured: Shapes, templates: np.ndarray, modes: np.ndarray
) -> np.ndarray:
    """Gauss-Newton steps towards the likeliest parameters, discounting modes that fit badly."""
    if not len(modes):
        return parameters
    mean, precision = model.prior()
    sensors = len(model.sensors)
    unevenness = (_UNEVENNESS * (1 + modes / len(model.spans) / 2))[:, None, None] ** 2 / sensors
    whitening = np.linalg.inv(np.linalg.cholesky(measured.covariances[modes] + unevenness * np.eye(sensors)))
    templates = templates[modes]

    def predicted(trial: np.ndarray) -> np.ndarray:
        return scaled(model.modes(trial)[1][modes], templates)

    for _ in range(6):
        shapes = predicted(parameters)
        nudges = 1e-3 * np.eye(len(parameters))[:-sensors]
        by_support = np.stack([(predicted(parameters + nudge) - shapes) / 1e-3 for nudge in nudges], axis=-1)
        by_gain = shapes[..., None] * (np.eye(sensors) - (shapes * templates)[:, None])
        slopes = whitening @ np.concatenate([by_support, by_gain], axis=-1)
        errors = (whitening @ (measured.shapes[modes] - shapes)[..., None])[..., 0]
        trust = (4 + sensors) / (4 + np.sum(errors**2, axis=1))
        trust = np.minimum(trust / min(trust.max(), 1), 1)
        step = np.linalg.solve(
            np.tensordot(trust, slopes.mT @ slopes, 1) + precision,
            np.einsum("m,msp,ms->p", trust, slopes, errors) + precision @ (mean - parameters),
        )
        parameters = parameters + step / max(np.abs(step).max(), 1)
    return parameters


def _averaged(
    parts: Sequence[Shapes], mode: int, template: np.ndarray
) -> tuple[np.ndarray, np.ndarray, float, float]:
    """One mode's mean shape and its covariance, and the inflation and scatter that suit its recordings."""
    free = across(template)
    changes = np.array([part.shapes[mode] for part in parts]) @ free
    variances, axes = np.linalg.eigh(free.T @ np.array([part.covariances[mode] for part in parts]) @ free)
    inflation, scatter = 1.0, 0.0
    inflations, scatters = np.meshgrid(np.geomspace(1, 64, 13), np.r_[0, np.geomspace(1e-5, 0.1, 25)])
    for _ in range(2):
        precisions = axes / (inflation * variances + scatter**2)[:, None] @ axes.mT
        covariance = np.linalg.inv(precisions.sum(axis=0))
        mean = covariance @ (precisions @ changes[..., None]).sum(axis=0)[:, 0]
        squares = ((changes - mean)[:, None] @ axes)[:, 0] ** 2 * len(parts) / max(len(parts) - 1, 1)
        tried = inflations.reshape(-1, 1, 1) * variances + scatters.reshape(-1, 1, 1) ** 2
        best = np.argmin(np.sum(np.log(tried) + 9 * np.log1p(squares / tried / 8), axis=(1, 2)))
        inflation, scatter = float(inflations.flat[best]), float(scatters.flat[best])
    return template + free @ mean, free @ covariance @ free.T, inflation, scatter


def _misfit(shape: np.ndarray, covariance: np.ndarray, template: np.ndarray) -> float:
    """The distance between a shape and its template, where one recording measures it well.

    The load's part in the error is the same in every recording, so their number does not lessen it.
    """
    return float(np.linalg.norm(well_measured(shape - template, covariance)))


def well_measured(change: np.ndarray, covariance: np.ndarray, *, within: float = 0.02) -> np.ndarray:
    """`change` without its parts that are more uncertain than `within`."""
    return within**2 * np.linalg.solve(covariance + within**2 * np.eye(len(change)), change)


def _require_explained(modes: np.ndarray, fitting: np.ndarray, explained: float, gains: np.ndarray) -> None:
    if not len(modes) or explained < _LEAST_EXPLAINED:
        raise UnexplainedError("the shapes in which the structure moves are not this beam's modes")
    if not fitting[0] or fitting.mean() <= 0.5:
        wrong = ", ".join(str(mode + 1) for mode in modes[~fitting])
        raise UnexplainedError(
            f"the measured shapes are over {_WORST_MISFIT:.0%} off the beam's (mode {wrong})"
        )
    if fitting.sum() == 1 and not 0 < gains.max() / gains.min() < 1.6:
        raise UnexplainedError("only one mode shows, and its shape is not the beam's")
