"""The parts of a page, and their HTML. Every string in them is shown as text."""

import base64
import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cache
from importlib.resources import files
from typing import Any

import jinja2
import numpy as np
from markupsafe import Markup

from spanwatch.report.charts import Chart, tone_of


@dataclass(frozen=True)
class Link:
    """`target` is the program's own address for something, with users' text already quoted."""

    text: str
    target: str


@dataclass(frozen=True)
class Links:
    """A row of choices, in which plain text is the current one."""

    items: Sequence[Link | str]


@dataclass(frozen=True)
class Badge:
    """A status such as "damaged", with its own sign and colour. `text` replaces the word."""

    status: str
    text: str | None = None


@dataclass(frozen=True)
class Banner:
    """The answer, in plain words."""

    status: str
    headline: str
    detail: str = ""


@dataclass(frozen=True)
class Bullets:
    items: Sequence[object]


@dataclass(frozen=True)
class Facts:
    """Names and their values; those that are None are left out."""

    values: Mapping[str, object]


@dataclass(frozen=True)
class Table:
    """A cell is text, a number, None, a `Link`, a `Badge` or `Bullets`.

    On a phone, a row of over three cells stacks, unless they are short and the table is `compact`.
    """

    header: Sequence[str]
    rows: Sequence[Sequence[object]]
    caption: str = ""
    _: KW_ONLY
    compact: bool = False


@dataclass(frozen=True)
class Section:
    """A `folded` section opens on a click, and in print."""

    heading: str
    parts: Sequence["Part"]
    _: KW_ONLY
    folded: bool = False


Part = str | Link | Links | Banner | Bullets | Facts | Table | Chart | Section | None


def page(title: str, parts: Iterable[Part], *, subtitle: str = "", plotly_url: str | None = None) -> str:
    """A whole page, which its own policy bars from fetching anything elsewhere.

    It is self-contained unless a server gives `plotly_url`, its own address for `plotly_script()`.
    """
    parts = list(parts)
    scripts = []
    if _has_charts(parts):
        scripts = [_asset("draw.js")] if plotly_url else [plotly_script(), _asset("draw.js")]
    allowed = [_fingerprint(script) for script in scripts] + (["'self'"] if plotly_url else [])
    html = _template().render(
        title=title,
        subtitle=subtitle,
        parts=parts,
        style=Markup(_asset("style.css")),
        scripts=[Markup(script) for script in scripts],
        allowed=" ".join(allowed) or "'none'",
        plotly_url=plotly_url,
    )
    # A file's name may hold bytes that are no text.
    return html.encode(errors="replace").decode()


@cache
def plotly_script() -> str:
    return (files("plotly") / "package_data" / "plotly.min.js").read_text(encoding="utf-8")


def _has_charts(parts: Sequence[Part]) -> bool:
    return any(
        isinstance(part, Chart) or (isinstance(part, Section) and _has_charts(part.parts)) for part in parts
    )


@cache
def _asset(name: str) -> str:
    return (files("spanwatch.report") / "assets" / name).read_text(encoding="utf-8")


@cache
def _fingerprint(script: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()}'"


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=jinja2.StrictUndefined
    )
    environment.filters.update(kind=lambda part: type(part).__name__, tone=tone_of)
    environment.policies["json.dumps_function"] = lambda value, **_: json.dumps(
        _plain(value), separators=(",", ":")
    )
    return environment.from_string(_asset("page.html"))


def _plain(value: Any) -> Any:
    """Lists for arrays, null for what is not finite, and no more digits than a chart can show."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, float):
        return float(f"{value:.7g}") if value - value == 0 else None
    if isinstance(value, list | tuple | range):
        return [_plain(item) for item in value]
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return value.isoformat() if hasattr(value, "isoformat") else value
