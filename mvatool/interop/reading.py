"""Recognise another tool's model by its content, and read it."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from mvatool.errors import UserError, located
from mvatool.interop.lightgbm import read_lightgbm
from mvatool.interop.source import Wishes, read_text
from mvatool.interop.tmva.reader import companions, read_tmva
from mvatool.interop.xgboost import read_xgboost
from mvatool.model.model import Model

# What a file that lacks a part, or has one of the wrong type or size, makes the readers raise.
MALFORMED = (LookupError, ValueError, TypeError, AttributeError, ArithmeticError, RecursionError)


@contextmanager
def _reading(path: Path) -> Iterator[str]:
    # Looking for cycles among a large file's nodes would take a quarter of the time.
    was_collecting = gc.isenabled()
    gc.disable()
    with located(str(path)), np.errstate(all="ignore"):
        try:
            yield read_text(path)
        except MALFORMED as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error)[:200]
            raise UserError(f"the model is damaged ({cause})") from error
        except MemoryError:
            raise UserError("the model does not fit in memory") from None
        finally:
            if was_collecting:
                gc.enable()


def read_model(path: Path, wishes: Wishes) -> Model:
    with _reading(path) as text:
        name = path.name.split(".")[0]
        if text.startswith("<"):
            return read_tmva(text, path, wishes)
        if text.startswith("tree"):
            return read_lightgbm(text, name)
        if text.startswith("{") and not text.startswith("{L"):  # That would be binary UBJSON.
            return read_xgboost(text, name)
        raise UserError(
            "not a model that mvatool reads. It takes its own .weights.npz, TMVA's .weights.xml, "
            'XGBoost\'s save_model("model.json") and LightGBM\'s save_model("model.txt"), but no '
            "pickles and no binary formats."
        )


def files_read(path: Path) -> list[Path]:
    with _reading(path) as text:
        return [path, *companions(text, path)]
