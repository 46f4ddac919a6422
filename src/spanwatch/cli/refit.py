"""Grows a structure's baseline with recordings that you confirm as healthy, and keeps the earlier model.

example:
  spanwatch refit site.toml --structure "Joint 3" --from 2025-12-01 --until 2026-02-28
  spanwatch refit site.toml winter/ --structure "Joint 3"
"""

import argparse

from spanwatch.cli import monitoring, options, printing


def configure(parser: argparse.ArgumentParser) -> None:
    monitoring.add_site(parser)
    parser.add_argument(
        "inputs",
        nargs="*",
        metavar="INPUT",
        help="files, folders or manifests (default: the structure's own)",
    )
    monitoring.add_structure(parser)
    monitoring.add_period(parser)
    options.add_jobs(parser)


def run(args: argparse.Namespace) -> int:
    from spanwatch.monitor import read_site, read_status, refit

    site = read_site(args.site)
    structure = site.named(args.structure)
    growth = refit(site, structure.name, args.inputs, since=args.since, until=args.until, jobs=args.jobs)
    summary = growth.model.summary
    printing.say(
        f"{structure.name}: the baseline has grown from {growth.earlier.summary.recordings:,} "
        f"to {summary.recordings:,} recordings. The earlier model is kept as {growth.kept_as}."
    )
    for note in (*summary.notes, *summary.left_out.values()):
        printing.say(note)
    if any(each.structure == structure.name and each.status == "alarm" for each in read_status(site)):
        printing.say("Its alarm is still on; `spanwatch reset` ends it.")
    return 0
