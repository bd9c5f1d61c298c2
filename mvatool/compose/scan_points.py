"""From a method's `scan:` block to the points that are tried."""

import itertools
import math
from dataclasses import dataclass
from typing import Any, get_args

import pydantic
from pydantic import Field

from mvatool.methods.base import Options
from mvatool.settings import BadKeyError, Settings, refuse_unknown_keys

DEFAULT_BUDGET = 20
MOST_POINTS = 1000


class Range(Settings):
    """The values that a search may give an option."""

    log: tuple[pydantic.PositiveFloat, pydantic.PositiveFloat] | None = Field(
        None, description="Lowest and highest, tried evenly in the logarithm."
    )
    linear: tuple[float, float] | None = Field(None, description="Lowest and highest.")

    def at(self, fraction: float, kind: Any) -> float:
        """The value this far along, rounded to suit an option of this type."""
        low, high = self.log or self.linear or (0, 0)
        rest = 1 - fraction  # The ends' ratio or difference could overflow.
        value = low**rest * high**fraction if self.log else low * rest + high * fraction
        return round(value) if _takes_integers(kind) else float(f"{value:.4g}")


def _takes_integers(kind: Any) -> bool:
    return kind is int or any(map(_takes_integers, get_args(kind)))


@dataclass(frozen=True)
class Scan:
    given: dict[str, Any]
    points: tuple[dict[str, Any], ...]


def parse_scan(given: Any, options: type[Options], fixed: dict[str, Any]) -> Scan:
    """Lists alone make a grid. A range, or a `budget` below the grid's size, makes a search."""
    try:
        if not isinstance(given, dict) or not set(given) - {"budget"}:
            raise BadKeyError("give the values of some options, such as {depth: [2, 3, 6]}")
        refuse_unknown_keys(given, ["budget", *options.keys()])
        for name in set(given) & {"flat", "regions"}:
            raise BadKeyError("this sets what is read, and is no matter of the least loss", name)
        axes = {name: _axis(name, values) for name, values in given.items() if name != "budget"}
        points = [_typed(p, options, fixed) for p in _points(axes, given.get("budget"), options)]
        if len({_pinball(fixed | point, options) for point in points}) > 1:
            raise BadKeyError("losses for different quantiles, or for a mean, cannot be compared")
    except BadKeyError as error:
        raise BadKeyError(str(error), "scan", *error.keys) from None
    return Scan(given, tuple(p for k, p in enumerate(points) if p not in points[:k]))


def _pinball(values: dict[str, Any], options: type[Options]) -> float | None:
    """The quantile that these options estimate, if they do."""
    full = options.model_validate(values).model_dump()
    return full["quantile"] if full.get("loss") == "quantile" else None


def _axis(name: str, values: Any) -> list[Any] | Range:
    if isinstance(values, list | tuple) and values:
        return list(values)
    try:
        if isinstance(values, dict) and len(values) == 1 and all(values.values()):
            return Range.model_validate(values)
    except pydantic.ValidationError:
        pass
    raise BadKeyError("give a list of values, {log: [LOW, HIGH]} or {linear: [LOW, HIGH]}", name)


def _points(
    axes: dict[str, list[Any] | Range], budget: Any, options: type[Options]
) -> list[dict[str, Any]]:
    lists = [axis for axis in axes.values() if isinstance(axis, list)]
    size = math.prod(map(len, lists)) if len(lists) == len(axes) else math.inf
    if budget is None and MOST_POINTS < size < math.inf:
        raise BadKeyError(f"the grid has {size:,} points; give a `budget` of at most {MOST_POINTS}")
    if budget is not None and not (str(budget).isdecimal() and 0 < int(budget) <= MOST_POINTS):
        raise BadKeyError(f"the number of points must be from 1 to {MOST_POINTS}", "budget")
    count = int(budget or (size if size < math.inf else DEFAULT_BUDGET))
    if count >= size:
        return [dict(zip(axes, values, strict=True)) for values in itertools.product(*lists)]
    from scipy.stats import qmc

    # Random search, but spread evenly over each option.
    return [
        {
            name: axis.at(fraction, options.model_fields[name].annotation)
            if isinstance(axis, Range)
            else axis[int(fraction * len(axis))]
            for (name, axis), fraction in zip(axes.items(), fractions, strict=True)
        }
        for fractions in qmc.LatinHypercube(len(axes), seed=0).random(count)
    ]


def _typed(point: dict[str, Any], options: type[Options], fixed: dict[str, Any]) -> dict[str, Any]:
    """The point's values as the options hold them."""
    try:
        typed = options.model_validate(fixed | point).model_dump(mode="json", by_alias=True)
    except pydantic.ValidationError as error:
        fault = error.errors()[0]
        raise BadKeyError(f"{fault['msg']} (at {point})", *fault["loc"][:1]) from None
    return {name: typed[name] for name in point}
