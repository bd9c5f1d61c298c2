"""`mvatool apply`."""

from pathlib import Path
from typing import Any

import click

from mvatool.cli import options


@click.command("apply")
@click.argument("model", type=click.Path(path_type=Path))
@click.argument("inputs", nargs=-1, required=True)
@click.option("-o", "--output", required=True, type=click.Path(path_type=Path))
@click.option("--tree", metavar="NAME", help="Not needed where the file has one tree.")
@click.option("--force", is_flag=True, help="Replace an existing output.")
@options.threads
def command(**arguments: Any) -> None:
    """Score every entry of INPUTS with MODEL.

    \b
    Example:
      mvatool apply results/job data.root -o scores.root
    """
    from mvatool.workflows.apply import apply

    apply(**arguments)
