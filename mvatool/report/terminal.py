"""What `train` prints."""

from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from mvatool.report import tables
from mvatool.report.numbers import Json

# The ranking comes last, where a terminal's reader looks first.
SECTIONS = (
    tables.samples,
    tables.data,
    tables.training,
    tables.variables,
    tables.checks,
    tables.cuts,
    tables.performance,
    tables.ranking,
)
LISTED_LINES = 12
# Wider than any table: in a file or a pipe, no cell is ever broken or cut short.
UNLIMITED = 1_000_000


def print_summary(summary: Json) -> None:
    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = UNLIMITED
    for name, method in summary["methods"].items():
        # Working points have a table, with the test events' efficiencies.
        if (lines := method["listing"].splitlines()) and "working_points" not in method:
            more = ["... (report.html has the rest)"] * (len(lines) > LISTED_LINES)
            console.print(f"The model {name}", style="bold")
            console.print("\n".join([*lines[:LISTED_LINES], *more, ""]), soft_wrap=True)
    for table in (each for section in SECTIONS for each in section(summary)):
        if table.rows and table.printed:
            _print_table(console, table)
    for text, style in (
        *((f"Note: {note}", "") for note in summary["notes"]),
        *((f"Warning: {warning}", "yellow") for warning in summary["warnings"]),
        (summary["conclusion"], "bold"),
        (f"The report is {Path(summary['output'], 'report.html')}", ""),
    ):
        if text:
            console.print(text, style=style, soft_wrap=True)


def _print_table(console: Console, table: tables.Table) -> None:
    columns = (
        Column(Text(name), justify="left" if k in table.words else "right", overflow="fold")
        for k, name in enumerate(table.header)
    )
    grid = Table(
        *columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0)
    )
    rows, title = table.rows[table.printed_rows], table.title
    if len(rows) < len(table.rows):
        title += f" ({len(rows)} of {len(table.rows)}; report.html has them all)"
    for row in rows:
        grid.add_row(*map(Text, row))
    console.print(title, style="bold")
    for segments in console.render_lines(grid, pad=False):
        line = Text.assemble(*((segment.text, segment.style or "") for segment in segments))
        line.rstrip()
        console.print(line)
    if table.caption:
        console.print(table.caption, style="dim", soft_wrap=True)
    console.print()
