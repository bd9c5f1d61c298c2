"""ROOT's expression language, parsed and evaluated over whole arrays.

Text becomes a tree (grammar, parser), whose names are resolved into branches (resolving), and
which is then computed (evaluation, with operations and arrays) for the rows of a `Scope`.
"""

from mvatool.formula.definitions import Collection, Definitions, Variable
from mvatool.formula.grammar import check_syntax
from mvatool.formula.guarding import guarded, presence
from mvatool.formula.names import (
    branches_needed,
    check_definitions,
    is_defined,
    names_in,
    replacements_used,
)
from mvatool.formula.scope import Scope
from mvatool.formula.translation import expand, needs_expanding, substituted

__all__ = [
    "Collection",
    "Definitions",
    "Scope",
    "Variable",
    "branches_needed",
    "check_definitions",
    "check_syntax",
    "expand",
    "guarded",
    "is_defined",
    "names_in",
    "needs_expanding",
    "presence",
    "replacements_used",
    "substituted",
]
