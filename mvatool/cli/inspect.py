"""`mvatool inspect`."""

from typing import Any

import click

from mvatool.cli import options


@click.command("inspect")
@click.argument("path", type=options.NTUPLE)
@click.option("--tree", metavar="NAME", help="Show only this tree.")
@click.option(
    "--branch", "patterns", multiple=True, metavar="PATTERN", help="Show only these branches."
)
@click.option(
    "--entries",
    type=click.IntRange(min=0),
    default=100_000,
    show_default=True,
    metavar="N",
    help="Take the ranges from the first N entries; 0 takes all.",
)
def command(**arguments: Any) -> None:
    """Show what is in an ntuple, a model or a folder of results.

    \b
    Examples:
      mvatool inspect signal.root --branch 'Jet_*'
      mvatool inspect results/job/weights/bdt.weights.npz
    """
    from mvatool.workflows.inspecting import describe

    for line in describe(**arguments):
        click.echo(line)
