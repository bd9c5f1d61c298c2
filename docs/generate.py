"""Write what derives from the declarations: the reference pages and the JSON Schema."""

import inspect
from pathlib import Path

import click

from mvatool.cli import COMMANDS, main
from mvatool.compose.category import Region
from mvatool.compose.recipe import ImportOptions
from mvatool.compose.registry import MODULES, method_of
from mvatool.evaluation.settings import Binning, Significance
from mvatool.job.editor import schema_text
from mvatool.job.reference import describe, keys_of
from mvatool.job.report import Report
from mvatool.job.samples import Friend, Sample
from mvatool.job.schema import Job, Objects, Split, Variation
from mvatool.methods.flatness import Flat
from mvatool.variables import VariableSpec

REPOSITORY = Path(__file__).parent.parent
NOTICE = "<!-- Written by docs/generate.py from the declarations. Edit those, then `make docs`. -->"

JOB_BLOCKS = {
    "Top level": Job,
    "samples.NAME": Sample,
    "samples.NAME.friends": Friend,
    "variables, spectators, target": VariableSpec,
    "split": Split,
    "objects.NAME": Objects,
    "variations.NAME": Variation,
    "significance": Significance,
    "binning": Binning,
    "report": Report,
}
OTHER_METHOD_BLOCKS = {"import": ImportOptions, "category: regions": Region, "flat": Flat}


def section(title, block, remark=""):
    keys = [key for key in keys_of(block) if key.name != "transform"]
    rows = [(f"`{key.name}`", key.values, key.default, key.description) for key in keys]
    lines = ["| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in rows]
    table = (
        ["", "| Key | Values | Default | Meaning |", "|---|---|---|---|", *lines] if rows else []
    )
    return "\n".join([f"## {title}", "", f"{describe(block)} {remark}".strip(), *table])


def page(title, introduction, sections):
    return "\n\n".join([f"# {title}", NOTICE, inspect.cleandoc(introduction), *sections]) + "\n"


def job_page():
    return page(
        "Job file reference",
        "[The job file](../job.md) explains how the keys work together.",
        (section(title, block) for title, block in JOB_BLOCKS.items()),
    )


def methods_page():
    methods = {kind: method_of(kind) for kind in MODULES}
    return page(
        "Method options",
        """Besides its own options, a method takes `type`, [`transform`](../methods/transforms.md),
        [`scan`](../job.md#scans) and [`tmva`](../tmva.md). `hmatrix` is another name for `qda`.""",
        [
            *(section(k, m.options, f"Tasks: {', '.join(m.tasks)}.") for k, m in methods.items()),
            *(section(title, block) for title, block in OTHER_METHOD_BLOCKS.items()),
        ],
    )


def commands_page():
    program = click.Context(main, info_name="mvatool", terminal_width=96, **main.context_settings)
    commands = [main.get_command(program, name) for name in COMMANDS]
    contexts = [program, *(click.Context(each, program, each.name) for each in commands)]
    return page(
        "Command reference",
        """`python -m mvatool` is the same program. The exit status is 0 when done, 2 when the input
        is at fault, and 1 otherwise. Results go to standard output and logs to standard error.""",
        (f"## {each.command_path}\n\n```text\n{each.get_help()}\n```" for each in contexts),
    )


FILES = {
    "docs/reference/job.md": job_page,
    "docs/reference/methods.md": methods_page,
    "docs/reference/commands.md": commands_page,
    "mvatool/job/job.schema.json": schema_text,
}

if __name__ == "__main__":
    for name, make in FILES.items():
        (REPOSITORY / name).write_text(make())
