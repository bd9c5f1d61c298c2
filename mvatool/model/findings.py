"""What a training run has to tell besides its predictor. The weight file keeps it for reports."""

from dataclasses import dataclass, field
from typing import Any

from mvatool.events import Array
from mvatool.model.predictor import require


@dataclass(frozen=True, eq=False)
class LearningCurve:
    step_name: str  # "trees", "epochs"
    steps: Array
    training: Array  # mean loss at each step
    validation: Array
    chosen: int  # the step at which the predictor was taken


@dataclass(frozen=True, eq=False)
class WorkingPoints:
    """Nested selections, loosest first, and the cloud of all that were tried."""

    cuts: tuple[str, ...]  # as ROOT accepts them
    log_odds: Array  # an event passes cuts[k] if and only if its raw output is at least this
    tried: Array  # (2, tried) signal and background efficiency on the training events


@dataclass(frozen=True, eq=False)
class ScanResult:
    points: tuple[dict[str, Any], ...]  # the scanned options at each point
    training: Array  # the error at each point
    validation: Array
    chosen: int
    measure: str = "loss"  # what that error is: "log loss", "RMSE"


@dataclass(frozen=True, eq=False)
class Findings:
    numbers: dict[str, Any] = field(default_factory=dict)  # JSON for the summary, such as `trees`
    notes: tuple[str, ...] = ()  # sentences for the log and the report
    warnings: tuple[str, ...] = ()
    listing: str = ""  # a readable form of the model: a tree, its rules
    importance: Array | None = None  # the method's own ranking, by variable; higher is more useful
    curve: LearningCurve | None = None
    working_points: WorkingPoints | None = None
    scan: ScanResult | None = None

    def __post_init__(self) -> None:
        require(self.importance is None or self.importance.ndim == 1, "the importance is no list")
        require(
            not self.scan or 0 <= self.scan.chosen < len(self.scan.points), "no point is chosen"
        )
