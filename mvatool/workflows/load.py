"""Open models."""

import json
from pathlib import Path

from mvatool.model import weightfile
from mvatool.model.model import Model


def load(path: str | Path) -> Model:
    """The model in a weight file; its `predict` maps branches to scores."""
    return weightfile.load(Path(path))


def load_models(path: Path) -> list[Model]:
    """The model in a file, or those that the summary in a `train` output folder lists."""
    if not path.is_dir():
        return [load(path)]
    summary = json.loads((path / "summary.json").read_text())
    return [load(path / method["weight_file"]) for method in summary["methods"].values()]
