"""Reading and writing ROOT files and tables. Each format's library is imported on first use."""

from mvatool.ntuple.paths import expand_paths, friend_source, list_files, stem_of
from mvatool.ntuple.reading import kind_of, open_ntuple, read_sum, sources_in
from mvatool.ntuple.source import BadFileError, Chunk, NoTreeError, Ntuple, Source
from mvatool.ntuple.writing import (
    Writer,
    branch_name,
    check_output,
    open_writer,
    provenance_records,
    read_provenance,
)

__all__ = [
    "BadFileError",
    "Chunk",
    "NoTreeError",
    "Ntuple",
    "Source",
    "Writer",
    "branch_name",
    "check_output",
    "expand_paths",
    "friend_source",
    "kind_of",
    "list_files",
    "open_ntuple",
    "open_writer",
    "provenance_records",
    "read_provenance",
    "read_sum",
    "sources_in",
    "stem_of",
]
