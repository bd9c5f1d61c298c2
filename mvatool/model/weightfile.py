"""The weight file: a NumPy .npz archive of arrays, one of which is a JSON header.

In the header a record is {"kind": ..., its fields}, an array is {"array": its name in the archive}
and a mapping is {"mapping": {...}}. Nothing in the file is ever executed.
"""

import dataclasses
import json
import types
import typing
import zipfile
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from mvatool.errors import UserError, located
from mvatool.events import Array
from mvatool.files import atomic
from mvatool.model.limits import MOST_PARTS, limit, limit_inflation, most_unpacked
from mvatool.model.model import Model
from mvatool.model.predictor import require
from mvatool.version import __version__

FORMAT_VERSION = 1
SUFFIX = ".weights.npz"
MOST_NESTING = 100

# The records that a file may hold, by the module that defines them; each loads on first use.
_MODULES = {
    "formula.definitions": "Variable Collection Definitions",
    "model.model": "Model Member",
    "model.findings": "Findings LearningCurve WorkingPoints ScanResult",
    "model.combinations": "Chain Stack Select Regions",
    "model.calibration": "Calibration",
    "model.fill": "Fill",
    "model.linear": "Affine Gaussians",
    "model.forest": "Forest",
    "model.boxes": "Boxes",
    "model.polynomial": "Monomials",
    "model.network": "Network Posterior",
    "model.transforms": "QuantileMap",
    "model.density": "BoxDensity",
    "model.marginals": "Marginals",
    "model.mixture": "Mixture",
    "model.neighbours": "Neighbours",
    "model.kernel_sum": "KernelSum Parzen",
    "model.elementwise": "Elementwise",
    "model.foreign": "WeightedMedian Override TmvaLikelihood Interpolation",
}
KINDS = {kind: module for module, kinds in _MODULES.items() for kind in kinds.split()}


def save(model: Model, path: Path) -> None:
    model.check()
    arrays: dict[str, Array] = {}
    header = {"format": FORMAT_VERSION, "model": _encode(model, "model", arrays)}
    arrays = {"header": np.array(json.dumps(header).encode())} | arrays
    with atomic(path) as temporary:
        unpacked = _write(arrays, temporary, zipfile.ZIP_DEFLATED)
        if unpacked > most_unpacked(temporary.stat().st_size):  # `load` would see a bomb
            _write(arrays, temporary, zipfile.ZIP_STORED)


def load(path: Path) -> Model:
    with located(str(path)):
        try:
            arrays = _read(path)
            model: Model = _decode(_header(arrays.pop("header").item()), arrays)
            model.check()
        except UserError:
            raise
        except Exception as error:  # A damaged archive can fail in any of many ways.
            raise UserError(f"not a weight file, or a damaged one ({error})") from error
    return model


def _write(arrays: dict[str, Array], path: Path, compression: int) -> int:
    """Returns the unpacked size."""
    with zipfile.ZipFile(path, "w") as archive:
        for name, array in arrays.items():
            # A ZipInfo of our own carries no date, so the same model gives the same bytes.
            entry = zipfile.ZipInfo(f"{name}.npy")
            entry.compress_type = compression
            with archive.open(entry, "w", force_zip64=True) as stream:
                np.save(stream, array, allow_pickle=False)
        return sum(entry.file_size for entry in archive.infolist())


def _read(path: Path) -> dict[str, Array]:
    arrays = {}
    with zipfile.ZipFile(path) as archive:
        limit_inflation(sum(entry.file_size for entry in archive.infolist()), path.stat().st_size)
        for entry in archive.infolist():
            # With the other methods, zipfile does not stop at the size that an entry declares.
            if entry.compress_type not in (zipfile.ZIP_DEFLATED, zipfile.ZIP_STORED):
                raise UserError("it is compressed as mvatool never does")
            with archive.open(entry) as stream:
                array = np.lib.format.read_array(stream, allow_pickle=False)
            arrays[entry.filename.removesuffix(".npy")] = array
    return arrays


def _header(text: bytes) -> Any:
    """The encoded model."""
    limit(sum(map(text.count, b"[{,")), MOST_PARTS, "values in its header")
    header = json.loads(text)
    if header["format"] > FORMAT_VERSION:
        raise _too_new(f"format {header['format']}")
    return header["model"]


def _too_new(what: str) -> UserError:
    return UserError(
        f"it has {what}, from a newer mvatool than this one ({__version__}, format "
        f"{FORMAT_VERSION}). Upgrade mvatool."
    )


def _encode(value: Any, name: str, arrays: dict[str, Array]) -> Any:
    if isinstance(value, np.ndarray):
        arrays[name] = np.asarray(value, order="C")
        return {"array": name}
    if dataclasses.is_dataclass(value):
        kind = type(value).__name__
        if kind not in KINDS:
            raise TypeError(f"{kind} needs a line in {__name__}")
        fields = (field.name for field in dataclasses.fields(value))
        return {"kind": kind} | {
            f: _encode(getattr(value, f), f"{name}.{f}", arrays) for f in fields
        }
    if isinstance(value, dict):
        items = enumerate(value.items())
        return {"mapping": {key: _encode(item, f"{name}.{k}", arrays) for k, (key, item) in items}}
    if isinstance(value, tuple | list):
        return [_encode(item, f"{name}.{k}", arrays) for k, item in enumerate(value)]
    return value.item() if isinstance(value, np.generic) else value


def _decode(value: Any, arrays: dict[str, Array], depth: int = 0) -> Any:
    require(depth <= MOST_NESTING, f"its header is nested more than {MOST_NESTING} deep")
    match value:
        case {"kind": kind, **fields}:
            return _record(kind, {k: _decode(v, arrays, depth + 1) for k, v in fields.items()})
        case {"array": name}:
            array = arrays.pop(name)  # Each once, or a small file could fill the memory.
            require(array.dtype.kind in "biuf", f"'{name}' does not hold numbers")
            return np.asarray(array, order="C")
        case {"mapping": mapping}:
            return {key: _decode(item, arrays, depth + 1) for key, item in mapping.items()}
        case list():
            return tuple(_decode(item, arrays, depth + 1) for item in value)
    require(not isinstance(value, dict), "a record has no kind")
    return value


def _record(kind: Any, fields: dict[Any, Any]) -> Any:
    if kind not in KINDS:
        raise _too_new(f"a '{kind}'")
    record = getattr(import_module(f"mvatool.{KINDS[kind]}"), kind)
    for name, value in fields.items():
        if name not in _field_types(record):
            raise _too_new(f"a {kind} with '{name}'")
        require(_is_a(value, _field_types(record)[name]), f"{kind}.{name} has a wrong type")
    return record(**fields)


_field_types = cache(typing.get_type_hints)
_JSON = str | int | float | tuple[Any, ...] | dict[str, Any] | None


def _is_a(value: Any, annotation: Any) -> bool:
    """`isinstance` for the annotations that records use."""
    annotation = _JSON if annotation is Any else annotation
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin in (typing.Union, types.UnionType):
        return any(_is_a(value, each) for each in arguments)
    if origin is typing.Literal:
        return isinstance(value, str | int) and value in arguments
    if origin in (tuple, dict) and isinstance(value, origin):
        items, kind = (value.values(), arguments[1]) if origin is dict else (value, arguments[0])
        return all(_is_a(item, kind) for item in items)
    if annotation is float:
        return isinstance(value, float) or (isinstance(value, int) and abs(value) < 2**63)
    plain = np.ndarray if annotation == Array else origin or annotation
    return isinstance(value, plain)
