"""`mvatool export`: write a model for C++, ONNX Runtime or TMVA's Reader."""

from collections.abc import Mapping
from contextlib import ExitStack
from importlib.util import find_spec
from pathlib import Path
from typing import Literal

from mvatool.errors import UserError, located, suggest
from mvatool.files import atomic, refuse_overwriting
from mvatool.model.model import Model
from mvatool.workflows.load import load_models, model_files

Format = Literal["tmva", "onnx", "cpp"]


def export(
    model: str | Path,
    to: Format,
    output: str | Path,
    *,
    method: str | None = None,
    signal_efficiency: float | None = None,
    as_trained: bool = False,
    force: bool = False,
) -> list[Path]:
    """Returns the files written. `output` is the last to appear."""
    model, output = Path(model), Path(output)
    if to == "tmva" and output.suffix != ".xml":
        raise UserError(f"'{output}' must end in .xml, or TMVA's Reader never returns from it")
    chosen = _one_of(load_models(model, signal_efficiency, as_trained), method)
    if signal_efficiency is not None and "signal_efficiency" not in chosen.provenance:
        raise UserError(
            f"--signal-efficiency is for TMVA's Cuts; '{chosen.name}' is exported as a score"
        )
    with located(f"cannot export '{chosen.name}' to {to}"):
        files = _translated(chosen, to, output)
    refuse_overwriting(list(files), model_files(model))
    for path in files:
        if path.exists() and not force:
            raise UserError(f"'{path}' exists; --force replaces it")
    try:
        with ExitStack() as renames:
            for path, content in reversed(list(files.items())):
                encoded = content.encode() if isinstance(content, str) else content
                renames.enter_context(atomic(path)).write_bytes(encoded)
    except OSError as error:
        raise UserError(f"cannot write '{output}': {error.strerror}") from None
    return list(files)


def _one_of(models: list[Model], name: str | None) -> Model:
    by_name = {model.name: model for model in models}
    if name is None and len(models) > 1:
        raise UserError(f"choose one of these with --method: {', '.join(by_name)}")
    if name is not None and name not in by_name:
        raise UserError(f"there is no method '{name}'. {suggest(name, by_name)}")
    return models[0] if name is None else by_name[name]


def _translated(model: Model, to: Format, output: Path) -> Mapping[Path, str | bytes]:
    match to:
        case "tmva":
            from mvatool.interop.export.tmva import to_tmva

            return to_tmva(model, output)
        case "cpp":
            from mvatool.interop.export.cpp import to_cpp

            return {output: to_cpp(model)}
        case "onnx":
            if find_spec("onnx") is None:
                raise UserError("this needs the onnx library: pip install 'mvatool[onnx]'")
            from mvatool.interop.export.onnx import to_onnx

            return {output: to_onnx(model)}
    raise UserError("the formats are tmva, onnx and cpp")
