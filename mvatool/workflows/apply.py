"""`mvatool apply`: check what is asked, score the files, and say how it went."""

import hashlib
import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mvatool.errors import UserError
from mvatool.files import refuse_overwriting
from mvatool.model.model import Model
from mvatool.model.scale import Scale
from mvatool.model.scorer import Scorer, refuse_repeated
from mvatool.ntuple import BadFileError, Source, expand_paths, friend_source, list_files
from mvatool.version import __version__
from mvatool.workflows.applying.models import models_of
from mvatool.workflows.applying.request import Request
from mvatool.workflows.applying.running import Failure, write_targets
from mvatool.workflows.applying.scoring import Scoring, Tally
from mvatool.workflows.applying.targets import (
    Target,
    is_per_input,
    outstanding,
    targets_of,
)
from mvatool.workflows.cluster import check_cluster
from mvatool.workflows.depfile import format_rules, write_depfile
from mvatool.workflows.load import model_files

if TYPE_CHECKING:
    from mvatool.workflows.applying.analysis import Analysis

log = logging.getLogger(__name__)

# The options that decide what an output holds, besides the models and the job.
RECORDED = (
    "tree", "columns", "mapping", "prior", "score", "signal_efficiency", "folds", "at", "sample",
    "keep", "as_trained", "friends",
)  # fmt: skip


def apply(
    model: str | Path, inputs: Sequence[str | Path], output: str | Path, **options: Any
) -> list[Path]:
    """Score the inputs, and return the outputs that were written. `Request` lists the options."""
    request = Request(Path(model), [str(each) for each in inputs], Path(output), **options)
    check_cluster(request.cluster, request.workers)
    paths = expand_paths(request.inputs, Path())
    analysis = _analysis(request, paths)
    scoring = _scoring(request, analysis)
    sources = [_source(path, request, analysis) for path in paths]
    targets = targets_of(request, sources)

    weight_files = [file for path in (request.model, *request.others) for file in model_files(path)]
    lists = list_files(request.inputs, Path())
    common: list[str | Path] = [*weight_files, *lists, *([request.job] if request.job else [])]
    read = [*common, *(each.path for s in sources for each in (s, *s.friends))]
    refuse_overwriting([target.path for target in targets], read, request.depfile)
    needs = (([target.path], [*target.files, *common]) for target in targets)
    rules = format_rules(needs) if request.depfile else ""

    settings = _settings(request, scoring, weight_files)
    todo = outstanding(targets, settings, request)
    if len(todo) < len(targets):
        log.info("%s already complete", _counted(len(targets) - len(todo), "output"))
    if request.dry_run:
        _check_inputs(scoring, todo, request.skip_bad_files)
        return [target.path for target in todo]
    outcomes = write_targets(scoring, todo, settings, request) if todo else []
    all_bad = sum(isinstance(outcome, BadFileError) for outcome in outcomes) == len(sources)
    skip_bad = request.skip_bad_files and is_per_input(request.output) and not all_bad
    written = _conclude(todo, outcomes, skip_bad)
    if request.depfile:
        write_depfile(request.depfile, rules)
    return written


def _analysis(request: Request, paths: list[str]) -> Analysis | None:
    if request.job is None:
        if request.sample:
            raise UserError("--sample needs --job, the job file that describes it")
        return None
    from mvatool.workflows.applying.analysis import Analysis

    return Analysis.of(request, paths)


def _scoring(request: Request, analysis: Analysis | None) -> Scoring:
    scale = Scale(request.prior, request.score, request.signal_efficiency)
    scorer = Scorer(models_of(request), scale, request.folds, request.at)
    if analysis:
        models = tuple(map(analysis.adapted, scorer.models))
        analysis.check(models)
        scorer = replace(scorer, models=models, variations=analysis.variations)
    scorer.check()
    for model in scorer.models:
        _remark_on(model, scorer)
    scoring = Scoring(scorer, request.keep, analysis)
    refuse_repeated(scoring.columns)
    return scoring


def _remark_on(model: Model, scorer: Scorer) -> None:
    wanted = scorer.scale.signal_efficiency
    if wanted and (each := scorer.scale.efficiencies(model)):
        reached = sum(each) / len(each)
        level = logging.WARNING if abs(reached - wanted) > 0.01 else logging.INFO
        log.log(level, "%s: the nearest cut keeps %.1f%% of the signal", model.name, 100 * reached)
    for name in model.parameters:
        if name not in {*scorer.at, *model.definitions.define}:
            log.info("without --at, %s takes its parameter '%s' from the input", model.name, name)


def _source(path: str, request: Request, analysis: Analysis | None) -> Source:
    friends = [friend_source(path, *_file_and_tree(given), Path()) for given in request.friends]
    source = Source(path, request.tree, tuple(request.columns), tuple(friends))
    return analysis.source(source) if analysis else source


def _file_and_tree(friend: str) -> tuple[str, str | None]:
    file, separator, tree = friend.rpartition(".root:")
    return (f"{file}.root", tree) if separator else (friend, None)


def _settings(request: Request, scoring: Scoring, weight_files: list[Path]) -> dict[str, Any]:
    """What every output records. --resume makes one again if any of it has changed."""
    # A folder's summary is written anew by every `train`, with other timings.
    models = [file for file in weight_files if file.name != "summary.json"]
    return {
        "mvatool": __version__,
        "models": [
            {"file": file.name, "sha256": hashlib.sha256(file.read_bytes()).hexdigest()}
            for file in models
        ],
        "columns": scoring.columns,
        "options": {name: getattr(request, name) for name in RECORDED},
        "job": scoring.analysis.record() if scoring.analysis else None,
        "shard": None if is_per_input(request.output) else request.shard,
    }


def _check_inputs(scoring: Scoring, targets: list[Target], skip_bad: bool) -> None:
    failures: list[Failure] = []
    for target in targets:
        for piece in target.pieces:
            try:
                with scoring.open(piece.source, target.path):
                    pass
            except UserError as failure:
                if skip_bad and isinstance(failure, BadFileError):
                    log.warning("would skip %s", failure)
                else:
                    failures.append(failure)
    if failures:
        raise UserError("\n".join(map(str, failures)))


def _conclude(targets: list[Target], outcomes: list[Tally | Failure], skip_bad: bool) -> list[Path]:
    """Report on the run, and raise its failures."""
    total, written = Tally(), []
    failures: dict[Path, Failure] = {}
    for target, outcome in zip(targets, outcomes, strict=True):
        if isinstance(outcome, Tally):
            total.add(outcome)
            written.append(target.path)
        elif skip_bad and isinstance(outcome, BadFileError):
            total.skipped[target.files[0]] = str(outcome)
        else:
            failures[target.path] = outcome
    total.report()
    if written:
        where = written[0] if len(written) == 1 else _counted(len(written), "file")
        log.info("wrote the scores of %s entries to %s", f"{total.entries:,}", where)
    if not failures:
        return written
    lines = [_explained(path, failure) for path, failure in failures.items()]
    if len(targets) > 1:
        lines.insert(0, f"{len(failures):,} of {len(targets):,} outputs were not written:")
    users_fault = all(isinstance(failure, UserError) for failure in failures.values())
    raise (UserError if users_fault else OSError)("\n  ".join(lines))


def _explained(output: Path, failure: Failure) -> str:
    if isinstance(failure, UserError):
        return str(failure)
    reason = failure.strerror or str(failure)
    return reason if output.name in reason else f"cannot write '{output}': {reason}"


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
