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

QUICK_BYTES = 4_000_000


def report_page(structure: Structure, result: Result, digest: str, *, whole: bool, plotly_url: str) -> str:
    """Where the file or its model has gone, the page shows what the stored result holds.

    So it does for a large file, which takes long to read, unless it is asked for `whole`.
    """
    model_file, model = _model_with(structure, digest)
    source = structure.folder / result.file
    is_deferred = not whole and model is not None and source.is_file() and source.stat().st_size > QUICK_BYTES
    return recording_report(
        result,
        model=model,
        source=None if is_deferred else source,
        model_file=model_file,
        facts={"Structure": structure.name},
        rate=structure.rate,
        back=Link(structure.name, address("/structure", name=structure.name)),
        instead=Link("Read the file for its waveform and spectra", "?whole=true") if is_deferred else None,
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
