"""List the impacts found in a recording: hammer hits, taps or vehicle crossings.

example:
  spanwatch hits joint3.m4a
"""

import argparse
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING

from spanwatch.cli import options, printing
from spanwatch.errors import InputError
from spanwatch.wording import counted

if TYPE_CHECKING:
    from spanwatch.io import Entry
    from spanwatch.segment.hits import Hit


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_inputs(parser)
    options.add_rate(parser)
    options.add_channels(parser)
    options.add_json(parser)
    options.add_jobs(parser)


def run(args: argparse.Namespace) -> int:
    from spanwatch import io, parallel

    entries, status = io.gather(args.inputs), 0
    answers = parallel.map(_Finder(args.rate, args.channels), entries, jobs=args.jobs, progress="Listening")
    for entry, hits in zip(entries, answers, strict=True):
        if isinstance(hits, str):
            printing.warn(f"error: {hits}")
            status = 2
        elif args.json:
            printing.print_json({"file": entry.file, "hits": [asdict(hit) for hit in hits]})
        elif not hits:
            printing.say(f"{entry.file}: no hit found; strike harder, or record closer to the structure.")
        else:
            printing.print_table(
                ("hit", "start (s)", "above noise (dB)"),
                (
                    (number, f"{hit.start_s:.3f}", f"{hit.above_noise_db:.0f}")
                    for number, hit in enumerate(hits, 1)
                ),
                title=f"{entry.file}: {counted(len(hits), 'hit')}",
            )
    return status


@dataclass(frozen=True)
class _Finder:
    rate: float | None
    channels: list[str] | None

    def __call__(self, entry: "Entry") -> "list[Hit] | str":
        """The hits, or why the file cannot be read: one bad file must not hide the others."""
        from spanwatch.io import read
        from spanwatch.segment.hits import find_hits

        try:
            return find_hits(read(entry.source, rate=self.rate, channels=self.channels))
        except InputError as error:
            return str(error)
