"""`mvatool export`."""

from typing import Any

import click

from mvatool.cli import options


@click.command("export")
@click.argument("model", type=options.PATH)
@click.option(
    "--to",
    required=True,
    type=click.Choice(["tmva", "onnx", "cpp"]),
    help="XML for TMVA::Reader, a graph for ONNX Runtime, or a C++ header.",
)
@click.option("-o", "--output", required=True, type=options.PATH, help="The file to write.")
@click.option("--method", metavar="NAME", help="Which one, if MODEL is a folder with several.")
@click.option(
    "--signal-efficiency", type=float, metavar="E", help="For TMVA's Cuts: the working point."
)
@options.as_trained
@options.force
def command(**arguments: Any) -> None:
    """Write MODEL for a framework that cannot call Python.

    Its preprocessing, calibration, folds and rule for missing values go with it.

    \b
    Example:
      mvatool export results/job/weights/bdt.weights.npz --to cpp -o bdt.h
    """
    from mvatool.workflows.export import export

    for path in export(**arguments):
        click.echo(path)
