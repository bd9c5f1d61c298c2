"""Train and apply multivariate discriminants on particle-physics ntuples.

summary = mvatool.train("job.yaml")
scores = mvatool.load("results/job/weights/bdt.weights.npz").predict(events)
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from mvatool.errors import UserError
from mvatool.version import __version__

if TYPE_CHECKING:
    from mvatool.workflows.load import load
    from mvatool.workflows.train import train

__all__ = ["UserError", "__version__", "load", "train"]


def __getattr__(name: str) -> Any:
    # On first use, so that `--help` is instant and scoring never imports the training code.
    if name in ("load", "train"):
        return getattr(import_module(f"mvatool.workflows.{name}"), name)
    raise AttributeError(f"module 'mvatool' has no attribute '{name}'")
