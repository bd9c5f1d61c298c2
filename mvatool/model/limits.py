"""What a model's file may ask for, be it ours or another tool's."""

from mvatool.errors import UserError

# Unpacked, a file may be this many times its own size, plus the allowance. Real ones are under 30.
MOST_INFLATION, ALLOWANCE = 100, 10_000_000
MOST_PARTS = 5_000_000  # tags, lines or JSON values: each becomes a Python object


def limit(count: int, most: int, what: str) -> int:
    if count > most:
        raise UserError(f"it has more than {most:,} {what}, which is the limit")
    return count


def most_unpacked(size: int) -> int:
    return MOST_INFLATION * size + ALLOWANCE


def limit_inflation(unpacked: int, size: int) -> None:
    if unpacked > most_unpacked(size):
        raise UserError(
            f"it would unpack to over {MOST_INFLATION} times its size, which is the limit"
        )
