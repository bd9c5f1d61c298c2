"""From what users write for their files to a list of paths."""

import glob
import logging
import os
import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import urlsplit

from mvatool.errors import UserError, suggest
from mvatool.files import is_url
from mvatool.ntuple.source import Source

log = logging.getLogger(__name__)

# Grid tools number their files: ntuple.root.1
EXTENSION = re.compile(r"\.root(\.\d+)?$|(\.\w+)?\.gz$|\.[A-Za-z]\w*$", re.IGNORECASE)


def name_of(path: str) -> str:
    """The file's name, without folders and without a URL's query."""
    return os.path.basename(urlsplit(path).path if is_url(path) else path)


def stem_of(path: str) -> str:
    """The file's name without its extension: `a` for `dir/a.root` and for `a.csv.gz`."""
    return EXTENSION.sub("", name_of(path), count=1)


def expand_paths(patterns: Iterable[str], folder: Path) -> list[str]:
    """The files that these paths, globs, URLs and `@lists` name, starting at `folder`."""
    paths = [path for pattern in patterns for path in _expand(pattern, folder)]
    counts = Counter(path if is_url(path) else os.path.abspath(path) for path in paths)
    if repeated := [path for path, count in counts.items() if count > 1]:
        others = f" (as are {len(repeated) - 1} more)" if len(repeated) > 1 else ""
        log.warning("%s is named more than once%s, so its entries repeat", repeated[0], others)
    return paths


def list_files(patterns: Iterable[str], folder: Path) -> list[str]:
    """The `@lists` among these patterns."""
    return [
        _existing(folder / _with_variables(pattern[1:]))
        for pattern in patterns
        if pattern.startswith("@") and not os.path.exists(folder / pattern)
    ]


def friend_source(path: str, pattern: str, tree: str | None, folder: Path) -> Source:
    """The friend of the file `path`; `{dir}`, `{stem}` and `{path}` in `pattern` stand for its."""
    whole = path if is_url(path) else os.path.abspath(path)
    parts = {
        "dir": whole[: whole.rindex("/" + name_of(path))],
        "stem": stem_of(path),
        "path": whole,
    }

    def fill(match: re.Match[str]) -> str:
        if match[1] not in parts:
            raise UserError(f"unknown {match[0]} in '{pattern}'. {suggest(match[1], parts)}")
        return parts[match[1]]

    filled = re.sub(r"\{(\w+)\}", fill, _with_variables(pattern))
    return Source(filled if is_url(filled) else _existing(folder / filled), tree)


def _expand(pattern: str, folder: Path) -> list[str]:
    lists = list_files([pattern], folder)
    return _listed(Path(lists[0])) if lists else _matches(pattern, folder)


def _listed(path: Path) -> list[str]:
    lines = map(str.strip, path.read_text("utf-8-sig", "surrogateescape").splitlines())
    patterns = [line for line in lines if line and not line.startswith("#")]
    if not patterns:
        raise UserError(f"'{path}' lists no files")
    return [match for pattern in patterns for match in _matches(pattern, path.parent)]


def _matches(pattern: str, folder: Path) -> list[str]:
    if not os.path.exists(folder / pattern):
        pattern = _with_variables(pattern)
    if is_url(pattern):
        return [pattern]
    if os.path.exists(folder / pattern) or not glob.has_magic(pattern):
        return [_existing(folder / pattern)]
    matches = sorted(glob.glob(pattern, root_dir=folder, recursive=True))
    files = [match for match in matches if not (folder / match).is_dir()]
    return [_existing(folder / file) for file in files or [pattern]]


def _with_variables(pattern: str) -> str:
    return os.path.expanduser(os.path.expandvars(pattern))


def _existing(path: Path) -> str:
    if os.path.isdir(path):
        raise UserError(f"'{path}' is a folder; name its files, as in '{path}/*.root'")
    if os.path.exists(path):
        return str(path)
    if unset := re.search(r"\$\{?(\w+)", str(path)):
        advice = f"The variable {unset[1]} is not set."
    elif ".root:" in path.name or ".root:" in path.parent.name:
        advice = "Name the tree apart, with `tree:` or --tree."
    elif os.access(path.parent, os.R_OK) and path.parent.is_dir():
        advice = suggest(path.name, sorted(os.listdir(path.parent)))
    else:
        advice = f"There is no readable folder '{path.parent}'."
    raise UserError(f"no file '{path}'. {advice}")
