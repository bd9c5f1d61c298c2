"""Recognise another tool's model by its content, and read it."""

from pathlib import Path

import numpy as np

from mvatool.errors import UserError, located
from mvatool.interop.lightgbm import read_lightgbm
from mvatool.interop.source import read_text
from mvatool.interop.tmva.reader import read_tmva
from mvatool.interop.xgboost import read_xgboost
from mvatool.model.model import Model

# What a file that lacks a part, or has one of the wrong type or size, makes the readers raise.
MALFORMED = (LookupError, ValueError, TypeError, AttributeError, ArithmeticError, RecursionError)


def read_model(path: Path, signal_efficiency: float | None = None) -> Model:
    with located(str(path)), np.errstate(all="ignore"):
        text, name = read_text(path), path.name.split(".")[0]
        try:
            if text.startswith("<"):
                return read_tmva(text, path, signal_efficiency)
            if text.startswith("tree"):
                return read_lightgbm(text, name)
            if text.startswith("{") and not text.startswith("{L"):
                return read_xgboost(text, name)
        except MALFORMED as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error)[:200]
            raise UserError(f"the model is damaged ({cause})") from error
        raise UserError(
            "not a model that mvatool reads. It takes its own .weights.npz, TMVA's .weights.xml, "
            'XGBoost\'s save_model("model.json") and LightGBM\'s save_model("model.txt"), but no '
            "pickles and no binary formats."
        )
