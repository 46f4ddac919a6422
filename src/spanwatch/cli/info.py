"""Shows what was read from each file: channels, units, rate, length, and what was set aside.

example:
  spanwatch info deck.csv tap.m4a
"""

import argparse
from typing import TYPE_CHECKING

from spanwatch.cli import options
from spanwatch.errors import InputError

if TYPE_CHECKING:
    from spanwatch.io.summary import Summary

_GAPS_SHOWN = 5


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_inputs(parser)
    options.add_rate(parser)
    options.add_channels(parser)
    options.add_json(parser)


def run(args: argparse.Namespace) -> int:
    from spanwatch.cli.printing import print_json, warn
    from spanwatch.io import gather, read, summarise

    status = 0
    for entry in gather(args.inputs):
        try:
            summary = summarise(read(entry.source, rate=args.rate, channels=args.channels))
        except InputError as error:
            warn(f"error: {error}")
            status = 2
            continue
        if args.json:
            print_json({"file": entry.file} | summary.as_json())
        else:
            _show(entry.file, summary)
    return status


def _show(file: str, summary: "Summary") -> None:
    from spanwatch.cli.printing import number, print_table, say

    recording, rate = summary.recording, summary.recording.rate_hz
    length = (
        f"at {rate:.7g} Hz, {recording.samples / rate:.6g} s" if rate else "at no stated rate (give --rate)"
    )
    start = f", from {recording.start.isoformat(' ', 'seconds')}" if recording.start else ""
    print_table(
        ("channel", "unit", "rms", "missing"),
        zip(
            recording.channels,
            recording.units,
            (number(rms, ".4g") for rms in summary.rms),
            summary.missing,
            strict=True,
        ),
        title=f"{file}: {recording.samples:,} samples {length}{start}",
    )
    for gap in recording.gaps[:_GAPS_SHOWN]:
        say(
            f"A gap{f' of {gap.missing_s:.4g} s' if gap.missing_s else ''} comes before sample {gap.index:,}."
        )
    if len(recording.gaps) > _GAPS_SHOWN:
        say(
            f"In all, {len(recording.gaps):,} gaps lose {sum(gap.missing_s for gap in recording.gaps):.4g} s."
        )
    for note in summary.notes:
        say(note)
    say("")
