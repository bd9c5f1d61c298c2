"""Numbers as text. The terminal, the plots and the page all round here, so they agree."""

import math
from typing import Any

Json = dict[str, Any]

UNDEFINED = "-"
METRICS = {
    "asimov": "Asimov Z",
    "s_over_sqrt_b": "S/sqrt(B)",
    "s_over_sqrt_s_plus_b": "S/sqrt(S+B)",
    "punzi": "Punzi",
    "cost": "cost",
}
FIGURES = {"auc": "AUC", "rmse": "RMSE", "log_likelihood": "log-likelihood"}


def number(value: float | None, digits: int = 4) -> str:
    if value is None:
        return UNDEFINED
    return f"{value:,.0f}" if 10 ** (digits - 1) <= abs(value) < 1e10 else f"{value:.{digits}g}"


def fixed(value: float | None, decimals: int) -> str:
    return UNDEFINED if value is None else f"{value:z.{decimals}f}"


def percent(value: float | None) -> str:
    if value is None:
        return UNDEFINED
    return "<0.1%" if 0 < value < 0.0005 else f"{value:z.1%}"


def probability(value: float | None) -> str:
    """Far out in a tail, the digits mean nothing."""
    return "<1e-06" if value is not None and value < 1e-6 else number(value, 2)


def with_error(value: float | None, error: float | None) -> str:
    """Rounded to two digits of the error."""
    if value is None or not error or error < abs(value) * 1e-8:
        return number(value)
    decimals, exponent = (1 - math.floor(math.log10(error)), 0)
    if not -4 < decimals < 8:
        exponent = math.floor(math.log10(max(abs(value), error)))
    value, error = value / 10.0**exponent, error / 10.0**exponent
    decimals = max(0, decimals + exponent)
    text = f"{value:z,.{decimals}f} ± {error:,.{decimals}f}"
    return f"({text})e{exponent}" if exponent else text


def measured(entries: Json | None, name: str = "value") -> str:
    """An entry with its error, which is called `NAME_error`, or `error` beside `value`."""
    entries = entries or {}
    return with_error(
        entries.get(name), entries.get("error" if name == "value" else f"{name}_error")
    )


def evenly(length: int, most: int) -> slice:
    """At most so many of a list's items, spread over all of it."""
    return slice(None, None, math.ceil(length / most) or 1)


def point_name(point: Json) -> str:
    return ", ".join(f"{name} = {value:g}" for name, value in point["at"].items())


def ranked(summary: Json) -> dict[str, Json]:
    """The methods, best first."""
    return {name: summary["methods"][name] for name in summary["ranking"]}


def having(summary: Json, key: str) -> dict[str, Json]:
    return {name: method for name, method in ranked(summary).items() if method.get(key)}


def quoted_cuts(summary: Json) -> dict[str, Json]:
    """Each method's cut, or that of each point of a parameterised one."""
    cuts = {}
    for name, method in ranked(summary).items():
        cuts[name] = method.get("cut")
        cuts |= {
            f"{name} at {point_name(point)}": point["cut"]
            for point in method.get("parameter_points", [])
        }
    return {name: cut for name, cut in cuts.items() if cut}
