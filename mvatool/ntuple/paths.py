"""From what users write for their files to a list of paths."""

import glob
import os
from collections.abc import Iterable
from pathlib import Path

from mvatool.errors import UserError, suggest


def expand_paths(patterns: Iterable[str], folder: Path) -> list[str]:
    """The files that these paths and globs name, with relative ones starting at `folder`."""
    paths = []
    for pattern in patterns:
        expanded = os.path.expanduser(os.path.expandvars(pattern))
        path = folder / expanded
        matches = [expanded] if path.exists() else sorted(glob.glob(expanded, root_dir=folder))
        if not matches:
            neighbours = os.listdir(path.parent) if path.parent.is_dir() else []
            raise UserError(f"no file '{path}'. {suggest(path.name, neighbours)}")
        paths += [str(folder / match) for match in matches]
    return paths
