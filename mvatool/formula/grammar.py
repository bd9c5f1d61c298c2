"""The grammar of expressions."""

from collections.abc import Iterable
from functools import cache

import lark

from mvatool.errors import UserError

Node = lark.Tree[lark.Token]

GRAMMAR = r"""
?start: either
?either: both | either "||" both -> either
?both: comparison | both "&&" comparison -> both
?comparison: sum | sum COMPARE sum -> binary
?sum: product | sum (PLUS | MINUS) product -> binary
?product: unary | product (TIMES | OVER | MODULO) unary -> binary
?unary: power | (PLUS | MINUS | NOT) unary -> unary
?power: atom | power POWER atom -> binary
?atom: NUMBER -> number | STRING -> string | NAME -> name | "(" start ")"
     | NAME "(" start ("," start)* ")" -> call | atom "[" start "]" -> index

COMPARE: "<=" | ">=" | "==" | "!=" | "<" | ">"
POWER: "**" | "^"
PLUS: "+"
MINUS: "-"
TIMES: "*"
OVER: "/"
MODULO: "%"
NOT: "!"
NAME: /[A-Za-z_][\w.]*\$?/ | /`[^`]+`/
NUMBER: /(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?/
STRING: /"[^"]*"/
%ignore /\s+/
"""


@cache
def _parser() -> lark.Lark:
    return lark.Lark(GRAMMAR, parser="lalr")


@cache
def parse(expression: str) -> Node:
    try:
        return _parser().parse(expression)
    except lark.UnexpectedInput as error:
        raise UserError(f"syntax error at column {error.column} of '{expression}'") from None


def check_syntax(expression: str) -> None:
    """Refuse what is wrong in an expression whatever file it is used on."""
    parse(expression)


def names_in(expressions: Iterable[str]) -> set[str]:
    """Every name that these expressions could be reading, before any file is opened."""
    return {name for expression in expressions for name in (expression, *names_used(expression))}


def names_used(expression: str) -> list[str]:
    return [str(node.children[0]).strip("`") for node in parse(expression).find_data("name")]
