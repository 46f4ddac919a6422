"""The feature table, for use elsewhere."""

import logging
from dataclasses import replace
from functools import partial
from typing import Any, Unpack

import numpy as np

from spanwatch import parallel
from spanwatch.io.entry import Entry
from spanwatch.model.conditions import has_temperature
from spanwatch.model.description import Description
from spanwatch.model.holdout import group_unit, grouped
from spanwatch.model.inputs import Inputs
from spanwatch.model.intake import refuse_mostly_broken
from spanwatch.model.options import LearningOptions, sort_options
from spanwatch.model.pipeline import Describer
from spanwatch.model.planning import plan

_log = logging.getLogger("spanwatch")


def feature_table(inputs: Any, **options: Unpack[LearningOptions]) -> dict[str, Any]:
    """Columns with a row for each segment: file, group, state, time, start_s, any conditions, the features.

    Pass it to `pandas.DataFrame` or `polars.DataFrame`. The options are those of `fit`.
    """
    reading, learning, recipe = sort_options(options)
    found = Inputs.gather(inputs, reading)
    pipeline = plan(found, learning, recipe)
    describer = partial(_features_alone, found.describer(pipeline, stretches=0, learning=True))
    answers = parallel.map(
        describer, found.entries, jobs=reading.jobs, scheduler=reading.scheduler, progress="Reading"
    )
    described = [description for description in answers if description is not None]
    problems = {one.entry.file: one.problem for one in described if one.problem}
    usable = [one for one in described if not one.problem]
    refuse_mostly_broken(problems, len(usable))
    found.refuse_uncovered([one.time for one in usable], any_known=any(map(has_temperature, usable)))
    for problem in problems.values():
        _log.warning("Left out: %s", problem)

    unit = group_unit(usable)
    labels = {
        "file": [one.entry.file for one in usable],
        "group": [grouped(one, unit).group for one in usable],
        "state": [one.entry.state for one in usable],
        "time": [one.time and one.time.isoformat() for one in usable],
    }
    counts = [len(one) for one in usable]
    table: dict[str, Any] = {
        name: np.repeat(np.array(values, dtype=object), counts).tolist() for name, values in labels.items()
    }
    table["start_s"] = np.concatenate([one.starts_s for one in usable])
    for condition in pipeline.conditions:
        table[condition.name] = np.concatenate([one.conditions[condition.name] for one in usable])
    features = np.concatenate([one.features for one in usable])
    names = list(pipeline.method.feature_names(pipeline.layout))
    if len(names) != features.shape[1]:
        names = [f"feature {number + 1}" for number in range(features.shape[1])]
    return table | {
        f"feature {name}" if name in table else name: column
        for name, column in zip(names, features.T, strict=True)
    }


def _features_alone(describer: Describer, entry: Entry) -> Description | None:
    """What only scoring needs is ten times larger."""
    description = describer(entry)
    if description is None or description.problem:
        return description
    return replace(description, arrays={"features": description.features})
