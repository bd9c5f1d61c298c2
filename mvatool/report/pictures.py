"""Finished plots and their files. This needs no matplotlib."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Picture:
    name: str
    section: str  # of the page
    png: bytes


def signature(name: str) -> str:
    """In each plot's metadata. A user's own file lacks it, and a renamed copy has another's."""
    return f"mvatool: the plot {name} of a training"


def remove_old_plots(folder: Path) -> None:
    """An earlier run's plots would pass for this one's."""
    for path in folder.glob("*"):
        is_plot = path.suffix in (".png", ".pdf", ".svg") and path.is_file()
        if is_plot and signature(path.stem).encode(errors="replace") in path.read_bytes():
            path.unlink()
