"""The lark grammar, with TTreeFormula's precedence, and the building of trees from it."""

import math
import re
from functools import cache

import lark

from mvatool.errors import UserError
from mvatool.formula.functions import check_call
from mvatool.formula.nodes import Node, node, substitute, unbracketed

GRAMMAR = r"""
?start: either | either "?" start ":" start -> choice
?either: both | either OR both -> binary
?both: bit_or | both AND bit_or -> binary
?bit_or: bit_and | bit_or BIT_OR bit_and -> binary
?bit_and: less | bit_and BIT_AND less -> binary
?less: greater | greater LESS less -> binary
?greater: at_most | at_most GREATER greater -> binary
?at_most: at_least | at_least AT_MOST at_most -> binary
?at_least: equal | equal AT_LEAST at_least -> binary
?equal: unequal | unequal EQUAL equal -> binary
?unequal: sum | sum UNEQUAL unequal -> binary
?sum: modulo | sum SIGN modulo -> binary
?modulo: shift | shift MODULO modulo -> binary
?shift: product | shift SHIFT product -> binary
?product: quotient | product TIMES quotient -> binary
?quotient: factor | quotient OVER factor -> binary
?factor: power | (SIGN | CAST) factor -> unary
?power: base | power POWER exponent -> binary
?base: atom | NOT exponent -> unary
?exponent: base | SIGN exponent -> unary
?atom: NUMBER -> number
     | TEXT -> text
     | "(" start ")" -> brackets
     | NAME "(" (start ("," start)*)? ")" -> call
     | NAME -> name
     | atom "[" start? "]" -> index
     | atom MEMBER -> member
     | atom SIZE -> size

OR.2: "||"
AND.2: "&&"
BIT_OR: "|"
BIT_AND: "&"
SHIFT.2: "<<" | ">>"
LESS: "<"
GREATER: ">"
AT_MOST.2: "<="
AT_LEAST.2: ">="
EQUAL.2: "=="
UNEQUAL.2: "!="
SIGN: "+" | "-"
MODULO: "%"
POWER.2: "**" | "^"
TIMES: "*"
OVER: "/"
NOT: "!"
CAST.2: /\(\s*(float|double|Float_t|Double_t|int|long|Int_t|Long64_t)\s*\)/
SIZE.2: /\.size\(\s*\)/
MEMBER: /\.[^\W\d]\w*/
NAME: /@?[^\W\d]\w*(@?(\.|::|->)\w+)*\$?/ | /`[^`]+`/
NUMBER: /0[xX][0-9a-fA-F]+|([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?/
TEXT: /"[^"]*"|'[^']*'/
%ignore /\s+/
"""

# Functions written in the language itself, which ROOT can then read too: parameters and formula.
ADDED = {
    "deltaPhi": ("phi1 phi2", "TVector2::Phi_mpi_pi(phi1 - phi2)"),
    "deltaR": ("eta1 phi1 eta2 phi2", "sqrt((eta1 - eta2)^2 + deltaPhi(phi1, phi2)^2)"),
    "ROOT::VecOps::DeltaPhi": ("phi1 phi2", "deltaPhi(phi2, phi1)"),
    "TMath::Even": ("n", "(n%2 == 0)"),
    "TMath::Odd": ("n", "(n%2 != 0)"),
    "mass": (
        "pt1 eta1 phi1 mass1 pt2 eta2 phi2 mass2",
        "sqrt(max(mass1^2 + mass2^2 + 2*("
        "sqrt(((pt1*cosh(eta1))^2 + mass1^2) * ((pt2*cosh(eta2))^2 + mass2^2))"
        " - pt1*pt2*(cos(phi1 - phi2) + sinh(eta1)*sinh(eta2))), 0))",
    ),
}

# What is written where the parser stops, and what to write instead.
HABITS = {
    r"and\b": "write && for 'and'",
    r"or\b": "write || for 'or'",
    r"=[<>]": "write <= or >=",
    r"=": "write == to compare",
    r",": "give one expression here; a list of them is written [a, b]",
    r"~": "write ! for 'not'",
    r"if\b": "write condition ? a : b",
    r"(?<=[0-9.])[fFlLuU]+\b": "write the number without its suffix",
    r"[^\x00-\x7f]": "retype this character, which is not plain ASCII",
}


def parse_text(text: str) -> Node:
    try:
        tree: Node = _parser().parse(text)  # type: ignore[assignment]
    except lark.UnexpectedInput as error:
        ended = isinstance(error, lark.UnexpectedToken) and error.token.type == "$END"
        position = len(text.rstrip()) if ended else error.pos_in_stream or 0
        raise UserError(_syntax_error(text, position, ended)) from None
    return tree


