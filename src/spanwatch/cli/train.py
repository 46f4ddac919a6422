"""Learn states, locations and depths from a manifest of labelled recordings.

The manifest has the columns file and state, and as needed group, locations and depth_mm.

example:
  spanwatch train runs/manifest.csv -o beam.spanwatch
"""

import argparse

from spanwatch.cli import learnt, options

configure = learnt.configure


def run(args: argparse.Namespace) -> int:
    from spanwatch.model import train

    learnt.refuse_overwriting(args.output)
    model = train(args.inputs, **options.learning(args), **options.reading(args))
    model.save(args.output)
    learnt.print_model(model, args.output, as_json=args.json)
    return 0
