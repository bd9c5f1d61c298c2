"""YAML text as mappings, lists and strings, with the place of each.

Values stay text, so that the schema decides what `1e-3`, `no` and `010` are. Where YAML would
change an expression in silence, the user is told what to write.
"""

import re
from dataclasses import dataclass, field
from typing import Any

import yaml

from mvatool.errors import UserError
from mvatool.formula.printing import shortened

Keys = tuple[str | int, ...]

MAX_BYTES = 1_000_000
MAX_NESTING = 40
MAX_VALUES = 50_000  # with aliases written out
MAX_CHARACTERS = 5_000_000  # likewise

_LIST_ADVICE = "A long list of files can go into a file of its own, as `files: '@list.txt'`"
_BACKSLASH_ADVICE = "in double quotes a backslash is an escape. Use single quotes, as in '$\\eta$'"
_KEY_AND_VALUE = re.compile(r"\s*(- +)*([\w.-]+: +)?(?P<value>.*?)(\s+#.*)?")
_OPENING = r"""(?:^|(?<=[\[{,:] )|(?<=[\[{,]))"""
_NEEDS_QUOTES = re.compile(
    _OPENING + r"""(?:[!*&@%`|>]|\{\w+\}|[^\s\[\]{},:"'][^\[\]{},:"']*[\[?])[^,}]*"""
)


@dataclass(frozen=True)
class Document:
    content: Any
    places: dict[Keys, str]  # such as "job.yaml, line 7"


def read_document(text: str | bytes, source: str, *, has_lines: bool = True) -> Document:
    """`source` names the text in messages."""
    if len(text) > MAX_BYTES:
        raise UserError(f"{source}: a job has at most {MAX_BYTES:,} bytes. {_LIST_ADVICE}")
    reader = _Reader(source, has_lines)
    try:
        content = reader.plain(yaml.compose(text, _Composer), ())
    except yaml.MarkedYAMLError as error:
        raise UserError(_explain(error, reader)) from None
    except yaml.reader.ReaderError as error:
        raise UserError(
            f"{source}: position {error.position + 1} is not text ({error.reason}). Save a job "
            "file as plain text in UTF-8"
        ) from None
    except ValueError, OverflowError:  # PyYAML lets these through, as for "\U99999999"
        raise UserError(f"{source}: a \\U escape or a % directive is not valid") from None
    return Document(content, reader.places)


class _RefusalError(yaml.MarkedYAMLError):
    """Valid YAML that a job cannot have."""

    def __init__(self, problem: str, at: Any) -> None:
        super().__init__(problem=problem, problem_mark=at.start_mark)


def _unquoted(problem: str, at: Any) -> _RefusalError:
    quoted = _quoted(_line_at(at.start_mark))
    return _RefusalError(f"{problem}. Put the text in quotes: {quoted}".rstrip(": "), at)


class _Composer(yaml.SafeLoader):
    depth = values = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        event = self.peek_event()  # type: ignore[no-untyped-call]
        if tag := getattr(event, "tag", None):
            if tag.startswith("!"):
                raise _unquoted("YAML takes a leading ! for a tag", event)
            raise _RefusalError("a job file has no YAML tags: remove the !!...", event)
        if isinstance(event, yaml.ScalarEvent) and event.anchor and not event.value:
            raise _unquoted("YAML takes a leading & for an anchor", event)
        if self.depth > MAX_NESTING:
            raise _RefusalError(f"it is nested more than {MAX_NESTING} deep", event)
        self.values += 1
        if self.values > MAX_VALUES:
            raise _RefusalError(f"the job exceeds {MAX_VALUES:,} values. {_LIST_ADVICE}", event)
        self.depth += 1
        composed = super().compose_node(parent, index)
        self.depth -= 1
        return composed


@dataclass
class _Reader:
    source: str
    has_lines: bool
    places: dict[Keys, str] = field(default_factory=dict)
    values: int = 0
    characters: int = 0

    def place(self, mark: Any) -> str:
        return f"{self.source}, line {mark.line + 1}" if self.has_lines else self.source

    def plain(self, node: yaml.Node | None, keys: Keys, depth: int = 0) -> Any:
        if node is None:
            return None
        self._count(node, depth)
        if isinstance(node, yaml.ScalarNode):
            return None if node.tag.endswith(":null") else _text(node)
        if isinstance(node, yaml.MappingNode):
            _refuse_cut_at_commas(node, [part for pair in node.value for part in pair])
            return self._mapping(node, keys, depth + 1)
        _refuse_cut_at_commas(node, node.value)
        self.places |= {(*keys, k): self.place(v.start_mark) for k, v in enumerate(node.value)}
        return [self.plain(item, (*keys, k), depth + 1) for k, item in enumerate(node.value)]

    def _mapping(self, node: yaml.MappingNode, keys: Keys, depth: int) -> dict[str, Any]:
        own: dict[str, tuple[yaml.Node, yaml.Node]] = {}
        for key, value in node.value:
            self._count(key, depth)
            name = _key(key, value, node)
            if name in own:
                first = own[name][0].start_mark.line + 1
                raise _RefusalError(f"the key '{name}' appears twice, first on line {first}", key)
            own[name] = key, value
        mapping = self._merged(own.pop("<<")[1], keys, depth) if "<<" in own else {}
        for name, (key, value) in own.items():
            self.places[*keys, name] = self.place(key.start_mark)
            mapping[name] = self.plain(value, (*keys, name), depth)
        return mapping

    def _merged(self, given: yaml.Node, keys: Keys, depth: int) -> dict[str, Any]:
        """What `<<: *anchor` or `<<: [*first, *second]` brings in. The first has the last word."""
        mapping: dict[str, Any] = {}
        for block in reversed(given.value if isinstance(given, yaml.SequenceNode) else [given]):
            if not isinstance(block, yaml.MappingNode):
                raise _RefusalError("<< merges mappings, as in <<: *common", block)
            mapping |= self.plain(block, keys, depth)
        return mapping

    def _count(self, node: yaml.Node, depth: int) -> None:
        self.values += 1
        self.characters += len(node.value)
        if depth > MAX_NESTING:
            raise _RefusalError(f"its aliases are circular, or over {MAX_NESTING} deep", node)
        if self.values > MAX_VALUES or self.characters > MAX_CHARACTERS:
            limits = f"{MAX_VALUES:,} values or {MAX_CHARACTERS:,} characters"
            raise _RefusalError(f"with its aliases written out, the job exceeds {limits}", node)


