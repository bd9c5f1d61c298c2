"""The method types. Each module has a `METHOD`, and is imported only when a job uses it."""

from importlib import import_module

from mvatool.errors import UserError, suggest
from mvatool.methods.base import AnyMethod

MODULES = {
    "cuts": "methods.boxes.cuts",
    "fisher": "methods.fisher",
    "qda": "methods.qda",
    "logistic": "methods.networks.logistic",
    "likelihood": "methods.densities.likelihood",
    "mixture": "methods.densities.mixture",
    "kde": "methods.densities.kde",
    "pders": "methods.densities.pders",
    "knn": "methods.densities.knn",
    "svm": "methods.densities.svm",
    "mlp": "methods.networks.mlp",
    "bnn": "methods.networks.bnn",
    "tree": "methods.trees.tree",
    "bdt": "methods.trees.bdt",
    "forest": "methods.trees.forest",
    "rulefit": "methods.trees.rulefit",
    "polynomial": "methods.polynomial",
    "category": "compose.category",
    "auto": "compose.auto",
}
ALIASES = {"hmatrix": "qda"}


def method_of(kind: str) -> AnyMethod:
    module = MODULES.get(ALIASES.get(kind, kind))
    if module is None:
        raise UserError(f"unknown method type '{kind}'. {suggest(kind, [*MODULES, *ALIASES])}")
    method: AnyMethod = import_module(f"mvatool.{module}").METHOD
    return method
