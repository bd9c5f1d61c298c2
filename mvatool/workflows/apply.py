"""`mvatool apply`: score files, a chunk at a time."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mvatool.errors import UserError
from mvatool.formula import Scope, names_in
from mvatool.ntuple import Source, expand_paths, open_ntuple, open_writer
from mvatool.threads import available_threads
from mvatool.workflows.load import load_models


def apply(
    model: Path,
    inputs: Sequence[str],
    output: Path,
    *,
    tree: str | None = None,
    force: bool = False,
    threads: int | None = None,
) -> None:
    models, threads = load_models(model), available_threads(threads)
    if output.exists() and not force:
        raise UserError(f"'{output}' exists; --force replaces it")
    expected = names_in(expression for each in models for expression in each.expressions)
    with open_writer(output, {}) as writer:
        for path in expand_paths(inputs, Path()):
            with open_ntuple(Source(path, tree), expected) as ntuple:
                branches = {
                    name: None for each in models for name in each.branches(ntuple.branches)
                }
                for chunk in ntuple.chunks(list(branches), threads):
                    columns: dict[str, Any] = {}
                    for each in models:
                        scope = Scope(chunk.columns, chunk.entries, each.definitions)
                        columns |= each.named(each.raw(scope, threads), scope.counts)
                    writer.write(columns)
