"""Ends a structure's alarm after a repair or a refit, and starts its test afresh. Results are kept.

example:
  spanwatch reset site.toml --structure "Joint 3" --note "support bar replaced"
"""

import argparse

from spanwatch.cli import monitoring, printing


def configure(parser: argparse.ArgumentParser) -> None:
    monitoring.add_site(parser)
    monitoring.add_structure(parser)
    parser.add_argument(
        "--at",
        metavar="TIME",
        help="when the repair was done (default: just after the newest stored recording)",
    )
    monitoring.add_note(parser)


def run(args: argparse.Namespace) -> int:
    from spanwatch.io import period
    from spanwatch.monitor import read_site, read_status, reset

    site = read_site(args.site)
    structure = site.named(args.structure)
    at, _ = period(args.at, None, structure.timezone)
    events = reset(site, structure.name, at=at, note=args.note)
    printing.say(f"{structure.name} is reset. {events[0]['message']}")
    monitoring.print_status([each for each in read_status(site) if each.structure == structure.name])
    return 0
