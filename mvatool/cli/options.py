"""Options that several commands share."""

from pathlib import Path

import click

PATH = click.Path(path_type=Path)
# It may be a glob, a URL or an @list, and is a Path only so that the shell completes it.
NTUPLE = click.Path(readable=False)

force = click.option("--force", is_flag=True, help="Replace an existing output.")
methods = click.option(
    "--method", "methods", multiple=True, metavar="NAME", help="Only this method."
)
settings = click.option(
    "--set", "settings", multiple=True, metavar="KEY=VALUE", help="Override a key of the job."
)
as_trained = click.option(
    "--as-trained",
    is_flag=True,
    help="For TMVA's files: the trained model, where today's Reader departs from it.",
)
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
