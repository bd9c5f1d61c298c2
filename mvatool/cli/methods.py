"""`mvatool methods`."""

import click


def _types(context: click.Context, argument: click.Parameter, start: str) -> list[str]:
    from mvatool.compose.registry import MODULES

    return [kind for kind in MODULES if kind.startswith(start)]


@click.command("methods")
@click.argument("kind", metavar="[TYPE]", required=False, shell_complete=_types)
def command(kind: str | None) -> None:
    """List the methods, or show the options of one.

    \b
    Example:
      mvatool methods bdt
    """
    from mvatool.job.reference import method_help, methods_overview

    click.echo(method_help(kind) if kind else methods_overview())
