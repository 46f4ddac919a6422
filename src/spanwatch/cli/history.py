"""Lists or exports the results that the watcher has stored, oldest first.

example:
  spanwatch history site.toml
  spanwatch history site.toml --structure "Joint 3" --from 2025-06-01 -o june.csv
  spanwatch history site.toml --json
"""

import argparse
import sys
from typing import TYPE_CHECKING

from spanwatch.cli import monitoring, options, printing
from spanwatch.wording import counted

if TYPE_CHECKING:
    from spanwatch.monitor import Selection, Site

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
    from spanwatch.monitor import history, read_site, read_status

    site = read_site(args.site)
    chosen = history.select(site, args.structure, since=args.since, until=args.until, verdict=args.verdict)
    statuses = read_status(site, chosen.structure)
    if args.output:
        rows = history.export(site, args.output, chosen, last=args.last)
        printing.warn(f"Wrote {counted(rows, 'result')} to {args.output}.")
    if args.json and args.status:
        for status in statuses:
            printing.print_json(status.to_dict())
    elif args.json:
        for text in history.read_json(site, chosen, last=args.last):
            print(text)
    elif args.status:
        monitoring.print_status(statuses)
    elif not args.output:
        _print_results(site, chosen, args.last)
        printing.say("")
        monitoring.print_status(statuses)
    return 0


def _print_results(site: "Site", chosen: "Selection", asked: int | None) -> None:
    from spanwatch.monitor.history import read_briefs

    last = _TABLE_ROWS if asked is None and sys.stdout.isatty() else asked
    structures = {structure.name: structure for structure in site.structure}
    rows = []
    for name, result in read_briefs(site, chosen, last=last):
        # A structure that has left the site file still has its history.
        time = result.time and structures.get(name, site.structure[0]).local_time(result.time.timestamp())
        rows.append((time, name, *printing.result_cells(result)))
    printing.print_table(("time", "structure", *printing.RESULT_HEADER), rows)
    if asked is None and len(rows) == last:
        printing.say(f"These are the newest {last}; --last N shows more.")
