"""`mvatool init`."""

from typing import Any

import click

from mvatool.cli import options


@click.command("init")
@click.argument("files", nargs=-1, required=True, type=options.NTUPLE)
@click.option("--tree", metavar="NAME", help="Use this tree of each file.")
@click.option(
    "--signal",
    multiple=True,
    metavar="NAME",
    help="What is signal: a sample, its file, a glob for either, or a label's value.",
)
def command(**arguments: Any) -> None:
    """Print a commented job for FILES that trains as it is.

    Each of FILES is a sample; a quoted glob or an @list.txt is one sample of many files. Unless
    their names say otherwise, the first is the signal. A single file may hold both classes, as
    two trees or with a label column. Add a file whose name starts with `data`, and the branches
    that it lacks are left out.

    \b
    Example:
      mvatool init signal.root ttbar.root 'wjets_*.root' data.root > job.yaml
    """
    from mvatool.workflows.starter import starter_job

    click.echo(starter_job(**arguments))
