"""`mvatool inspect`: what is in a file, as lines of text."""

import os
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path

from mvatool.ntuple import expand_paths
from mvatool.workflows.inspecting.layout import printable
from mvatool.workflows.inspecting.ntuples import describe_ntuple

MODEL_ENDINGS = (".npz", ".xml", ".xml.gz", ".json", ".ubj", ".onnx", ".pkl")


def describe(
    path: str, tree: str | None = None, patterns: Sequence[str] = (), entries: int = 0
) -> Iterator[str]:
    paths = [path] if os.path.isdir(path) else expand_paths([path], Path())
    blocks = chain.from_iterable(_blocks(each, tree, patterns, entries) for each in paths)
    for number, block in enumerate(blocks):
        yield from map(printable, ["", *block] if number else block)


def _blocks(
    path: str, tree: str | None, patterns: Sequence[str], entries: int
) -> Iterator[list[str]]:
    if _is_model(path):
        from mvatool.workflows.inspecting.models import describe_model
        from mvatool.workflows.load import load_models

        yield from (list(describe_model(model)) for model in load_models(Path(path)))
    else:
        yield from describe_ntuple(path, tree, patterns, entries)


def _is_model(path: str) -> bool:
    if os.path.isdir(path) or path.lower().endswith(MODEL_ENDINGS):
        return True
    if not os.access(path, os.R_OK) or not os.path.isfile(path):
        return False
    with open(path, "rb") as file:  # LightGBM's models are .txt files, as tables may be.
        return file.read(16).replace(b"\r", b"").startswith((b"tree\nversion", b"<?xml"))
