"""The command line. A command parses, calls a workflow and prints; it imports that workflow only
when it runs, so that `--help` is instant."""

import atexit
import gc
import logging
import os
import signal
import sys
from importlib import import_module
from typing import Any

import click

from mvatool.errors import UserError
from mvatool.version import __version__

# Each is the `command` of the module with its name.
COMMANDS = ("train", "apply", "init", "inspect", "methods", "export", "templates")
BAD_PATH = (PermissionError, IsADirectoryError, NotADirectoryError, FileExistsError)


class _Program(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(f"mvatool.cli.{cmd_name}").command if cmd_name in COMMANDS else None

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except UserError as error:
            click.echo(f"Error: {error}", err=True)
            ctx.exit(2)
        except BrokenPipeError:
            raise  # click ends quietly
        except OSError as error:  # A full disk needs no traceback either.
            click.echo(f"Error: {error}", err=True)
            ctx.exit(2 if isinstance(error, BAD_PATH) else 1)


def _terminate(number: int, frame: object) -> None:
    """Unwind, so that temporary files are removed and workers' jobs are cancelled."""
    signal.signal(number, lambda *_: None)  # It often comes twice: to us, and to our group.
    sys.exit(128 + number)


@click.group(cls=_Program, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="mvatool")
@click.option("-q", "--quiet", is_flag=True, help="Log warnings only.")
def main(quiet: bool) -> None:
    """Train and apply multivariate discriminants on ROOT and CSV ntuples.

    \b
    Example:
      mvatool train job.yaml
      mvatool apply results/job data.root -o scores.root

    \b
    For completion with Tab, add one of these to the shell's start-up file:
      eval "$(_MVATOOL_COMPLETE=bash_source mvatool)"
      eval "$(_MVATOOL_COMPLETE=zsh_source mvatool)"
      _MVATOOL_COMPLETE=fish_source mvatool | source
    """
    # BLAS only ever runs on one thread; this keeps it from starting one per core of a batch node.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Searching numba's and uproot's objects for garbage takes a quarter of a short run.
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)
    signal.signal(signal.SIGTERM, _terminate)
    log = logging.getLogger("mvatool")
    log.handlers = [logging.StreamHandler(sys.stderr)]
    log.setLevel(logging.WARNING if quiet else logging.INFO)
