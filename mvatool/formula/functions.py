"""The functions of real numbers that an expression can call."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from mvatool.errors import UserError, suggest
from mvatool.events import Array


@dataclass(frozen=True)
class Function:
    calculate: Callable[..., Any]
    arguments: tuple[int, ...] = (1,)
    # Where ROOT departs from the mathematics in silence: what we call that, and when it happens.
    rescue: str = ""
    is_rescued: Callable[..., Any] | None = None


def _zero_unless(function: np.ufunc, rescue: str, outside: Callable[[Array], Any]) -> Function:
    def calculate(x: Array) -> Array:
        rescued = outside(x)
        return np.where(rescued, 0.0, function(x)) if rescued.any() else function(x)

    return Function(calculate, (1,), rescue, outside)


def _special(name: str) -> Callable[..., Any]:
    def calculate(*arguments: Array) -> Any:
        import scipy.special

        return getattr(scipy.special, name)(*arguments)

    return calculate


def _exp(x: Array) -> Array:
    return np.where(x < -700, 0.0, np.exp(np.minimum(x, 700)))


def _phi_mpi_pi(x: Array) -> Any:
    return x - 2 * np.pi * np.floor((x + np.pi) / (2 * np.pi))


def _gaus(x: Array, mean: Any = 0.0, sigma: Any = 1.0, normalised: Any = 0.0) -> Array:
    height = np.where(normalised != 0, 1 / (math.sqrt(2 * math.pi) * sigma), 1.0)
    return np.where(sigma == 0, 1e30, height * np.exp(-0.5 * ((x - mean) / sigma) ** 2))


def _breit_wigner(x: Array, mean: Any = 0.0, width: Any = 1.0) -> Any:
    return width / ((x - mean) ** 2 + width**2 / 4) / (2 * np.pi)


def _binomial(n: Array, k: Array) -> Array:
    n, k = np.trunc(n), np.trunc(k)
    return np.where((k < 0) | (n < k), np.nan, _special("binom")(n, k))


def _prob(chi2: Array, ndf: Array) -> Array:
    return np.where((ndf < 1) | (chi2 < 0), 0.0, _special("chdtrc")(np.trunc(ndf), chi2))


def _poisson(x: Array, mean: Array) -> Array:
    return np.where(
        x < 0, 0.0, np.exp(_special("xlogy")(x, mean) - mean - _special("gammaln")(x + 1))
    )


def _round(x: Array) -> Any:
    """Halves go away from zero, as in C."""
    whole = np.trunc(x)
    return whole + np.trunc(2 * (x - whole))


def _constant(number: float) -> Function:
    return Function(lambda: number, (0,))


# By their names in <cmath> and in TMath.
_LIBRARY: dict[tuple[str, str], Function] = {
    ("sqrt", "Sqrt"): Function(np.sqrt),
    ("cbrt", ""): Function(np.cbrt),
    ("exp", "Exp"): Function(np.exp),
    ("exp2", ""): Function(np.exp2),
    ("expm1", ""): Function(np.expm1),
    ("log", "Log"): Function(np.log),
    ("log2", "Log2"): Function(np.log2),
    ("log10", "Log10"): Function(np.log10),
    ("log1p", ""): Function(np.log1p),
    ("sin", "Sin"): Function(np.sin),
    ("cos", "Cos"): Function(np.cos),
    ("tan", "Tan"): Function(np.tan),
    ("asin", "ASin"): Function(np.arcsin),
    ("acos", "ACos"): Function(np.arccos),
    ("atan", "ATan"): Function(np.arctan),
    ("sinh", "SinH"): Function(np.sinh),
    ("cosh", "CosH"): Function(np.cosh),
    ("tanh", "TanH"): Function(np.tanh),
    ("asinh", "ASinH"): Function(np.arcsinh),
    ("acosh", "ACosH"): Function(np.arccosh),
    ("atanh", "ATanH"): Function(np.arctanh),
    ("atan2", "ATan2"): Function(np.arctan2, (2,)),
    ("hypot", "Hypot"): Function(np.hypot, (2,)),
    ("fmod", ""): Function(np.fmod, (2,)),
    ("copysign", "Sign"): Function(np.copysign, (2,)),
    ("floor", "Floor"): Function(np.floor),
    ("ceil", "Ceil"): Function(np.ceil),
    ("trunc", ""): Function(np.trunc),
    ("round", ""): Function(_round),
    ("rint", "Nint"): Function(np.rint),
    ("erf", "Erf"): Function(_special("erf")),
    ("erfc", "Erfc"): Function(_special("erfc")),
    ("tgamma", "Gamma"): Function(_special("gamma")),
    ("lgamma", "LnGamma"): Function(_special("gammaln")),
    ("", "FloorNint"): Function(np.floor),
    ("", "CeilNint"): Function(np.ceil),
    ("", "Factorial"): Function(lambda n: _special("gamma")(np.maximum(np.trunc(n), 0) + 1)),
    ("", "Binomial"): Function(_binomial, (2,)),
    ("", "Sq"): Function(np.square),
    ("", "ErfInverse"): Function(_special("erfinv")),
    ("", "Freq"): Function(_special("ndtr")),
    ("", "NormQuantile"): Function(_special("ndtri")),
    ("", "Prob"): Function(_prob, (2,)),
    ("", "Poisson"): Function(_poisson, (2,)),
    ("", "Gaus"): Function(_gaus, (1, 2, 3, 4)),
    ("", "BreitWigner"): Function(_breit_wigner, (1, 2, 3)),
    ("", "Range"): Function(lambda low, high, x: np.clip(x, low, high), (3,)),
    ("", "Pi"): _constant(math.pi),
    ("", "TwoPi"): _constant(2 * math.pi),
    ("", "PiOver2"): _constant(math.pi / 2),
    ("", "PiOver4"): _constant(math.pi / 4),
    ("", "InvPi"): _constant(1 / math.pi),
    ("", "DegToRad"): _constant(math.pi / 180),
    ("", "RadToDeg"): _constant(180 / math.pi),
    ("", "Sqrt2"): _constant(math.sqrt(2)),
    ("", "E"): _constant(math.e),
    ("", "Ln10"): _constant(math.log(10)),
    ("", "C"): _constant(299792458.0),
}


def _spellings(plain: str, tmath: str) -> list[str]:
    return [plain, f"std::{plain}"] * bool(plain) + [f"TMath::{tmath}"] * bool(tmath)


FUNCTIONS = {name: f for names, f in _LIBRARY.items() for name in _spellings(*names)} | {
    # TTreeFormula's own, which take the place of the library's.
    "sqrt": Function(lambda x: np.sqrt(np.abs(x)), (1,), "sqrt of a negative", lambda x: x < 0),
    "exp": Function(_exp, (1,), "exp of more than 700", lambda x: x > 700),
    "log": _zero_unless(np.log, "log of zero or less", lambda x: ~(x > 0)),
    "log10": _zero_unless(np.log10, "log of zero or less", lambda x: ~(x > 0)),
    "asin": _zero_unless(np.arcsin, "asin outside [-1, 1]", lambda x: np.abs(x) > 1),
    "acos": _zero_unless(np.arccos, "acos outside [-1, 1]", lambda x: np.abs(x) > 1),
    "atanh": _zero_unless(np.arctanh, "atanh outside [-1, 1]", lambda x: np.abs(x) > 1),
    "acosh": _zero_unless(np.arccosh, "acosh of less than 1", lambda x: x < 1),
    "sq": Function(np.square),
    "sign": Function(lambda x: np.where(x < 0, -1.0, 1.0)),
    "TVector2::Phi_mpi_pi": Function(_phi_mpi_pi),
    "TVector2::Phi_0_2pi": Function(lambda x: np.mod(x, 2 * np.pi)),
}

# Those that keep integers exact or treat missing values specially, and so have an operation of
# their own: its name and its number of arguments.
OPERATIONS = {
    name: (operation, arguments)
    for operation, arguments, names in [
        ("abs", 1, _spellings("abs", "Abs") + _spellings("fabs", "")),
        ("min", 2, _spellings("min", "Min") + _spellings("fmin", "")),
        ("max", 2, _spellings("max", "Max") + _spellings("fmax", "")),
        ("^", 2, _spellings("pow", "Power")),
        ("isnan", 1, _spellings("isnan", "IsNaN")),
        ("isinf", 1, _spellings("isinf", "")),
        ("isfinite", 1, _spellings("isfinite", "Finite")),
        *((name, 1, [name]) for name in ("int", "Sum$", "Max$", "Min$", "Length$")),
        *((name, 2, [name]) for name in ("strstr", "Alt$", "MaxIf$", "MinIf$")),
    ]
    for name in names
}


# ROOT refuses most of the overloaded `std::` functions, but has each under another name.
ROOT_SPELLINGS = {
    f"std::{plain}": f"TMath::{tmath}" if tmath else plain for plain, tmath in _LIBRARY if plain
} | {name: name.removeprefix("std::") for name in OPERATIONS}


def check_call(name: str, arguments: int, others: Iterable[str]) -> None:
    if name not in FUNCTIONS and name not in OPERATIONS:
        advice = suggest(name, [*FUNCTIONS, *OPERATIONS, *others])
        raise UserError(f"unknown function '{name}'. {advice}")
    allowed = FUNCTIONS[name].arguments if name in FUNCTIONS else (OPERATIONS[name][1],)
    if arguments not in allowed:
        wanted = " or ".join(map(str, allowed)) + (" argument" if allowed == (1,) else " arguments")
        advice = f". For an array, write {name.title()}$(x)" if name in ("min", "max") else ""
        raise UserError(f"{name} takes {wanted}, not {arguments}{advice}")
