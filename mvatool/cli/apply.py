"""`mvatool apply`."""

import re
from typing import Any

import click

from mvatool.cli import options


def _shard(context: click.Context, option: click.Parameter, text: str | None) -> Any:
    if text is None:
        return None
    match = re.fullmatch(r"([0-9]{1,9})/([0-9]{1,9})", text)
    if not match or int(match[1]) >= int(match[2]):
        raise click.BadParameter(f"'{text}' is not I/N with I from 0 to N - 1, such as 0/10")
    return int(match[1]), int(match[2])


def _pairs(texts: tuple[str, ...], separator: str, form: str) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for text in texts:
        name, _, value = (part.strip() for part in text.rpartition(separator))
        if not (name and value):
            raise click.BadParameter(f"'{text}' is not {form}")
        if name in pairs:
            raise click.BadParameter(f"'{name}' is given twice")
        pairs[name] = value
    return pairs


def _mapping(context: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> Any:
    return _pairs(texts, ":=", "VARIABLE:=EXPRESSION")


def _points(context: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> Any:
    return {
        name: tuple(click.FLOAT(value, option, context) for value in values.split(","))
        for name, values in _pairs(texts, "=", "NAME=VALUE,...").items()
    }


def _names(context: click.Context, option: click.Parameter, text: str | None) -> Any:
    return tuple(name.strip() for name in text.split(",")) if text else ()


@click.command("apply")
@click.argument("model", type=options.PATH)
@click.argument("inputs", nargs=-1, required=True, type=options.NTUPLE)
@click.option(
    "-o",
    "--output",
    required=True,
    type=options.PATH,
    help="A .root, .csv or .parquet file. With {stem}, {parent} or {dir}: one per input.",
)
@click.option("--tree", metavar="NAME", help="Not needed where the file has one tree.")
@click.option(
    "--columns",
    metavar="A,B,...",
    callback=_names,
    help="The names of the columns of a text table without a header.",
)
@click.option(
    "--friend",
    "friends",
    multiple=True,
    type=options.NTUPLE,
    metavar="FILE[:TREE]",
    help="A friend tree. {dir}, {stem} and {path} stand for those of each input.",
)
@click.option("--keep", multiple=True, metavar="PATTERN", help="Copy the branches that match.")
@click.option(
    "--with",
    "others",
    multiple=True,
    type=options.PATH,
    metavar="MODEL",
    help="Score with this model too, in the same pass.",
)
@click.option(
    "--name",
    "names",
    multiple=True,
    metavar="[OLD=]NEW",
    help="Rename a model's column. Without OLD, the models are named in order.",
)
@click.option(
    "--map",
    "mapping",
    multiple=True,
    metavar="VARIABLE:=EXPRESSION",
    callback=_mapping,
    help="Feed a model's input from another expression.",
)
@options.as_trained
@click.option("--prior", type=float, metavar="K", help="Give p(S|x) for K = p(S)/p(B).")
@click.option(
    "--score",
    type=click.Choice(["d", "logr"]),
    default="d",
    help="d (the default) is s/(s+b); logr is log(s/b), plus log K with --prior.",
)
@click.option(
    "--signal-efficiency",
    type=float,
    metavar="E",
    help="Give 1 or 0: does the event pass the cut that keeps this fraction of signal?",
)
@click.option(
    "--folds",
    type=click.Choice(["own", "mean"]),
    default="own",
    help="own (the default) is the model that never saw the event; mean averages all.",
)
@click.option(
    "--at",
    multiple=True,
    metavar="NAME=VALUE,...",
    callback=_points,
    help="A column for each value of a parameterised classifier's parameter.",
)
@click.option(
    "--job",
    type=options.PATH,
    metavar="JOB",
    help="Add a column NAME__VARIATION for each of this job's variations.",
)
@click.option(
    "--sample",
    metavar="NAME",
    help="The inputs belong to this sample of the job: add its `weight` and `pass`.",
)
@options.force
@click.option(
    "--resume",
    is_flag=True,
    help="Skip outputs that are complete, from the same model, options and input.",
)
@click.option(
    "--shard",
    metavar="I/N",
    callback=_shard,
    help="Take share I (from 0) of N of the files. {shard} in the output stands for I.",
)
@options.skip_bad_files
@options.depfile
@options.dry_run
@options.cluster
@options.workers
@options.threads
def command(**arguments: Any) -> None:
    """Score every entry of INPUTS with MODEL.

    MODEL is a weight file, a folder that `train` wrote, or a model of TMVA, XGBoost or LightGBM.
    INPUTS are files, globs, URLs or @list.txt. The result has one row per entry, in order.

    \b
    Examples:
      mvatool apply results/job data.root -o scores.root --keep event
      mvatool apply results/job 'mc/*.root' --tree Events -o 'scores/{stem}.root' --resume
    """
    from mvatool.workflows.apply import apply

    outputs = apply(**arguments)
    if arguments["dry_run"]:
        for path in outputs:
            click.echo(path)
