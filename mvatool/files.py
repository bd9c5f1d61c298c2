"""Files that appear whole or not at all, and never in the place of an input."""

import os
import re
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from mvatool.errors import UserError

TEMPORARY = re.compile(r"\.(?P<final>.+)\.(?P<host>\w{8})-(?P<pid>\d{1,9})-\w{6}\.part", re.DOTALL)


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a temporary path beside `path`, and rename it to `path` if the block succeeds."""
    temporary = temporary_beside(path)
    try:
        yield temporary
        os.replace(temporary, path)
    finally:
        temporary.unlink(missing_ok=True)


def temporary_beside(path: Path) -> Path:
    """A hidden name that no other process uses, and that `clear_leftovers` will recognise."""
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.with_name(f".{path.name}.{_host()}-{os.getpid()}-{os.urandom(3).hex()}.part")


def clear_leftovers(paths: Iterable[Path]) -> None:
    """Remove what killed runs left of these outputs. Those of other outputs may still be in use."""
    names = defaultdict(set)
    for path in paths:
        names[path.parent].add(path.name)
    for folder in filter(Path.is_dir, names):
        for name in os.listdir(folder):
            match = TEMPORARY.fullmatch(name)
            if match and match["final"] in names[folder] and not _still_running(match):
                remove(folder / name)


def _host() -> str:
    return f"{zlib.crc32(os.fsencode(os.uname().nodename)):08x}"


def _still_running(temporary: re.Match[str]) -> bool:
    """Whether its writer is. If that is on another machine, it will fail, and spoil nothing."""
    pid = int(temporary["pid"])
    if temporary["host"] != _host() or pid == os.getpid():
        return False
    try:
        os.kill(pid, 0)
    except OSError:
        return False
    return True


def remove(path: Path) -> None:
    """Remove a temporary file or folder, if it is there and we may."""
    if path.is_dir():
        import shutil

        shutil.rmtree(path, ignore_errors=True)
    with suppress(OSError):
        path.unlink()


def refuse_overwriting(
    written: Sequence[Path], read: Iterable[str | Path], depfile: Path | None = None
) -> None:
    """Links are seen through. Not even --force allows this."""
    if depfile:
        if os.path.realpath(depfile) in map(os.path.realpath, written):
            raise UserError(f"'{depfile}' is both an output and the depfile")
        written = [*written, depfile]
    protected = {identity: path for path in read if (identity := _identity(path))}
    for path in written:
        if path.is_dir():
            raise UserError(f"the output '{path}' is a folder")
        if (identity := _identity(path)) in protected:
            raise UserError(
                f"the output '{path}' would overwrite the input '{protected[identity]}'"
            )
    for folder in {path.absolute().parent for path in written}:
        existing = next(each for each in (folder, *folder.parents) if os.path.exists(each))
        if not (existing.is_dir() and os.access(existing, os.W_OK | os.X_OK)):
            raise UserError(f"cannot write in '{existing}': it is read-only, or not a folder")


def _identity(path: str | Path) -> tuple[int, int] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_dev, status.st_ino


def is_url(path: str) -> bool:
    return "://" in path
