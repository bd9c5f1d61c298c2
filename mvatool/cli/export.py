"""`mvatool export`."""

from pathlib import Path
from typing import Any

import click


@click.command("export")
@click.argument("model", type=click.Path(path_type=Path))
@click.option(
    "--to",
    required=True,
    type=click.Choice(["tmva", "onnx", "cpp"]),
    help="XML for TMVA::Reader, a graph for ONNX Runtime, or a C++ header.",
)
@click.option(
    "-o", "--output", required=True, type=click.Path(path_type=Path), help="The file to write."
)
@click.option("--method", metavar="NAME", help="Which one, if MODEL is a folder with several.")
@click.option(
    "--signal-efficiency", type=float, metavar="E", help="For TMVA's Cuts: the working point."
)
@click.option(
    "--as-trained", is_flag=True, help="For TMVA's files: without the Reader's known faults."
)
@click.option("--force", is_flag=True, help="Replace an existing output.")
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
