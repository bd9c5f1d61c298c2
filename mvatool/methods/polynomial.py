"""A polynomial in the variables, fitted by weighted least squares."""

from itertools import combinations_with_replacement
from math import comb

import numpy as np
from pydantic import Field
from scipy.linalg.lapack import dtpqrt

from mvatool.errors import UserError
from mvatool.events import SIGNAL, Array, Events
from mvatool.methods.base import Context, Fit, Method, Options
from mvatool.methods.gaussian import whitening
from mvatool.methods.outputs import outputs_for
from mvatool.methods.thinning import thinned
from mvatool.model.combinations import Chain
from mvatool.model.findings import Findings
from mvatool.model.linear import Affine
from mvatool.model.polynomial import Monomials
from mvatool.model.predictor import Predictor
from mvatool.statistics import mean_and_covariance
from mvatool.threads import blocks

MOST_TERMS = 3000
# Without a given degree, those are tried that stay within all of these.
TRIED_TERMS, TRIED_DEGREE, EVENTS_PER_TERM = 300, 10, 4
# So few terms then learn nothing more from further events.
MOST_EVENTS = 1_000_000


class PolynomialOptions(Options):
    """A polynomial fitted by least squares: to the targets, or to 1 and 0 for the classes."""

    degree: int | None = Field(
        None, ge=0, le=20, description="Default: the best on the validation events."
    )
    l2: float = Field(0, ge=0, description="Penalty on the squares of the coefficients.")


def fit(train: Events, validation: Events, options: PolynomialOptions, context: Context) -> Fit:
    if options.degree is None:
        train = thinned(train, MOST_EVENTS)
    mean, covariance = mean_and_covariance(train)
    # Polynomials of a degree stay so under a linear map, and in this basis they are well behaved.
    basis = whitening(covariance)
    whiten, width = Affine(basis, -basis @ mean), len(basis)
    degrees = _degrees(options, width, train.weight.sum())
    design = Chain.of(whiten, _monomials(width, degrees[-1]))
    truth = _truth(validation, context)
    outputs = len(truth)
    size = 1 + design.outputs(len(mean)) + outputs
    factor = _with_events(np.zeros((size, size)), design, train, context)

    def solve(degree: int, factor: Array) -> Predictor:
        # Terms are in order of degree, so the leading block is the factor of each lower degree.
        terms = comb(width + degree, degree)
        ridge = np.sqrt(options.l2) * np.eye(terms)[1:]
        left = np.vstack([factor[:terms, :terms], ridge])
        right = np.vstack([factor[:terms, -outputs:], np.zeros((terms - 1, outputs))])
        scale = 1 / np.maximum(np.linalg.norm(left, axis=0), 1e-300)
        solution = np.linalg.lstsq(left * scale, right, rcond=1e-12)[0].T * scale
        return Chain.of(whiten, _monomials(width, degree), Affine(solution[:, 1:], solution[:, 0]))

    def validation_error(degree: int) -> float:
        residual = outputs_for(solve(degree, factor), validation, context.threads) - truth
        return float(np.log(residual**2 @ validation.weight + 1e-300).sum())

    degree = min(degrees, key=validation_error)
    held_out = outputs_for(solve(degree, factor), validation, context.threads)
    # The validation events have served, and the coefficients can learn from them too.
    predictor = solve(degree, _with_events(factor, design, validation, context))
    return Fit(predictor, Findings({"degree": degree}), "smooth", held_out=held_out)


def _degrees(options: PolynomialOptions, width: int, events: float) -> list[int]:
    if options.degree is None:
        most = min(TRIED_TERMS, events // EVENTS_PER_TERM)
        return [1, *(d for d in range(2, TRIED_DEGREE + 1) if comb(width + d, d) <= most)]
    if (terms := comb(width + options.degree, width)) > MOST_TERMS:
        raise UserError(
            f"degree {options.degree} in {width} variables has {terms:,} terms; "
            f"the limit is {MOST_TERMS:,}"
        )
    return [options.degree]


def _monomials(width: int, degree: int) -> Monomials:
    terms = [
        t for d in range(1, degree + 1) for t in combinations_with_replacement(range(width), d)
    ]
    position = {term: k for k, term in enumerate(terms)}
    return Monomials(
        np.array([position.get(term[:-1], -1) for term in terms], np.int32),
        np.array([term[-1] for term in terms], np.int32),
    )


def _truth(events: Events, context: Context) -> Array:
    if context.task == "regression":
        return events.target
    classes = [SIGNAL] if context.task == "classification" else range(context.classes)
    return np.array([events.label == label for label in classes], float)


def _with_events(factor: Array, design: Predictor, events: Events, context: Context) -> Array:
    """Add events to R of the weighted [1, terms, truth] = QR, which is all that the fit needs."""
    for rows in blocks(len(events), 4096):
        some = events.take(rows)
        columns = np.vstack([np.ones(len(some)), design.predict(some.x), _truth(some, context)])
        factor = dtpqrt(0, min(len(factor), 32), factor, (columns * some.weight**0.5).T)[0]
    return factor


METHOD = Method(PolynomialOptions, fit, ("classification", "multiclass", "regression"))
