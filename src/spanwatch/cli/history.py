"""Lists or exports the results that the watcher has stored, oldest first.

example:
  spanwatch history site.toml
  spanwatch history site.toml --structure "Joint 3" --from 2025-06-01 -o june.csv
  spanwatch history site.toml --json
"""

import argparse

from spanwatch.cli import monitoring, options, printing
from spanwatch.errors import SettingError

_TABLE_ROWS = 50


def configure(parser: argparse.ArgumentParser) -> None:
    monitoring.add_site(parser)
    monitoring.add_structure(parser, "only this structure")
    monitoring.add_period(parser)
    parser.add_argument("--verdict", type=str.lower, choices=("healthy", "damaged", "inconclusive"))
    parser.add_argument(
        "--last",
        type=int,
        metavar="N",
        help=f"only the newest N (default: all, or {_TABLE_ROWS} on a terminal)",
    )
    parser.add_argument("--status", action="store_true", help="only each structure's status and open alerts")
    parser.add_argument("-o", "--output", metavar="TABLE", help="export to a .csv or .parquet file")
    options.add_json(parser)


def run(args: argparse.Namespace) -> int:
    import sys

    from spanwatch.monitor import history, read_site, read_status

    if args.last is not None and not 0 < args.last < 2**63:
        raise SettingError(f"--last is {args.last}; give a count of 1 or more.")
    site = read_site(args.site)
    chosen = history.select(site, args.structure, since=args.since, until=args.until, verdict=args.verdict)
    statuses = [each for each in read_status(site) if chosen.structure in (None, each.structure)]
    if args.output:
        rows = history.export(site, args.output, chosen, last=args.last)
        printing.warn(f"Wrote {rows:,} results to {args.output}.")
    if args.json and args.status:
        for status in statuses:
            printing.print_json(status.to_dict())
    elif args.json:
        for text in history.read_json(site, chosen, last=args.last):
            print(text)
    elif args.status:
        monitoring.print_status(statuses)
    elif not args.output:
        last = args.last or (_TABLE_ROWS if sys.stdout.isatty() else None)
        zones = {structure.name: structure.zone for structure in site.structure}
        lines = [
            (
                result.time
                and f"{result.time.astimezone(zones.get(name, result.time.tzinfo)):%Y-%m-%d %H:%M %Z}",
                *(name, result.file, result.verdict),
                *(printing.number(result.score, ".2f"), printing.number(result.p_value, ".2g")),
                "\n".join(result.reasons),
            )
            for name, result in history.read_history(site, chosen, last=last)
        ]
        printing.print_table(("time", "structure", "file", "verdict", "score", "p-value", "reasons"), lines)
        if len(lines) == last and not args.last:
            printing.say(f"These are the newest {last}; --last N shows more.")
        printing.say("")
        monitoring.print_status(statuses)
    return 0
