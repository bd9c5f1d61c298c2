"""Questions about the names that expressions use, which need no data."""

import difflib
import re
from collections.abc import Collection, Iterable
from contextlib import suppress

from mvatool.errors import UserError, suggest
from mvatool.formula.definitions import Definitions
from mvatool.formula.grammar import could_be_title, parse
from mvatool.formula.nodes import Node, bottom_up, leaves
from mvatool.formula.resolving import Resolver, collection_of, is_member, source_name

MAX_SUGGESTIONS = 10  # for one expression, since each is a search through all the branches


def branches_needed(
    expressions: Iterable[str], definitions: Definitions, available: Collection[str]
) -> list[str]:
    """The branches to read for these expressions. All that are absent are named in one error."""
    branches = dict.fromkeys(available)
    _refuse_hiding(definitions, branches)
    plain: dict[str, None] = {}
    resolver, trees = Resolver(definitions, branches), {}
    for expression in expressions:
        if expression in branches and expression not in definitions.replace:
            plain[expression] = None
        else:
            trees[expression] = resolver.resolve(expression)
    if definitions.per:
        trees[f"per: {definitions.per}"] = resolver.collection(definitions.per)
    faults = [
        fault
        for expression, tree in trees.items()
        for fault in faults_in(expression, tree, definitions, branches)
    ]
    if faults:
        raise UserError("\n".join(dict.fromkeys(faults)))
    parts = bottom_up(trees.values())
    needed = plain | {part.value[0]: None for part in parts if part.op == "branch"}
    for source in [part.value for part in parts if part.op == "source"]:
        if f"n{source}" in branches:
            needed[f"n{source}"] = None
        elif not any(is_member(name, source) for name in needed):
            needed[min(name for name in branches if is_member(name, source))] = None
    return list(needed)


def faults_in(
    expression: str, tree: Node, definitions: Definitions, branches: Collection[str]
) -> list[str]:
    """A sentence for each name in a resolved tree that the file does not have."""
    faults: list[str] = []
    for part in bottom_up([tree]):
        if part.op == "unreadable":
            text, error = part.value
            nearest = _nearest_title(text, branches)
            faults.append(nearest or f"'{text}' is neither a branch nor an expression: {error}")
        elif part.op == "branch" and (name := part.value[0]) not in branches:
            is_early = len(faults) < MAX_SUGGESTIONS
            plain = f"no branch '{name}'."
            faults.append(_absent(name, expression, definitions, branches) if is_early else plain)
        elif part.op == "source" and not any(_belongs(name, part.value) for name in branches):
            prefixes = {re.split(r"[_.]", name)[0]: None for name in branches}
            advice = suggest(part.value, [*definitions.objects, *prefixes])
            faults.append(f"no collection '{part.value}': no branch starts so. {advice}")
    return faults


def _belongs(branch: str, collection: str) -> bool:
    return branch == f"n{collection}" or is_member(branch, collection)


def _absent(name: str, expression: str, definitions: Definitions, branches: Collection[str]) -> str:
    if name.endswith("$"):
        return f"'{name}' is not supported. Entry$, Iteration$ and Length$ are."
    for title in branches:
        if name in title and title in expression and not title.isidentifier():
            return f"no branch '{name}'. To use '{title}' in an expression, write `{title}`."
    counters = (f"n{collection}" for collection in definitions.objects)
    advice = suggest(name, [*branches, *definitions.define, *counters])
    return _nearest_title(expression, branches) or f"no branch '{name}'. {advice}"


def _nearest_title(text: str, branches: Collection[str]) -> str | None:
    """The message for text that looks like a slip in one of the names that are no identifiers."""
    titles = [name for name in branches if not re.fullmatch(r"[\w.]+", name)]
    nearest = difflib.get_close_matches(text, titles, 1, 0.8) if could_be_title(text) else []
    return f"no branch '{text}'. Did you mean '{nearest[0]}'?" if nearest else None


def _refuse_hiding(definitions: Definitions, branches: Collection[str]) -> None:
    for name in definitions.define:
        if name in branches:
            raise UserError(f"define '{name}' hides the branch of that name. Choose another name")
    for name in definitions.objects:
        for branch in branches:
            if _belongs(branch, name):
                raise UserError(
                    f"objects '{name}' hides the branch '{branch}'. Choose another name"
                )


def check_definitions(definitions: Definitions) -> None:
    """Refuse what is wrong with definitions whatever file they are used on, such as a cycle."""
    for name in [*definitions.define, *definitions.objects]:
        if not name.isidentifier():
            raise UserError(f"the name '{name}' must be letters, digits and _, with no digit first")
    for name in definitions.objects:
        if f"n{name}" in definitions.define:
            raise UserError(f"define 'n{name}' hides the number of the objects '{name}'")
    resolver = Resolver(definitions, ())
    for name in definitions.objects:
        resolver.collection(name)
    for name in [*definitions.define, *definitions.replace]:
        resolver.resolve(f"`{name}`")


def is_defined(name: str, definitions: Definitions) -> bool:
    """Whether it is a define, or a defined collection, its count or one of its arrays."""
    is_of_objects = any(name == each or _belongs(name, each) for each in definitions.objects)
    return name in definitions.define or is_of_objects


def replacements_used(expressions: Iterable[str], definitions: Definitions) -> set[str]:
    """The keys of `definitions.replace` that have an effect on any of the expressions."""
    resolver = Resolver(definitions, definitions.replace)
    for expression in expressions:
        resolver.resolve(expression)
    return resolver.replaced


def names_in(expressions: Iterable[str], definitions: Definitions | None = None) -> set[str]:
    """Every name that these expressions could be reading, before any file is opened."""
    definitions = definitions or Definitions()
    selections = (text for c in definitions.objects.values() for text in (c.cut, c.sort) if text)
    texts = {*expressions, *selections, *definitions.define.values(), *definitions.replace.values()}
    names = set(texts)
    for text in texts:
        with suppress(UserError):
            names.update(leaves(parse(text), "name"))
    for _ in definitions.objects:  # once for each link that a chain of collections can have
        names = {_in_source(name, definitions) for name in names}
    return names - {*definitions.define, *(f"n{name}" for name in definitions.objects)}


def _in_source(name: str, definitions: Definitions) -> str:
    collection = None if name in definitions.define else collection_of(name, definitions)
    return source_name(name, collection, definitions) if collection else name