def _text(node: yaml.ScalarNode) -> str:
    text: str = node.value
    is_latex = text.count("$") > 1 and re.search(r"[\t\n\r][a-z]", text)  # "$\tau$", "$\nu$"
    if node.style == '"' and (is_latex or re.search(r"[^\t\n\r -\ud7ff\ue000-\U0010ffff]", text)):
        raise _RefusalError(_BACKSLASH_ADVICE, node)
    return text


def _key(key: yaml.Node, value: yaml.Node, mapping: yaml.MappingNode) -> str:
    if not isinstance(key, yaml.ScalarNode):
        raise _RefusalError("a key must be a name. Text with {...} or [...] goes in quotes", key)
    is_alone = mapping.flow_style and value.value == ""
    if not key.style and "?" in key.value:
        raise _unquoted("YAML takes the colon of ?: for its own", key)
    if is_alone and re.fullmatch(r"\w+[:=]\S+", key.value):
        written = re.sub("[:=]", ": ", key.value, count=1)
        raise _RefusalError(f"write `{written}`, with a colon and a space", key)
    if is_alone and key.value.isdecimal():
        raise _RefusalError(f"a comma ends the value before {key.value}. Write 0.5 or 1000", key)
    return _text(key)


def _refuse_cut_at_commas(collection: yaml.Node, parts: list[yaml.Node]) -> None:
    """In `[max(a,b), c]`, YAML sees three items."""
    if not getattr(collection, "flow_style", False):
        return
    pieces: list[yaml.ScalarNode] = []
    unclosed = 0
    for part in parts:
        if isinstance(part, yaml.ScalarNode) and not part.style and part.value:
            unclosed += part.value.count("(") - part.value.count(")")
            if pieces and unclosed <= 0:
                whole = shortened(", ".join(piece.value for piece in [*pieces, part]))
                advice = f'Put the text in quotes: "{whole}"'
                raise _RefusalError(
                    f"in [...] or {{...}} a comma ends a value. {advice}", pieces[0]
                )
            pieces += [part] if unclosed > 0 else []
            unclosed = max(unclosed, 0)


def _explain(error: yaml.MarkedYAMLError, reader: _Reader) -> str:
    mark, problem = error.problem_mark, error.problem or ""
    if isinstance(error, _RefusalError):
        return f"{reader.place(mark)}: {problem}"
    if error.context_mark and re.search("expected ':'|stream end|end of stream", problem):
        mark = error.context_mark  # where the unfinished part begins
    line = _line_at(mark)
    if "escape" in problem:
        advice = _BACKSLASH_ADVICE
    elif "another document" in problem:
        advice = "a job file holds one job, but --- starts another"
    elif line.startswith("```"):
        advice = "remove the Markdown fences around the job"
    elif "\t" in line:
        advice = "YAML allows no tabs here. Use spaces"
    elif re.search("[\xa0\u2000-\u200b“”‘’–−：]", line):
        advice = "the line has a typographic space, quote or dash. Retype it as plain text"
    elif "alias" in problem:
        advice = f"{problem}. Mark it with & further up, or if it is text, put it in quotes"
    elif quoted := _quoted(line):
        advice = f"YAML cannot read this as it is. Put the text in quotes: {quoted}"
    else:
        if error.context_mark and error.context_mark is not mark and reader.has_lines:
            problem += f" ({error.context}, line {error.context_mark.line + 1})"
        advice = (
            f"{problem}. Check the indentation, that brackets and quotes are closed, and that "
            "each key ends in a colon and a space"
        )
    return f"{reader.place(mark)}: {advice}\n    {shortened(line.strip())}"


def _line_at(mark: Any) -> str:
    before = mark.buffer[: mark.pointer].rpartition("\n")[2]
    return str(before + mark.buffer[mark.pointer :].partition("\n")[0]).rstrip("\0\r")


def _quoted(line: str) -> str:
    """The expression or path in a line that YAML trips on, in quotes. Empty if there is none."""
    parts = _KEY_AND_VALUE.fullmatch(line[:500])
    value = parts["value"].strip() if parts else ""
    if re.match(r"\[|\{(?!\w+\})", value):
        value = found[0].strip() if (found := _NEEDS_QUOTES.search(value)) else ""
        value = value[:-1] if value.count("]") > value.count("[") else value
    elif not re.search(r"""^[!*&@%`|>{]|\?|^".*"\s*\S""", value):
        return ""
    quote = "'" if '"' in value else '"'
    return value and f"{quote}{shortened(value)}{quote}"
