"""ROOT's expression language, parsed and evaluated over whole arrays."""

from mvatool.formula.definitions import Collection, Definitions, Variable
from mvatool.formula.grammar import check_syntax, names_in
from mvatool.formula.scope import Scope, branches_needed

__all__ = [
    "Collection",
    "Definitions",
    "Scope",
    "Variable",
    "branches_needed",
    "check_syntax",
    "names_in",
]
