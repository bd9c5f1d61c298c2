"""Open an ntuple of any kind."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager

from mvatool.errors import located
from mvatool.ntuple.source import Ntuple, Source


@contextmanager
def open_ntuple(source: Source, expected: Collection[str] = ()) -> Iterator[Ntuple]:
    """Open an ntuple; every UserError inside the block gets the file's name.

    `expected` holds names and globs that the caller may ask for. They find a table's header.
    """
    with located(source.path):
        if source.path.endswith(".root"):
            from mvatool.ntuple.root import open_root

            with open_root(source) as ntuple:
                yield ntuple
        else:
            from mvatool.ntuple.text import TextTable

            yield TextTable(source)
