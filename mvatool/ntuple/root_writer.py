"""Write TTrees."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any

import awkward as ak
import deflate
import numpy as np
import uproot

from mvatool.errors import UserError
from mvatool.ntuple.columns import is_text, numbers_in, type_of
from mvatool.ntuple.rootfile import open_root_file
from mvatool.ntuple.source import blaming_the_file
from mvatool.ntuple.writing import PROVENANCE_KEY, Writer

uproot.ZLIB.library = "deflate"

ROOM_FOR_TEXT = 1024
TRIAL_ROWS = 4096
WRITABLE = re.compile(r"text|(var \* )?(\d+ \* )*(bool|u?int\d+|float32|float64)")


class RootWriter(Writer):
    def __init__(self, file: IO[bytes], path: Path) -> None:
        super().__init__(file, path)
        self._trees: dict[str, Any] = {}
        self._folder: Any = None

    @classmethod
    def faults(cls, columns: Mapping[str, Any]) -> dict[str, str]:
        faults = {}
        for name, values in columns.items():
            if not WRITABLE.fullmatch(kind := type_of(values)):
                faults[name] = f"only ROOT can write {kind[:60]} to a tree, but .parquet holds it"
            elif re.search(r"[/\[\]]", name):
                faults[name] = "a branch's name cannot have / [ or ]"
        return faults

    @classmethod
    def records(cls, path: Path) -> list[str]:
        with open_root_file(str(path)) as file, blaming_the_file("its provenance"):
            cycles = [
                key for key in file.keys(recursive=False) if key.startswith(f"{PROVENANCE_KEY};")
            ]
            return [str(file[key]) for key in cycles]

    def _append(self, tree: str, columns: dict[str, Any], counters: Mapping[str, str]) -> None:
        columns = {name: _storable(values) for name, values in columns.items()}
        counted = {
            name: counters.get(name, f"n{name}")
            for name, values in columns.items()
            if type_of(values).startswith("var")
        }
        _check_counters(columns, counted)
        if tree not in self._trees:
            self._trees[tree] = self._new_tree(tree, columns, counted)
        if len(next(iter(columns.values()))):
            self._trees[tree].extend(columns)

    def _finish(self, provenance: str) -> None:
        self._top()[PROVENANCE_KEY] = provenance
        self._top().close()

    def _top(self) -> Any:
        if self._folder is None:
            self._folder = uproot.recreate(self._file, compression=uproot.ZLIB(1))
        return self._folder

    def _new_tree(self, name: str, columns: dict[str, Any], counted: dict[str, str]) -> Any:
        types = {
            branch: values.dtype if isinstance(values, np.ndarray) else values.type.content
            for branch, values in columns.items()
        }
        # Making room for more baskets takes uproot a time that grows as the branches squared.
        room = min(max(len(types), 10), 100)
        tree = self._top().mktree(
            name, types, counter_name=counted.__getitem__, initial_basket_capacity=room
        )
        for branch, values in columns.items():
            if not _is_worth_compressing(values):
                tree[branch].compression = None
        given = {c: columns[c].dtype for c in counted.values() if c in columns}
        retyped = {counter: dtype for counter, dtype in given.items() if dtype != np.int32}
        texts = [branch for branch, values in columns.items() if type_of(values) == "string"]
        if retyped or texts:
            _amend_leaves(tree, retyped, texts)
        return tree


def _is_worth_compressing(values: Any) -> bool:
    """Scores and measurements shrink by a tenth, which takes ten times as long as writing them."""
    numbers = numbers_in(values[:TRIAL_ROWS])
    if numbers is None or numbers.dtype.kind != "f":
        return True
    data = numbers.tobytes()
    return len(deflate.zlib_compress(data, 1)) < 0.75 * len(data)


def _storable(values: Any) -> Any:
    if is_text(values):
        return ak.Array(values.tolist() or [""])[: len(values)]
    if isinstance(values, np.ndarray):
        return values if values.ndim == 1 else ak.from_numpy(values)
    return values if type_of(values).startswith("string") else ak.without_parameters(values)


def _check_counters(columns: dict[str, Any], counted: dict[str, str]) -> None:
    lengths = dict(columns)
    for name, counter in counted.items():
        own = ak.num(columns[name], axis=1).to_numpy()
        given = lengths.setdefault(counter, own)
        if not (type_of(given).startswith(("int", "uint")) and np.array_equal(given, own)):
            raise UserError(f"'{counter}' cannot be written: '{name}' needs it for its lengths")


def _amend_leaves(tree: Any, counters: dict[str, Any], texts: list[str]) -> None:
    """Set what uproot has no public way to set.

    It makes every counter an Int_t, where NanoAOD has UInt_t. And after hadd, ROOT cuts text to the
    longest in the first file, which may be empty, so text is given room.
    """
    inner = tree._cascading
    branches = {branch["fName"]: branch for branch in inner._branch_data}
    for name, dtype in counters.items():
        like = inner._branch_np(name, dtype, dtype)
        branches[name].update({key: like[key] for key in ("branch_type", "dtype", "fTitle")})
    for name in texts:
        branches[name]["fLen"] = ROOM_FOR_TEXT
    inner._relocate(tree.file, tree.file.sink)
    inner.write_updates(tree.file.sink)
