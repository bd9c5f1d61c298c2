"""The tables that `train` prints."""

from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text


def print_summary(summary: dict[str, Any]) -> None:
    for rows in (summary["samples"], summary["methods"]):
        shown = [key for key in next(iter(rows.values())) if key not in ("sha256", "weight_file")]
        table = Table("", *shown)
        for name, row in rows.items():
            table.add_row(Text(name), *(f"{row[key] or 0:.5g}" for key in shown))
        Console().print(table)
