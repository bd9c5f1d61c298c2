"""`mvatool train`."""

from pathlib import Path
from typing import Any

import click

from mvatool.cli import options


@click.command("train")
@click.argument("job", type=click.Path(path_type=Path))
@click.option("--method", "methods", multiple=True, metavar="NAME", help="Train only this method.")
@click.option("--output", type=click.Path(path_type=Path), metavar="DIR", help="Where results go.")
@click.option(
    "--set", "settings", multiple=True, metavar="KEY=VALUE", help="Override a key of the job."
)
@click.option("--plots/--no-plots", default=True, help="Draw the plots (the default).")
@options.threads
def command(job: Path, **arguments: Any) -> None:
    """Train the methods of a job file, and compare them.

    \b
    Example:
      mvatool train job.yaml --method bdt --set methods.bdt.depth=3
    """
    from mvatool.report.terminal import print_summary
    from mvatool.workflows.train import train

    print_summary(train(job, **arguments))
