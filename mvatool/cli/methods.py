"""`mvatool methods`."""

import click


@click.command("methods")
@click.argument("kind", metavar="[TYPE]", required=False)
def command(kind: str | None) -> None:
    """List the methods, or show the options of one.

    \b
    Example:
      mvatool methods bdt
    """
    from mvatool.job.reference import method_help, methods_overview

    click.echo(method_help(kind) if kind else methods_overview())
