"""Write CSV and Parquet files."""

import hashlib
import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa

from mvatool.files import atomic
from mvatool.ntuple.arrow import to_arrow
from mvatool.ntuple.columns import is_text
from mvatool.ntuple.writing import PROVENANCE_KEY, Writer

FORMULA_STARTS = tuple("=+-@\t\r\n")


class CsvWriter(Writer):
    """A comment would trip other readers up, so the provenance goes into a file beside it."""

    keeps_types = False

    @classmethod
    def faults(cls, columns: Mapping[str, Any]) -> dict[str, str]:
        return {
            name: "a cell holds only one value, but .parquet holds more"
            for name, values in columns.items()
            if not isinstance(values, np.ndarray) or values.ndim > 1
        }

    @classmethod
    def records(cls, path: Path) -> list[str]:
        beside = json.loads(_beside(path).read_bytes())
        with path.open("rb") as file:
            current = isinstance(beside, dict) and beside.get("sha256") == _digest(file)
        return [json.dumps(beside.get("provenance"))] if current else []

    def _append(self, tree: str, columns: dict[str, Any], counters: Mapping[str, str]) -> None:
        import pyarrow.csv

        safe = {
            _inert(name): np.array([*map(_inert, values)], object) if is_text(values) else values
            for name, values in columns.items()
        }
        options = pyarrow.csv.WriteOptions(include_header=self._file.tell() == 0)
        pyarrow.csv.write_csv(_table(safe), self._file, options)

    def _finish(self, provenance: str) -> None:
        self._file.seek(0)
        beside = {"sha256": _digest(self._file), "provenance": json.loads(provenance)}
        with atomic(_beside(self._path)) as temporary:
            temporary.write_text(json.dumps(beside, indent=1))


class ParquetWriter(Writer):
    def __init__(self, file: IO[bytes], path: Path) -> None:
        super().__init__(file, path)
        self._writer: Any = None

    @classmethod
    def records(cls, path: Path) -> list[str]:
        import pyarrow.parquet

        with pa.OSFile(str(path)) as file:
            stored = pyarrow.parquet.read_metadata(file).metadata or {}
        return [value.decode() for key, value in stored.items() if key == PROVENANCE_KEY.encode()]

    def _append(self, tree: str, columns: dict[str, Any], counters: Mapping[str, str]) -> None:
        import pyarrow.parquet

        table = _table(columns)
        if self._writer is None:
            self._writer = pyarrow.parquet.ParquetWriter(
                self._file,
                table.schema,
                use_dictionary=[name for name, values in columns.items() if is_text(values)],
                write_page_checksum=True,
            )
        self._writer.write_table(table)

    def _finish(self, provenance: str) -> None:
        if self._writer is None:
            self._append("", {}, {})
        self._writer.add_key_value_metadata({PROVENANCE_KEY: provenance})
        self._writer.close()

    def abandon(self) -> None:
        if self._writer is not None:
            with suppress(OSError):  # or else it writes its footer when it is collected
                self._writer.close()
            self._writer.is_open = False
        super().abandon()


def _table(columns: Mapping[str, Any]) -> Any:
    return pa.Table.from_arrays([*map(to_arrow, columns.values())], names=list(columns))


def _inert(text: str) -> str:
    """Spreadsheets run a cell that starts like a formula, quoted or not."""
    return f"'{text}" if text.lstrip(" ").startswith(FORMULA_STARTS) else str(text)


def _beside(path: Path) -> Path:
    return path.with_name(f"{path.name}.provenance.json")


def _digest(file: Any) -> str:
    return hashlib.file_digest(file, "sha256").hexdigest()
