"""One option string. Each option must be read by a translation, or it is refused."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from mvatool.errors import UserError, suggest
from mvatool.events import Task

MOST_CHARACTERS = 10_000
FLAGS = dict.fromkeys(("t", "true", "1", "ktrue"), True) | dict.fromkeys(
    ("f", "false", "0", "kfalse"), False
)


@dataclass(frozen=True)
class Surroundings:
    """What a translation needs to know of the job."""

    task: Task = "classification"
    variables: int = 1  # how many
    drops_negative_weights: bool = False


@dataclass
class OptionString:
    """Names and values ignore case, as in TMVA."""

    job: Surroundings
    notes: list[str] = field(default_factory=list)  # where our algorithm differs
    warnings: list[str] = field(default_factory=list)  # where it is another model
    _given: dict[str, tuple[str, str]] = field(default_factory=dict)  # name as written, value
    _unread: set[str] = field(default_factory=set)
    _known: list[str] = field(default_factory=list)

    def add(self, text: str, separator: str = ":") -> None:
        if len(text) > MOST_CHARACTERS:
            raise UserError(f"the option string is longer than {MOST_CHARACTERS:,} characters")
        for item in filter(None, "".join(text.split()).split(separator)):
            name, equals, value = item.partition("=")
            if not equals:
                name, value = name.removeprefix("!"), str(not name.startswith("!"))
            self._given[name.lower()] = name, value
            self._unread.add(name.lower())

    def has(self, name: str) -> bool:
        return name.lower() in self._given

    def text(self, name: str, default: str) -> str:
        self._known.append(name)
        self._unread.discard(name.lower())
        return self._given.get(name.lower(), (name, default))[1]

    def number(self, name: str, default: float, unit: str = "") -> float:
        text = self.text(name, str(default))
        try:
            if math.isfinite(number := float(text.removesuffix(unit))):
                return number
        except ValueError:
            pass
        raise UserError(f"{name}={text} is not a number")

    def count(self, name: str, default: int) -> int:
        return int(self.number(name, default))

    def flag(self, name: str, default: bool) -> bool:
        text = self.text(name, str(default))
        if text.lower() not in FLAGS:
            raise UserError(f"{name}={text} must be True or False")
        return FLAGS[text.lower()]

    def choice[Choice](self, name: str, default: str, meanings: Mapping[str, Choice]) -> Choice:
        text = self.text(name, default)
        for value, meaning in meanings.items():
            if value.lower() == text.lower():
                return meaning
        raise UserError(f"{name}={text} has no equivalent. These have: {', '.join(meanings)}.")

    def only(self, **harmless: str | float | bool) -> None:
        """Options that have no equivalent, unless they have these values."""
        for name, value in harmless.items():
            if isinstance(value, str):
                self.choice(name, value, {value: None})
            elif value != (
                self.flag(name, value) if isinstance(value, bool) else self.number(name, value)
            ):
                raise UserError(f"{name}={self.text(name, '')} has no equivalent; only {value} has")

    def skip(self, names: str) -> list[str]:
        """Options that change nothing. `*` in a name stands for anything. Returns those given."""
        self._known += [name.replace("*", "") for name in names.split()]
        pattern = re.compile("|".join(names.lower().replace("*", ".*").split()))
        found = [key for key in self._given if key in self._unread and pattern.fullmatch(key)]
        self._unread -= set(found)
        return [self._given[key][0] for key in found]

    def differs(self, how: str, unused: str = "") -> None:
        """Say how our algorithm differs, and which options it therefore has no use for."""
        given = self.skip(unused)
        self.notes.append(f"{how}; not used: {', '.join(given)}" if given else how)

    def refuse_the_rest(self) -> None:
        for key, (name, _) in self._given.items():
            if key in self._unread:
                raise UserError(
                    f"'{name}' is not an option that mvatool can translate for this method. "
                    f"{suggest(name, self._known)}"
                )