def _syntax_error(text: str, position: int, ended: bool) -> str:
    hints = [hint for habit, hint in HABITS.items() if re.compile(habit).match(text, position)]
    if re.search(r"\bnot\s+$", text[:position]):
        hints.append("write ! for 'not'")
    if ended:
        unclosed = text.count("(") > text.count(")") or text.count("[") > text.count("]")
        hints.append("a bracket is not closed" if unclosed else "the expression ends too soon")
    start = max(0, position - 60)
    excerpt = re.sub(r"\s", " ", text[start : position + 30])
    hint = f": {hints[0]}" if hints else ""
    pointer = " " * (position - start) + "^"
    return f"syntax error at column {position + 1}{hint}\n    {excerpt}\n    {pointer}"


@cache
def _parser() -> lark.Lark:
    return lark.Lark(GRAMMAR, parser="lalr", transformer=_Builder())


@lark.v_args(inline=True)
class _Builder(lark.Transformer[lark.Token, Node]):
    def number(self, text: str) -> Node:
        exact = len(text) < 40 and (text.isdecimal() or text[:2] in ("0x", "0X"))
        number = int(text, 10 if text.isdecimal() else 16) if exact else _float(text)
        whole = number == int(number) and number < 2**64
        return node("number", value=int(number) if whole else float(number))

    def text(self, quoted: str) -> Node:
        return node("text", value=quoted[1:-1])

    def name(self, text: str) -> Node:
        name = text[1:-1] if text[0] == "`" else text.replace("@", "").replace("->", ".")
        return node("name", value=name)

    def brackets(self, inside: Node) -> Node:
        return node("()", inside)

    def choice(self, *parts: Node) -> Node:
        return node("?:", *parts)

    def binary(self, left: Node, operator: str, right: Node) -> Node:
        if operator in ("<<", ">>") and (unsigned := _without_sign(left)):
            return node("negative", node(str(operator), unsigned, right))
        if operator in ("<", ">") and right.op == f"{operator}=":  # ROOT reads (a<b)<=c
            return node(right.op, node(str(operator), left, right.args[0]), right.args[1])
        return node("^" if operator == "**" else str(operator), left, right)

    def unary(self, operator: str, operand: Node) -> Node:
        if operator[0] == "(":
            return node("cast", operand, value=operator.strip("()").strip())
        return operand if operator == "+" else node("!" if operator == "!" else "negative", operand)

    def index(self, array: Node, position: Node | None = None) -> Node:
        """`x[i][j]` is one node, with "every" for an empty pair of brackets."""
        return node("[]", *(array.args if array.op == "[]" else [array]), position or node("every"))

    def member(self, array: Node, suffix: str) -> Node:
        return _with_suffix(array, suffix)

    def size(self, array: Node, _: str) -> Node:
        return node("size", array)

    def call(self, function: str, *arguments: Node) -> Node:
        name = self.name(function).value
        owner, _, method = name.rpartition(".")
        if owner and (method, len(arguments)) == ("size", 0):
            return node("size", node("name", value=owner))
        if owner and (method, len(arguments)) == ("at", 1):
            return node("[]", node("name", value=owner), *arguments)
        if owner:
            raise UserError(
                f"'{name}()' calls C++ code, which needs ROOT. Use the branches that hold the "
                f"numbers of '{owner}', which `mvatool inspect` lists"
            )
        if name in ADDED:
            return _added(name, arguments)
        check_call(name, len(arguments), ADDED)
        return node(name, *arguments)


def _without_sign(product: Node) -> Node | None:
    """`a*b` for `-a*b`, whose sign ROOT applies only after a shift. None if there is no sign."""
    spine = [product]
    while spine[-1].op in ("*", "/"):
        spine.append(spine[-1].args[0])
    if spine[-1].op != "negative":
        return None
    unsigned = spine.pop().args[0]
    for part in reversed(spine):
        unsigned = node(part.op, unsigned, part.args[1])
    return unsigned


def _float(text: str) -> float:
    if "x" in text.lower() or math.isinf(number := float(text)):
        raise UserError(f"the number {text[:40]} is too large")
    return number


def _with_suffix(array: Node, suffix: str) -> Node:
    """`Jet_pt[0]` from `Jet[0]` and `_pt`."""
    name, *positions = array.args if array.op == "[]" else [array]
    if name.op != "name":
        raise UserError(f"only an object, such as Jet[0], can have a '{suffix[1:]}'")
    member = node("name", value=name.value + suffix)
    return node("[]", member, *positions) if positions else member


def _added(name: str, arguments: tuple[Node, ...]) -> Node:
    parameters, formula = ADDED[name][0].split(), ADDED[name][1]
    if len(arguments) == 2 < len(parameters):
        members = [f"_{parameter[:-1]}" for parameter in parameters[: len(parameters) // 2]]
        arguments = tuple(_with_suffix(unbracketed(a), end) for a in arguments for end in members)
    if len(arguments) != len(parameters):
        objects = f", or {name}(Jet[0], Jet[1])" if len(parameters) > 2 else ""
        raise UserError(f"write {name}({', '.join(parameters)}){objects}")
    given = (a if a.op in ("name", "number", "[]", "()") else node("()", a) for a in arguments)
    names = (node("name", value=parameter) for parameter in parameters)
    return substitute(parse_text(formula), dict(zip(names, given, strict=True)))
