"""`mvatool train`."""

from pathlib import Path
from typing import Any

import click

from mvatool.cli import options


@click.command("train")
@click.argument("job", type=options.PATH)
@options.methods
@click.option("--output", type=options.PATH, metavar="DIR", help="Where results go.")
@options.settings
@click.option("--plots/--no-plots", default=True, help="Draw the plots (the default).")
@click.option("--report/--no-report", default=True, help="With --no-report, only the weight files.")
@click.option("--retrain", is_flag=True, help="Train even where a weight file is up to date.")
@options.skip_bad_files
@options.depfile
@options.dry_run
@options.threads
@options.cluster
@options.workers
def command(job: Path, **arguments: Any) -> None:
    """Train the methods of a job file, and compare them.

    \b
    Example:
      mvatool train job.yaml --method bdt --set methods.bdt.depth=3
    """
    from mvatool.report.terminal import print_summary
    from mvatool.workflows.train import train

    summary = train(job, **arguments)
    if "methods" in summary:
        print_summary(summary)
    else:
        click.echo("\n".join(summary["outputs"]))
