"""A summary's tables, as text for both the terminal and the page."""

from mvatool.report.tables.figures import checks, cuts, performance, ranking
from mvatool.report.tables.inputs import data, samples, training, variables
from mvatool.report.tables.table import Table

__all__ = [
    "Table",
    "checks",
    "cuts",
    "data",
    "performance",
    "ranking",
    "samples",
    "training",
    "variables",
]
