"""Options that several commands share."""

import click

threads = click.option(
    "--threads",
    type=click.IntRange(min=1),
    metavar="N",
    help="Default: the batch slot's CPUs, or at most 8 outside one.",
)
