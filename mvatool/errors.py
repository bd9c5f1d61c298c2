"""The one exception that means "the user's input is at fault", and help in wording it."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class UserError(Exception):
    """A fault in a job, a file or a command. The program prints the message and exits with 2."""


def suggest(name: str, valid: Iterable[str]) -> str:
    """A sentence naming the valid name nearest to `name`, or listing some when none is near."""
    by_lower_case = {option.lower(): option for option in valid}
    nearest = difflib.get_close_matches(name.lower(), by_lower_case, n=1, cutoff=0.5)
    if nearest:
        return f"Did you mean '{by_lower_case[nearest[0]]}'?"
    names = list(by_lower_case.values())
    if not names:
        return "There are none."
    return f"Choose from: {', '.join(names[:20])}{', ...' if len(names) > 20 else '.'}"


@contextmanager
def located(where: str) -> Iterator[None]:
    """Prefix any UserError raised inside with the sample, file or method that it concerns."""
    try:
        yield
    except UserError as error:
        raise type(error)(f"{where}: {error}") from error.__cause__
