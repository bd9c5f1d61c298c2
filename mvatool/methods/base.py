"""What a method is: an options class, a statement of what it supports, and a fit."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
from pydantic import Field

from mvatool.events import Array, Events, Task
from mvatool.formula import Definitions, Variable
from mvatool.model.findings import Findings
from mvatool.model.predictor import Predictor
from mvatool.progress import Progress, ignore_progress
from mvatool.settings import Listed, Settings

Transform = Literal["normalise", "standardise", "decorrelate", "pca", "gauss", "uniform"]


class Options(Settings):
    """The options of a method. The subclass's docstring describes the method to users."""

    transform: Listed[Transform] = Field(
        (), description="Transforms of the variables, applied in this order before the method."
    )

    def inputs(self, variables: tuple[Variable, ...]) -> tuple[Variable, ...]:
        """What the method reads, given the job's variables."""
        return variables

    def spectators(self) -> tuple[str, ...]:
        """Expressions that the fit finds in `Events.spectators`, but that scoring does not need."""
        return ()

    def check_task(self, task: Task) -> None:
        """Raise a UserError, before any data is read, if these options cannot do this task."""


@dataclass(frozen=True)
class Context:
    task: Task
    variables: tuple[Variable, ...]  # one for each row of `x`
    classes: int = 2  # 1 in regression and density
    seed: int = 0
    threads: int = 1
    progress: Progress = ignore_progress
    definitions: Definitions = field(default_factory=Definitions)
    job_variables: tuple[Variable, ...] = ()  # what `Options.inputs` was given

    def rng(self) -> np.random.Generator:
        return np.random.default_rng(self.seed)

    def reseeded(self, number: int) -> Context:
        """The context of the `number`th of several fits, with random numbers of its own."""
        seed = np.random.SeedSequence([self.seed, number]).generate_state(1)[0]
        return replace(self, seed=int(seed))


@dataclass(frozen=True, eq=False)
class Fit:
    """What a fit returns.

    The predictor gives, for each task: the log-odds of signal for equal priors (one row); a logit
    per class; each target in its own units; the log of the density. Any `extras` follow, each with
    as many rows.
    """

    predictor: Predictor
    findings: Findings = field(default_factory=Findings)
    # For a classifier whose output only ranks events: the kind of map that makes it log-odds.
    calibration: Literal["none", "affine", "smooth"] = "none"
    extras: tuple[str, ...] = ()
    # From a method that went on to learn from the validation events: its outputs for them before.
    held_out: Array | None = None
    signal_quantiles: Array | None = None  # added after the fit, from the held-out outputs


@dataclass(frozen=True)
class Method[OwnOptions: Options]:
    """`fit(train, validation, options, context)` gets events that are ready to learn from.

    Their weights are positive, equal in total for each class, and sum to the effective number of
    events. BLAS runs on one thread; the fit must give the same bits for any `context.threads`.
    """

    options: type[OwnOptions]
    fit: Callable[[Events, Events, OwnOptions, Context], Fit]
    tasks: tuple[Task, ...] = ("classification",)
    # "keep" passes NaN on; "flag" puts the median in its place, and appends 0/1 variables that say
    # where it did.
    missing: Literal["keep", "flag"] = "flag"
    # A method too simple to overtrain gets all the events as `train`, and again as `validation`.
    holds_out: bool = True
    # Whether it keeps several threads busy even on a small sample, and so should have them all.
    fills_threads: bool = False


AnyMethod = Method[Any]
