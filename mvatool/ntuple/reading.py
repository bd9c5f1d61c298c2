"""Open an ntuple of any kind."""

import os
import re
from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext

from mvatool.errors import UserError, located
from mvatool.files import is_url
from mvatool.ntuple.friends import Befriended
from mvatool.ntuple.paths import name_of
from mvatool.ntuple.source import BadFileError, Ntuple, Source


@contextmanager
def open_ntuple(source: Source, expected: Collection[str] = ()) -> Iterator[Ntuple]:
    """Open an ntuple with its friends; every UserError inside the block gets the file's name.

    `expected` holds names and globs that the caller may ask for. They find a table's header, and
    those that are other spellings of a branch (`evt.x` for `x`) become branches too.
    """
    with located(source.path), ExitStack() as stack:
        ntuple = stack.enter_context(_open(source, expected))
        if source.friends:
            wanted = {*expected, *(name.partition(".")[2] for name in expected if "." in name)}
            friends = []
            for friend in source.friends:
                with located(f"friend {friend.path}"):
                    friends.append((friend.path, stack.enter_context(_open(friend, wanted))))
            ntuple = Befriended(ntuple, friends, expected)
        yield ntuple


def sources_in(path: str) -> list[Source]:
    """Every ntuple in a file. A table without a header gets the names column1, column2, ..."""
    with located(path):
        _check_readable(path)
        if kind_of(path) == "root":
            from mvatool.ntuple.rootfile import open_root_file, trees_in

            with open_root_file(path) as file:
                return [Source(path, tree) for tree in trees_in(file)]
        if kind_of(path) == "parquet":
            return [Source(path)]
        from mvatool.ntuple.text import invented_names

        return [Source(path, columns=invented_names(path))]


def read_sum(path: str, what: str) -> float:
    """The sum of `TREE/BRANCH`, or the content of `HISTOGRAM[BIN]`, in a ROOT file."""
    from mvatool.ntuple.sums import sum_in

    with located(path):
        if kind_of(path) != "root":
            raise UserError(f"only a ROOT file can hold '{what}'; give the sum as a number")
        _check_readable(path)
        return sum_in(path, what)


def kind_of(path: str) -> str:
    name = name_of(path).lower()
    if re.search(r"\.root(\.\d+)?$", name):
        return "root"
    return "parquet" if name.endswith((".parquet", ".parq", ".pq")) else "text"


def _open(source: Source, expected: Collection[str]) -> AbstractContextManager[Ntuple]:
    _check_readable(source.path)
    if kind_of(source.path) == "root":
        from mvatool.ntuple.rootfile import open_root

        return open_root(source, expected)
    if kind_of(source.path) == "parquet":
        from mvatool.ntuple.parquet import open_parquet

        return open_parquet(source.path, expected)
    from mvatool.ntuple.text import TextTable

    return nullcontext(TextTable(source, expected))


def _check_readable(path: str) -> None:
    if is_url(path):
        from mvatool.ntuple.remote import remote_size

        size = remote_size(path)
    elif os.path.isfile(path):
        size = os.path.getsize(path)
    else:
        raise UserError("it is not a regular file" if os.path.exists(path) else "no such file")
    if size == 0:
        raise BadFileError("the file is empty (zero bytes)")
