"""The weight file: a NumPy .npz archive of arrays, one of which is a JSON header.

In the header a record is {"kind": ..., its fields}, an array is {"array": its name in the archive}
and a mapping is {"mapping": {...}}. Nothing in the file is ever executed.
"""

import dataclasses
import json
import types
import typing
import zipfile
from collections.abc import Mapping
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from mvatool.errors import UserError, located
from mvatool.events import Array
from mvatool.files import atomic
from mvatool.model.model import Model
from mvatool.model.predictor import require

FORMAT_VERSION = 1
SUFFIX = ".weights.npz"
# Unpacked, a file may be this many times its own size, plus the allowance. Real ones are under 20.
MOST_INFLATION, INFLATION_ALLOWANCE = 100, 100 * 2**20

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
    "model.foreign": "Elementwise WeightedMedian Override TmvaLikelihood Interpolation",
}
KINDS = {kind: module for module, kinds in _MODULES.items() for kind in kinds.split()}


def save(model: Model, path: Path) -> None:
    model.check()
    arrays: dict[str, Array] = {}
    header = {"format": FORMAT_VERSION, "model": _encode(model, "model", arrays)}
    with atomic(path) as temporary, zipfile.ZipFile(temporary, "w") as archive:
        for name, array in {"header": np.array(json.dumps(header).encode()), **arrays}.items():
            # A ZipInfo of our own carries no date, so the same model gives the same bytes.
            entry = zipfile.ZipInfo(f"{name}.npy")
            entry.compress_type = zipfile.ZIP_DEFLATED
            with archive.open(entry, "w", force_zip64=True) as stream:
                np.save(stream, array, allow_pickle=False)


def load(path: Path) -> Model:
    with located(str(path)):
        try:
            with path.open("rb") as file, np.load(file, allow_pickle=False) as archive:
                unpacked = sum(entry.file_size for entry in archive.zip.infolist())
                if unpacked > MOST_INFLATION * path.stat().st_size + INFLATION_ALLOWANCE:
                    raise UserError(f"it would unpack to {unpacked:,} bytes, as no real model does")
                header = json.loads(archive["header"].item())
                if header["format"] > FORMAT_VERSION:
                    raise UserError(
                        f"this weight file has format {header['format']}, from a newer mvatool; "
                        f"this one reads up to format {FORMAT_VERSION}. Upgrade mvatool."
                    )
                model: Model = _decode(header["model"], archive, set(archive))
            model.check()
        except UserError:
            raise
        except Exception as error:  # A damaged archive can fail in any of many ways.
            raise UserError(f"not a weight file, or a damaged one ({error})") from error
    return model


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


def _decode(value: Any, arrays: Mapping[str, Array], unread: set[str]) -> Any:
    match value:
        case {"kind": kind, **fields}:
            if kind not in KINDS:
                raise UserError(f"it holds a '{kind}', which only a newer mvatool can read")
            record = getattr(import_module(f"mvatool.{KINDS[kind]}"), kind)
            decoded = {str(name): _decode(field, arrays, unread) for name, field in fields.items()}
            for name, field in decoded.items():
                require(_is_a(field, _field_types(record)[name]), f"{kind}.{name} has a wrong type")
            return record(**decoded)
        case {"array": name}:
            unread.remove(name)  # Each once, or a small file could fill the memory.
            return np.asarray(arrays[name], order="C")
        case {"mapping": mapping}:
            return {key: _decode(item, arrays, unread) for key, item in mapping.items()}
        case list():
            return tuple(_decode(item, arrays, unread) for item in value)
    return value


_field_types = cache(typing.get_type_hints)


def _is_a(value: Any, annotation: Any) -> bool:
    """`isinstance` for the annotations that records use."""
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
    return annotation is Any or isinstance(value, plain)
