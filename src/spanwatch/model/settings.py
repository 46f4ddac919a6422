"""Chooses a method, and changes its settings by name."""

import math
import re
from collections.abc import Mapping
from dataclasses import fields, replace
from importlib import import_module
from typing import Any, get_type_hints

from spanwatch.errors import SettingError
from spanwatch.model.method import Method
from spanwatch.model.options import Recipe

_METHODS = {
    ("auto", "sound"): ("auto_sound", "AutoSound"),
    ("auto", "vibration"): ("auto_vibration", "AutoVibration"),
    ("auto", "features"): ("auto_table", "AutoTable"),
    ("paper", "sound"): ("paper_sound", "PaperSound"),
    ("paper", "vibration"): ("paper_vibration", "PaperVibration"),
}


def method_names(kind: str) -> list[str]:
    return [name for name, its_kind in _METHODS if its_kind == kind]


def method_for(recipe: Recipe, kind: str) -> Method:
    if (recipe.method, kind) not in _METHODS:
        raise SettingError(
            f"There is no method {recipe.method!r} for {kind}; choose from {', '.join(method_names(kind))}."
        )
    module, name = _METHODS[recipe.method, kind]
    method = _changed(getattr(import_module(f"spanwatch.model.methods.{module}"), name)(), recipe.settings)
    if recipe.features is None and recipe.estimator is None:
        return method
    from spanwatch.model.methods.custom import Custom

    return Custom(method, recipe.features, recipe.estimator)


def settings_of(method: Any) -> dict[str, Any]:
    """The settings that `--set` can change, with their values."""
    method = getattr(method, "base", method)
    return {
        part.name: getattr(method, part.name) for part in fields(method) if part.metadata.get("setting", True)
    }


def _changed(method: Any, changes: Mapping[str, Any]) -> Method:
    allowed, hints = settings_of(method), get_type_hints(type(method))
    values = {}
    for typed, value in changes.items():
        key = re.sub(r"[-\s]+", "_", typed.strip().lower())
        if key not in allowed:
            raise SettingError(
                f"The {method.name} method has no setting {typed!r} here; "
                f"its settings are {', '.join(allowed) or 'none'}."
            )
        values[key] = _converted(key, value, hints[key])
    return replace(method, **values)


def _converted(key: str, value: Any, hint: Any) -> Any:
    from pydantic import TypeAdapter, ValidationError

    typed = value
    if isinstance(value, str):
        value = value.strip().lower()
        if "tuple" in str(hint):
            value = re.split(r"[\s,;:x]+|(?<=\d)-(?=\d)", value.strip("()[] "))
    try:
        value = TypeAdapter(hint).validate_python(value)
    except ValidationError as error:
        why = (
            error.errors()[0]["msg"].replace("Input", "it").replace("Field required", "it needs more values")
        )
        raise SettingError(f"The setting {key} is {typed!r}, but {why}.") from None
    for number in value if isinstance(value, tuple) else (value,):
        if isinstance(number, int | float) and not 0 <= number < math.inf:
            raise SettingError(f"The setting {key} is {typed!r}, but it should be a positive number.")
    return value
