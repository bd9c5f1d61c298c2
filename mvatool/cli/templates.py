"""`mvatool templates`."""

from pathlib import Path
from typing import Any

import click

from mvatool.cli import options
from mvatool.cli.train import settings


@click.command("templates")
@click.argument("job", type=click.Path(path_type=Path))
@click.option("-o", "--output", required=True, type=click.Path(path_type=Path), help="A ROOT file.")
@click.option(
    "--results", type=click.Path(path_type=Path), metavar="DIR", help="Where `train` wrote to."
)
@click.option("--method", "methods", multiple=True, metavar="NAME", help="Only this method.")
@settings
@click.option("--force", is_flag=True, help="Replace an existing output.")
@options.threads
def command(**arguments: Any) -> None:
    """Write histograms of the score for a fit, by sample and variation.

    \b
    Example:
      mvatool templates job.yaml -o shapes.root
    """
    from mvatool.workflows.templates import templates

    for name, edges in templates(**arguments).items():
        click.echo(f"Bin edges of {name}: {' '.join(f'{edge:g}' for edge in edges)}")
