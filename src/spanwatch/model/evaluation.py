"""`evaluate`: cross-validates any number of recipes on the same folds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Unpack

from spanwatch import parallel
from spanwatch.errors import InputError, SettingError
from spanwatch.model import labels
from spanwatch.model.conditions import has_temperature
from spanwatch.model.description import Description
from spanwatch.model.fitting import model_of_health, model_of_states
from spanwatch.model.holdout import calibration_units, group_unit, grouped, in_time_order
from spanwatch.model.inputs import Inputs
from spanwatch.model.intake import MOST_RECORDINGS, named_apart, refuse_mostly_broken
from spanwatch.model.options import Learning, LearningOptions, Recipe, sort_options
from spanwatch.model.pipeline import Pipeline
from spanwatch.model.planning import plan, spread_order
from spanwatch.model.scorecard import Evaluation, Prediction, scorecards
from spanwatch.model.settings import method_names
from spanwatch.model.splits import Split, splits_of
from spanwatch.results import HEALTHY_STATE
from spanwatch.wording import counted


def evaluate(
    inputs: Any,
    recipes: Sequence[Recipe | str] | Mapping[str, Recipe] | None = None,
    *,
    folds: int = 5,
    healthy_only: bool = False,
    **options: Unpack[LearningOptions],
) -> Evaluation:
    """Compares recipes on held-out groups; forward in time where the recordings have times.

    By default the recipes are `paper` and `auto`, or the one that the options of `fit` describe. With
    labelled states they are trained. With healthy recordings alone, with `healthy_only`, or where a
    recipe's estimator is no classifier, they learn from the healthy ones and judge all.
    """
    if folds < 2:
        raise SettingError(f"folds is {folds}; give 2 or more.")
    reading, learning, own = sort_options(options)
    found, notes = Inputs.to_learn_from(inputs, reading, learning), []
    is_labelled = len(labels.healthy_entries(found.entries)) < len(found.entries)
    chosen = _recipes(recipes, own, "method" in options, learning.kind)
    supervised = is_labelled and not healthy_only and all(map(_can_be_trained, chosen))
    if is_labelled:
        labels.refuse_unlabelled(found.entries)
    if supervised:
        labels.refuse_untrainable(found.entries)
    elif len(found.entries) > MOST_RECORDINGS:
        notes.append(
            f"An even sample of {MOST_RECORDINGS:,} of the {len(found.entries):,} recordings was used."
        )
        sample = sorted(spread_order(len(found.entries))[:MOST_RECORDINGS])
        found = replace(found, entries=[found.entries[index] for index in sample])

    by_recipe = []
    for recipe in chosen:
        try:
            predictions, how = _cross_validated(found, learning, recipe, folds, supervised)
        except InputError as error:
            # The paper's method, there by default, may not suit the data: one channel, for instance.
            if recipes is not None or recipe is chosen[-1]:
                raise
            notes.append(f"{recipe.label} is left out: {error}")
            continue
        by_recipe.append(predictions)
    if len({tuple((one.file, one.fold) for one in own) for own in by_recipe}) > 1:
        raise InputError("The recipes cut the recording into different blocks; give them the same window.")
    return Evaluation(
        supervised,
        scorecards(by_recipe, supervised=supervised, seed=learning.seed),
        tuple(one for predictions in by_recipe for one in predictions),
        (how, *notes),
    )


def _recipes(
    given: Sequence[Recipe | str] | Mapping[str, Recipe] | None,
    own: Recipe,
    has_method: bool,
    kind: str | None,
) -> list[Recipe]:
    """Settings among the options apply to every recipe."""
    if given is None and (has_method or own != Recipe()):
        return [own]
    if isinstance(given, Mapping):
        given = [replace(recipe, name=name) for name, recipe in given.items()]
    listed = [
        Recipe(one) if isinstance(one, str) else one for one in given or method_names(kind or "sound")[::-1]
    ]
    listed = [replace(recipe, settings={**own.settings, **recipe.settings}) for recipe in listed]
    names = [recipe.label for recipe in listed]
    return [
        recipe if names.count(recipe.label) == 1 else replace(recipe, name=f"{recipe.label} ({number})")
        for number, recipe in enumerate(listed, 1)
    ]


def _can_be_trained(recipe: Recipe) -> bool:
    if recipe.estimator is None:
        return True
    from sklearn.base import is_classifier

    return hasattr(recipe.estimator, "__sklearn_tags__") and is_classifier(recipe.estimator)


def _cross_validated(
    inputs: Inputs, learning: Learning, recipe: Recipe, folds: int, supervised: bool
) -> tuple[list[Prediction], str]:
    pipeline = plan(inputs, learning, recipe)
    entries = labels.with_channel_names(inputs.entries, pipeline.layout) if supervised else inputs.entries
    reading, describer = inputs.reading, inputs.describer(pipeline, learning=True)
    answers = parallel.map(
        describer, entries, jobs=reading.jobs, scheduler=reading.scheduler, progress="Reading"
    )
    described = named_apart([description for description in answers if description is not None])
    problems = {one.entry.file: one.problem for one in described if one.problem}
    refuse_mostly_broken(problems, len(described) - len(problems))
    inputs.refuse_uncovered([one.time for one in described], any_known=any(map(has_temperature, described)))
    if len(described) < 3:
        units, unit = calibration_units(described, pipeline.layout)
    else:
        unit = group_unit(described)
        units = [grouped(description, unit) for description in in_time_order(described)]
    splits, how = splits_of(units, folds, supervised=supervised, unit=unit)
    trial = _Trial(units, pipeline, learning, recipe, supervised)
    tested = parallel.map(
        trial, list(enumerate(splits, 1)), jobs=reading.jobs, progress=f"Testing {recipe.label}"
    )
    if problems:
        how += f" {counted(len(problems), 'unusable recording')} counted as inconclusive."
    return [prediction for predictions in tested for prediction in predictions], how


@dataclass(frozen=True)
class _Trial:
    units: Sequence[Description]
    pipeline: Pipeline
    learning: Learning
    recipe: Recipe
    supervised: bool

    def __call__(self, numbered_split: tuple[int, Split]) -> list[Prediction]:
        fold, split = numbered_split
        learn = [one for one, used in zip(self.units, split.learn, strict=True) if used and not one.problem]
        if self.supervised and len({one.entry.state for one in learn}) < 2:
            raise InputError("Holding out a group leaves one state alone to learn from; record more groups.")
        build = model_of_states if self.supervised else model_of_health
        model = build(learn, self.pipeline, self.learning, self.recipe)
        tested = [(one, model.judge(one)) for one, used in zip(self.units, split.test, strict=True) if used]
        return [
            Prediction(
                self.recipe.label,
                fold,
                one.entry.file,
                one.group,
                one.time.isoformat() if one.time else None,
                one.entry.state or HEALTHY_STATE,
                result.state,
                str(result.verdict),
                result.score,
                result.p_value,
            )
            for one, result in tested
        ]
