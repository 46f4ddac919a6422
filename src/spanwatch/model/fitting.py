"""`fit` learns a baseline from healthy recordings, and `train` learns labelled states as well."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

from spanwatch import locate
from spanwatch.errors import InputError
from spanwatch.learn.sampling import evenly
from spanwatch.modal.observation import total
from spanwatch.model import labels, sources
from spanwatch.model.baseline import Learnt, learn_baseline
from spanwatch.model.description import Description
from spanwatch.model.detector import with_conditions
from spanwatch.model.holdout import group_unit, grouped, in_time_order
from spanwatch.model.inputs import Inputs
from spanwatch.model.intake import Intake
from spanwatch.model.journal import Journal
from spanwatch.model.model import Model
from spanwatch.model.options import (
    DEFAULT_FALSE_ALARM,
    FilePath,
    Learning,
    LearningOptions,
    Recipe,
    sort_options,
)
from spanwatch.model.pipeline import Pipeline
from spanwatch.model.planning import plan
from spanwatch.model.summary import Summary, condition_notes, support_notes
from spanwatch.results import HEALTHY_STATE
from spanwatch.wording import counted

_MOST_OBSERVATIONS = 400


def fit(inputs: Any, *, journal: FilePath | None = None, **options: Unpack[LearningOptions]) -> Model:
    """Learns a baseline from healthy recordings alone.

    `inputs` is one or several files, folders, manifests, arrays, data frames or `Recording`s; of a manifest
    with states, the healthy rows are used. The options are those of the command, with `settings` for
    `--set`, and `features` and `estimator` as in `Recipe`. With `journal`, a path, an interrupted fit
    resumes; the file is removed at the end.
    """
    reading, learning, recipe = sort_options(options)
    everything = Inputs.to_learn_from(inputs, reading, learning)
    healthy = replace(everything, entries=labels.healthy_entries(everything.entries))
    pipeline = plan(healthy, learning, recipe)
    intake = Intake(healthy, pipeline, Journal(Path(journal) if journal else None, reading))
    intake.read(bounded=True)
    model = model_of_health(intake.sample, pipeline, learning, recipe, intake)
    intake.journal.discard()
    if others := len(everything.entries) - len(healthy.entries):
        note = (
            f"{counted(others, 'recording')} not labelled healthy were not used; `train` learns from those."
        )
        model = replace(model, summary=replace(model.summary, notes=(note, *model.summary.notes)))
    return model


def train(inputs: Any, **options: Unpack[LearningOptions]) -> Model:
    """Learns states, and their locations and depths, from a manifest of labelled recordings.

    The options are those of `fit`.
    """
    reading, learning, recipe = sort_options(options)
    labelled = Inputs.to_learn_from(inputs, reading, learning)
    labels.refuse_untrainable(labelled.entries)
    pipeline = plan(labelled, learning, recipe)
    labelled = replace(labelled, entries=labels.with_channel_names(labelled.entries, pipeline.layout))
    intake = Intake(labelled, pipeline, Journal(None, reading))
    intake.read(bounded=False)
    labels.refuse_unusable(intake.sample, intake.problems)
    model = model_of_states(intake.sample, pipeline, learning, recipe)
    return replace(
        model, summary=replace(model.summary, left_out={**intake.problems, **model.summary.left_out})
    )


def model_of_health(
    descriptions: Sequence[Description],
    pipeline: Pipeline,
    learning: Learning,
    recipe: Recipe,
    intake: Intake | None = None,
    *,
    confirmed: bool = False,
    beside_states: bool = False,
) -> Model:
    """A model from healthy recordings that are already described. `confirmed` keeps odd ones in."""
    further = intake.further if intake and intake.unread else None
    learnt = learn_baseline(
        descriptions, pipeline, learning.seed, further, confirmed=confirmed, beside_states=beside_states
    )
    locator = _locator(learnt, learning)
    notes = [
        *_threshold_notes(learnt, learning),
        *condition_notes(learnt.baseline, [condition.name for condition in pipeline.conditions]),
        *(locator.notes if locator else ()),
    ]
    starts = intake.times if intake else [description.time for description in descriptions]
    times = [time for time in (*starts, *(one.last_time for one in descriptions)) if time]
    summary = Summary(
        recordings=len(starts) - (len(learnt.left_out) if learnt.unit != "block" else 0),
        segments=learnt.segments,
        groups=learnt.groups,
        unit=learnt.unit,
        notes=tuple(notes),
        left_out={**(intake.problems if intake else {}), **learnt.left_out},
        doubted=learnt.doubted,
        first=min(times, default=None),
        last=max(times, default=None),
    )
    return Model(
        pipeline=learnt.pipeline,
        learning=learning,
        changed_settings=dict(recipe.settings),
        summary=summary,
        baseline=learnt.baseline,
        locator=locator,
        sources=sources.packed([own for file, own in intake.sources if file not in learnt.left_out])
        if intake
        else None,
    )


def model_of_states(
    descriptions: Sequence[Description], pipeline: Pipeline, learning: Learning, recipe: Recipe
) -> Model:
    """A model from labelled recordings that are already described."""
    ordered = in_time_order(descriptions)
    unit = "group" if group_unit(ordered) == "group" else "recording"
    ordered = [grouped(description, unit) for description in ordered]
    healthy = [description for description in ordered if description.entry.state == HEALTHY_STATE]
    try:
        model = model_of_health(
            healthy,
            replace(pipeline, method=pipeline.method.for_baseline()),
            learning,
            recipe,
            beside_states=True,
        )
    except InputError:
        note = "There are too few healthy recordings for a baseline, so no recording can be cleared."
        model = Model(pipeline, learning, dict(recipe.settings), Summary(0, 0, 0, unit, (note,)))
    # A healthy recording that merely looks odd keeps its label; only a broken one would mislead.
    summary = replace(
        model.summary,
        recordings=len(ordered),
        segments=sum(map(len, ordered)),
        groups=len({description.group for description in ordered}),
        unit=unit,
        left_out={},
        doubted={**model.summary.left_out, **model.summary.doubted},
        states=dict(Counter(str(description.entry.state) for description in ordered)),
    )
    diagnoser = pipeline.method.learn_states(ordered, pipeline.layout, learning.seed)
    model = replace(model, pipeline=pipeline, summary=summary, diagnoser=diagnoser)
    conditioning = model.conditioning if pipeline.method.name != "paper" else None
    if not conditioning or not all(with_conditions(one, conditioning.names).all() for one in ordered):
        return model
    compensated = [conditioning.remove(description) for description in ordered]
    return replace(
        model, compensated_diagnoser=pipeline.method.learn_states(compensated, pipeline.layout, learning.seed)
    )


def _locator(learnt: Learnt, learning: Learning) -> locate.Locator | None:
    sound = [one for one in learnt.kept if one.entry.file not in learnt.doubted] or learnt.kept
    observations = [seen for description in sound for seen in description.observations]
    if not observations:
        return None
    if len(sound) >= 6:
        observations = [total(one.observations) for one in sound if one.observations]
    chosen = evenly(len(observations), _MOST_OBSERVATIONS)
    return locate.learn_locator(
        [observations[index] for index in chosen],
        learnt.pipeline.layout.channels,
        structure=learning.structure,
        usable=learnt.baseline.detector.judge.scorer.learnt_channels(),
    )


def _threshold_notes(learnt: Learnt, learning: Learning) -> list[str]:
    if learning.false_alarm is None and learnt.baseline.detector.judge.scorer.own_threshold() is not None:
        return [
            "Verdicts follow the paper's own boundary, which keeps no stated false-alarm rate; "
            "give --false-alarm for one that does."
        ]
    rate = learning.false_alarm or DEFAULT_FALSE_ALARM
    notes = support_notes(learnt.groups, learnt.unit, learnt.pipeline.layout.kind, rate)
    if learnt.unit == "recording" and any(description.entry.group for description in learnt.kept):
        notes.append(
            "There are fewer than three groups, so single recordings were held out: "
            "the rate holds for these groups, and may not for new ones."
        )
    return notes
