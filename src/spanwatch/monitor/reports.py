"""One stored recording's report, drawn with the model that judged it."""

from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from spanwatch.errors import SpanwatchError
from spanwatch.model.model import Model, load
from spanwatch.monitor.folder import stamp_of
from spanwatch.monitor.growing import kept_models
from spanwatch.monitor.judging import digest_of
from spanwatch.monitor.site import Structure
from spanwatch.monitor.views import address
from spanwatch.report import recording_report
from spanwatch.report.pages import Link
from spanwatch.results import Result


def report_page(structure: Structure, result: Result, digest: str, *, whole: bool, plotly_url: str) -> str:
    """Where the file or its model has gone, the page shows what the stored result holds."""
    model_file, model = _model_with(structure, digest)
    source = structure.folder / result.file
    return recording_report(
        result,
        model=model,
        source=source if source.exists() else None,
        model_file=model_file,
        facts={"Structure": structure.name},
        back=Link(structure.name, address("/structure", name=structure.name)),
        plotly_url=plotly_url,
    )


def _model_with(structure: Structure, digest: str) -> tuple[Path, Model] | tuple[None, None]:
    for path in (structure.model, *kept_models(structure.model)):
        with suppress(OSError, SpanwatchError):
            if _digest(path, stamp_of(path)) == digest:
                return path, _model(path, digest)
    return None, None


@lru_cache(maxsize=1024)
def _digest(path: Path, stamp: str | None) -> str:
    return digest_of(path)


@lru_cache(maxsize=16)
def _model(path: Path, digest: str) -> Model:
    return load(path)
