"""Open models: our own weight files, the folders that `train` writes, and other tools' files."""

import hashlib
import json
from pathlib import Path

from mvatool.errors import UserError, located
from mvatool.model import weightfile
from mvatool.model.model import Model

ZIP_SIGNATURE = b"PK"


def load(
    path: str | Path, signal_efficiency: float | None = None, as_trained: bool = False
) -> Model:
    """The model in a file; its `predict` maps branches to scores.

    The file is a weight file of ours or of TMVA's, XGBoost's JSON or LightGBM's text. Only TMVA's
    Cuts uses `signal_efficiency`, to choose its working point. In a few cases today's TMVA::Reader
    does not apply the model that was trained; we warn and do as it does, unless `as_trained`.
    """
    path = Path(path)
    if path.is_dir():
        files = ", ".join(str(file) for file in _listed_files(path))
        raise UserError(f"'{path}' is a folder. Name one of its weight files: {files}")
    if _is_ours(path):
        return weightfile.load(path)
    from mvatool.interop.reading import read_model
    from mvatool.interop.source import Wishes

    return read_model(path, Wishes(signal_efficiency, as_trained))


def load_models(
    path: Path, signal_efficiency: float | None = None, as_trained: bool = False
) -> list[Model]:
    """The model in a file, or those that the summary in a `train` output folder lists."""
    if not path.is_dir():
        return [load(path, signal_efficiency, as_trained)]
    models = []
    for file, digest in _listed_files(path).items():
        with located(str(path / "summary.json")):
            if not file.is_file():
                raise UserError(f"it lists '{file}', which is not there")
            if hashlib.sha256(file.read_bytes()).hexdigest() != digest:
                raise UserError(
                    f"'{file}' has changed since this summary was written. Run `mvatool train` "
                    "again, or name the weight file itself."
                )
        models.append(load(file))
    return models


def model_files(path: Path) -> list[Path]:
    """Every file that `load_models` reads."""
    if path.is_dir():
        return [path / "summary.json", *_listed_files(path)]
    if _is_ours(path):
        return [path]
    from mvatool.interop.reading import files_read

    return files_read(path)


def _is_ours(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return file.read(len(ZIP_SIGNATURE)) == ZIP_SIGNATURE or path.suffix == ".npz"
    except OSError as error:
        raise UserError(f"cannot read the model '{path}': {error.strerror}") from None


def _listed_files(folder: Path) -> dict[Path, str]:
    """The weight files of a finished run, with their hashes."""
    summary = folder / "summary.json"
    if not summary.is_file():
        raise UserError(
            f"the folder '{folder}' has no summary.json, so no run of `mvatool train` has finished "
            "there. Name its output folder, or a weight file."
        )
    try:
        methods = json.loads(summary.read_bytes())["methods"].values()
        files = {folder / method["weight_file"]: method["sha256"] for method in methods}
    except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise UserError(f"'{summary}' is not a summary of `mvatool train` ({error!r})") from error
    if not files:
        raise UserError(f"'{summary}' lists no methods")
    return files
