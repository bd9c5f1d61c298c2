"""Reading and writing ROOT files and tables."""

from mvatool.ntuple.paths import expand_paths
from mvatool.ntuple.reading import open_ntuple
from mvatool.ntuple.source import Chunk, Ntuple, Source
from mvatool.ntuple.writing import Writer, open_writer

__all__ = ["Chunk", "Ntuple", "Source", "Writer", "expand_paths", "open_ntuple", "open_writer"]
