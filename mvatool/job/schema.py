"""The keys of a job file, and the conditions between them."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Self

from pydantic import Field, PrivateAttr, ValidationInfo, model_validator

from mvatool.compose.recipe import IMPORT, ImportOptions, Recipe
from mvatool.compose.signs import NegativeWeights
from mvatool.errors import UserError, suggest
from mvatool.evaluation.settings import Binning, Significance
from mvatool.events import Task
from mvatool.formula import Collection, Definitions, check_definitions
from mvatool.job.methods import Methods
from mvatool.job.report import Report
from mvatool.job.samples import Sample
from mvatool.settings import BadKeyError, Expression, Listed, Settings, job_folder
from mvatool.variables import VariableField


class Split(Settings):
    """Which events are kept for the test."""

    test: Annotated[float | Expression, Field(union_mode="left_to_right")] = Field(
        0.3, description="A fraction, drawn at random, or an expression that test events pass."
    )
    folds: int | None = Field(
        None, ge=2, le=100, description="Train this many models, each without one fold."
    )
    by: Listed[Expression] = Field(
        (),
        description="What identifies an event, whose rows stay together. The fold is its value "
        "modulo `folds`; a list is hashed. Default: the files' event-number branch, if any.",
    )

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if isinstance(self.test, float) and not 0 < self.test < 1:
            raise BadKeyError("the fraction must lie between 0 and 1", "test")
        if self.folds and "test" in self.model_fields_set:
            raise BadKeyError("with folds every event is tested, so leave `test` out", "test")
        if self.folds and not self.by:
            raise BadKeyError("folds need `by`, such as the event number's branch", "folds")
        return self


class Objects(Settings):
    """A selected and sorted collection: `Good_pt`, `Good_eta`, ... and `nGood`."""

    source: str = Field(alias="from", description="The prefix of the branches, such as `Jet`.")
    cut: Expression | None = Field(None, description="What an object must pass.")
    sort: Expression | None = Field(None, description="Increasing; `-Jet_pt` is hardest first.")


class Variation(Settings):
    """A systematic variation of the simulated samples."""

    replace: dict[str, Expression] = Field({}, description="Branch: what to use in its place.")
    weight: Expression | None = Field(None, description="In place of each sample's weight.")
    samples: Listed[str] = Field((), description="The samples that vary. Default: all simulated.")


class Job(Settings):
    """The top level of a job file."""

    task: Task = Field("classification", description="What is to be learned.")
    output: str | None = Field(
        None, description="Default: results/<the job file's stem>, under the current folder."
    )
    seed: int = Field(1, ge=0, lt=2**63, description="For the split and the methods.")
    samples: dict[str, Sample] = Field(min_length=1, description="The samples, by name.")
    cut: Expression | None = Field(None, description="What every event must pass.")
    weight: Expression | None = Field(None, description="For simulated samples that name none.")
    missing: float | None = Field(None, description="A value that means 'not measured'.")
    variables: Listed[VariableField] = Field(min_length=1, description="The methods' inputs.")
    spectators: Listed[VariableField] = Field((), description="Kept and watched, but not used.")
    target: Listed[VariableField] = Field((), description="What a regression estimates.")
    split: Split = Field(Split(), description="Training and test events.")
    negative_weights: NegativeWeights = Field(
        "subtract", description="In training. `abs` and `drop` are biased, and reproduce old work."
    )
    lumi: float | None = Field(None, gt=0, description="In 1/pb, for samples with `xsec`.")
    define: dict[str, Expression] = Field({}, description="Named expressions.")
    objects: dict[str, Objects] = Field({}, description="Selected and sorted collections.")
    per: str | None = Field(None, description="A collection: one example and score per object.")
    parameters: Listed[str] = Field((), description="Signal parameters that the methods also take.")
    variations: dict[str, Variation] = Field({}, description="Systematic variations, by name.")
    significance: Significance = Field(Significance(), description="How to choose the cut.")
    binning: Binning = Field(Binning(), description="For `mvatool templates`.")
    report: Report = Field(Report(), description="The plots and the page.")
    # Last, since TMVA's option strings are read in the light of the other keys.
    methods: Methods = Field(
        min_length=1, description="Name: options; `type` defaults to the name."
    )

    _folder: Path = PrivateAttr()
    _stem: str = PrivateAttr()

    @property
    def folder(self) -> Path:
        """Where its relative paths start."""
        return self._folder

    @property
    def name(self) -> str:
        return self._stem

    @property
    def output_folder(self) -> Path:
        if self.output is None:
            return Path("results", self.name)
        return self.folder / os.path.expanduser(os.path.expandvars(self.output))

    @property
    def trained(self) -> dict[str, Recipe]:
        return {name: recipe for name, recipe in self.methods.items() if recipe.type != IMPORT}

    @property
    def imports(self) -> dict[str, ImportOptions]:
        options = {name: recipe.options for name, recipe in self.methods.items()}
        return {name: each for name, each in options.items() if isinstance(each, ImportOptions)}

    @property
    def classes(self) -> tuple[str, ...]:
        if self.task == "classification":
            return ("signal", "background")
        if self.task != "multiclass":
            return ("",)
        simulated = (name for name, sample in self.samples.items() if sample.role != "data")
        return tuple(dict.fromkeys(self.class_of(name) for name in simulated))

    @property
    def definitions(self) -> Definitions:
        objects = {name: Collection(o.source, o.cut, o.sort) for name, o in self.objects.items()}
        return Definitions(self.missing, self.define, objects, self.per)

    def only(self, methods: Sequence[str]) -> Self:
        """The job with just these of its methods, or with all if none is named."""
        for name in set(methods) - set(self.methods):
            raise UserError(f"the job has no method '{name}'. {suggest(name, self.methods)}")
        kept = {name: each for name, each in self.methods.items() if name in methods or not methods}
        return self.model_copy(update={"methods": kept})

    def class_of(self, sample: str) -> str:
        has_classes = self.task in ("classification", "multiclass")
        return (self.samples[sample].class_ or sample) if has_classes else ""

    @model_validator(mode="after")
    def _consistent(self, info: ValidationInfo) -> Self:
        self._folder, self._stem = job_folder(info), (info.context or {}).get("stem", "job")
        if (self.task == "regression") != bool(self.target):
            raise BadKeyError("`task: regression` and `target` only work together", "target")
        if self.parameters and self.task != "classification":
            raise BadKeyError("only a classifier can be parameterised", "parameters")
        try:
            check_definitions(self.definitions)
        except UserError as error:
            raise BadKeyError(str(error), "define" if self.define else "objects") from None
        self._check_samples()
        self._check_variations()
        for name, recipe in self.methods.items():
            try:
                recipe.check_task(self.task)
            except UserError as error:
                raise BadKeyError(str(error), "methods", name) from None
        return self

    def _check_variations(self) -> None:
        simulated = [name for name, sample in self.samples.items() if sample.role != "data"]
        for name, variation in self.variations.items():
            if not re.fullmatch(r"\w+", name, re.ASCII):
                message = "it names branches and histograms, so use only letters, digits and _"
                raise BadKeyError(message, "variations", name)
            if not (variation.replace or variation.weight):
                raise BadKeyError("it needs `replace` or `weight`", "variations", name)
            for sample in set(variation.samples) - set(simulated):
                message = f"no simulated sample '{sample}'. {suggest(sample, simulated)}"
                raise BadKeyError(message, "variations", name, "samples")

    def _check_samples(self) -> None:
        for name, sample in self.samples.items():
            if sample.role != "data" and (own := self.class_of(name)) not in self.classes:
                message = f"its class is '{own}', but must be signal or background. "
                raise BadKeyError(message + suggest(own, self.classes), "samples", name, "class")
            if sample.xsec and not self.lumi:
                raise BadKeyError("a cross section needs the job's `lumi`", "samples", name, "xsec")
        trained = {self.class_of(name) for name, s in self.samples.items() if s.role == "train"}
        for name in set(self.classes) - trained:
            raise BadKeyError(f"there is no {name or 'simulated'} sample to train on", "samples")
        if self.task == "multiclass" and len(self.classes) < 2:
            raise BadKeyError("multiclass needs at least two classes", "samples")
