"""Options that several commands share."""

from pathlib import Path

import click

threads = click.option(
    "--threads",
    type=click.IntRange(min=1),
    metavar="N",
    help="Default: the batch slot's CPUs, or at most 8 outside one.",
)
depfile = click.option(
    "--depfile",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="PATH",
    help="Write the inputs as Make prerequisites of the outputs.",
)
dry_run = click.option(
    "--dry-run", is_flag=True, help="Check the files and branches, list the outputs, and stop."
)
skip_bad_files = click.option(
    "--skip-bad-files", is_flag=True, help="Leave out damaged inputs, and record which."
)
cluster = click.option(
    "--cluster",
    metavar="WHERE",
    shell_complete=lambda context, option, start: [
        name for name in ("local", "slurm", "htcondor") if name.startswith(start)
    ],
    help="Run on Dask: local, slurm, htcondor, or the address of a scheduler.",
)
workers = click.option(
    "--workers",
    type=click.IntRange(min=1),
    metavar="N",
    help="How many workers to start, each with --threads threads. Alone, it means --cluster local.",
)
