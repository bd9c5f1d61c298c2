"""The method types. Each module has a `METHOD`, and is imported only when a job uses it."""

from importlib import import_module

from mvatool.errors import UserError, suggest
from mvatool.methods.base import AnyMethod

MODULES = {
    "cuts": "methods.cuts",
    "fisher": "methods.fisher",
    "qda": "methods.qda",
    "logistic": "methods.logistic",
    "likelihood": "methods.likelihood",
    "mixture": "methods.mixture",
    "kde": "methods.kde",
    "pders": "methods.pders",
    "knn": "methods.knn",
    "svm": "methods.svm",
    "mlp": "methods.mlp",
    "bnn": "methods.bnn",
    "tree": "methods.tree",
    "bdt": "methods.bdt",
    "forest": "methods.forest",
    "rulefit": "methods.rulefit",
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
