"""`mvatool templates`."""

from typing import Any

import click

from mvatool.cli import options


@click.command("templates")
@click.argument("job", type=options.PATH)
@click.option("-o", "--output", required=True, type=options.PATH, help="A ROOT file.")
@click.option("--results", type=options.PATH, metavar="DIR", help="Where `train` wrote to.")
@options.methods
@options.settings
@options.force
@options.threads
def command(**arguments: Any) -> None:
    """Write the score's histograms for a fit.

    There is one for each sample and variation of JOB, which must have been trained.

    \b
    Example:
      mvatool templates job.yaml -o shapes.root
    """
    from mvatool.workflows.templates import templates

    for name, edges in templates(**arguments).items():
        click.echo(f"Bin edges of {name}: {' '.join(f'{edge:g}' for edge in edges)}")
