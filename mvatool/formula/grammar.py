"""From text to a tree, within limits, and what can be refused before a file is open."""

import re
from functools import lru_cache
from itertools import accumulate

from mvatool.errors import UserError
from mvatool.formula.misreadings import refuse_misreadings
from mvatool.formula.nodes import Node, node

MAX_LENGTH = 20_000
MAX_NESTING = 100

_PLAIN_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*(\.[A-Za-z0-9_]+)*\$?")
_ONLY_IN_EXPRESSIONS = re.compile(r"&&|\|\||::|[<>=?$`]|\s[-+*/^%]\s*([*/^%]|$)")


@lru_cache(maxsize=4096)
def parse(expression: str) -> Node:
    _check_limits(expression)
    if _PLAIN_NAME.fullmatch(expression):
        return node("name", value=expression)
    from mvatool.formula.parser import parse_text  # lark is slow to import

    return parse_text(expression)


def check_syntax(expression: str) -> None:
    """Refuse what is wrong in an expression whatever file it is used on.

    Text that could be a column's title, such as `lep pt (GeV)`, is judged once a file is open.
    """
    _check_limits(expression)
    try:
        tree = parse(expression)
    except UserError:
        if not could_be_title(expression):
            raise
    else:
        refuse_misreadings(tree)


def could_be_title(text: str) -> bool:
    balanced = text.count("(") == text.count(")") and text.count("[") == text.count("]")
    return balanced and len(text) <= 200 and not _ONLY_IN_EXPRESSIONS.search(text)


def _check_limits(expression: str) -> None:
    if not expression.strip():
        raise UserError("the expression is empty")
    if len(expression) > MAX_LENGTH:
        raise UserError(
            f"the expression has {len(expression):,} characters, and the limit is {MAX_LENGTH:,}"
        )
    steps = (1 if bracket in "([" else -1 for bracket in re.findall(r"[][()]", expression))
    if max(accumulate(steps), default=0) > MAX_NESTING:
        raise UserError(f"the expression's brackets are nested more than {MAX_NESTING} deep")
