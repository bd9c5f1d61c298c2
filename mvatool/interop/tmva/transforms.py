"""TMVA's variable transforms, as predictors.

TMVA rounds to float32 after each step. That is repeated here, since a tree's cut often lies exactly
on a transformed value of a discrete variable.
"""

from collections.abc import Sequence
from xml.etree.ElementTree import Element

import numpy as np

from mvatool.events import Array
from mvatool.interop.source import unsupported
from mvatool.interop.tmva.document import Setup, child, finder, numbers
from mvatool.interop.tmva.pdf import centres, read_pdf
from mvatool.model.combinations import Chain, Select, Stack
from mvatool.model.elementwise import Elementwise
from mvatool.model.foreign import Interpolation
from mvatool.model.limits import limit
from mvatool.model.linear import Affine
from mvatool.model.predictor import Predictor, require
from mvatool.model.transforms import QuantileMap

NAMES = ("Normalize", "Decorrelation", "PCA", "Gauss", "Uniform")
ALL_CLASSES = -1
MOST_TRANSFORMS = 20
ROUND = Elementwise("float32")


def select(rows: Sequence[int]) -> Select:
    return Select(np.array(rows, np.int32))


def of_variables(setup: Setup, label: int = ALL_CLASSES) -> list[Predictor]:
    """The steps that lead to the method's inputs, as they were fitted on one class or on all."""
    steps = []
    for transform in _transforms(setup):
        columns, source, place, total = _selection(transform, setup, "Variable")
        name = transform.attrib["Name"]
        if name in ("Decorrelation", "PCA") and len(columns) < total:
            raise unsupported(f"a {name} transform that mixes in targets or spectators")
        if not columns:
            continue
        if name == "Normalize":
            step = _normalise(transform, label, columns)
        elif name == "Decorrelation":
            step = Affine(_square(transform, "Matrix", label, total), np.zeros(total))
        elif name == "PCA":
            axes = _square(transform, "Eigenvectors", label, total).T.copy()
            step = Affine(axes, -axes @ numbers(_block(transform, "Statistics", label), total))
        else:
            step = _cumulative(transform, label, columns)
        steps.append(_on_rows(Chain.of(step, ROUND), source, place, len(setup.variables)))
    return steps


def back_to_targets(setup: Setup) -> list[Predictor]:
    """The steps from a regression's outputs to the targets' own units."""
    steps: list[Predictor] = [ROUND]
    for transform in reversed(_transforms(setup)):
        columns, source, place, _ = _selection(transform, setup, "Target")
        if columns:
            undo = _denormalise if transform.attrib["Name"] == "Normalize" else _quantiles
            steps += _on_rows(undo(transform, columns), place, source, len(setup.scores)), ROUND
    return steps


def _transforms(setup: Setup) -> list[Element]:
    found = [t for t in setup.element.findall("Transformations/*") if t.attrib["Name"] != "Id"]
    limit(len(found), MOST_TRANSFORMS, "transforms")
    for transform in found:
        if transform.attrib["Name"] not in NAMES:
            raise unsupported(f"TMVA's transform '{transform.attrib['Name']}'")
    return found


def _selection(
    transform: Element, setup: Setup, kind: str
) -> tuple[list[int], list[int], list[int], int]:
    """Which of the transform's columns are of this kind, the rows that they come from and go to,
    and how many columns it has in all."""
    declared = setup.variables if kind == "Variable" else setup.targets
    selection = transform.find("Selection")
    if selection is None:  # Before TMVA 4.1: all variables, and for Normalize the targets too.
        targets = len(setup.targets) if transform.attrib["Name"] == "Normalize" else 0
        rows = list(range(len(declared) if kind == "Variable" else targets))
        first = 0 if kind == "Variable" else len(setup.variables)
        return [first + row for row in rows], rows, rows, len(setup.variables) + targets
    inputs, outputs = (list(child(selection, tag)) for tag in ("Input", "Output"))
    if [each.get("Type") for each in inputs] != [each.get("Type") for each in outputs]:
        raise unsupported("a transform that exchanges variables, targets and spectators")
    columns = [k for k, each in enumerate(inputs) if each.get("Type") == kind]
    find = finder(declared)
    source, place = (
        [find(side[k].get("Label"), side[k].get("Expression")) for k in columns]
        for side in (inputs, outputs)
    )
    require(len(set(place)) == len(place), "a transform writes to a variable twice")
    return columns, source, place, len(inputs)


def _on_rows(step: Predictor, source: list[int], place: list[int], width: int) -> Predictor:
    """The inputs, with those at `place` replaced by the step's outputs for those at `source`."""
    if source == place == list(range(width)):
        return step
    rows = [width + place.index(row) if row in place else row for row in range(width)]
    return Chain.of(Stack((Chain(()), Chain.of(select(source), step))), select(rows))


def _block(parent: Element, tag: str, label: int) -> Element:
    """One for each class comes first, and then the one for all."""
    blocks = parent.findall(tag)
    require(blocks, f"a transform lacks <{tag}>")
    return blocks[min(label, len(blocks) - 1)]


def _square(transform: Element, tag: str, label: int, size: int) -> Array:
    return numbers(_block(transform, tag, label), size * size).reshape(size, size)


def _diagonal(factor: Array | float, offset: Array | float) -> Affine:
    factors, offsets = np.broadcast_arrays(factor, offset)
    return Affine(np.diag(factors.astype(float)), offsets.astype(float))


def _ranges(transform: Element, label: int, columns: list[int]) -> tuple[Array, Array]:
    ranges = _block(transform, "Class", label).findall("*/*")
    ends = [[float(ranges[k].attrib[end]) for k in columns] for end in ("Min", "Max")]
    low, high = np.array(ends, np.float32)
    return low, high


def _scales_only(transform: Element) -> bool:
    return transform.get("UseOffsetOrNot") == "NoOffset"


def _normalise(transform: Element, label: int, columns: list[int]) -> Predictor:
    low, high = _ranges(transform, label, columns)
    if _scales_only(transform):
        return _diagonal(1 / np.maximum(abs(low), abs(high)).astype(float), 0)
    shift, scale = _diagonal(1, -low), _diagonal(1 / (high - low), 0)
    return Chain.of(shift, ROUND, scale, ROUND, _diagonal(np.full(len(low), 2), -1))


def _denormalise(transform: Element, columns: list[int]) -> Predictor:
    low, high = _ranges(transform, ALL_CLASSES, columns)
    if _scales_only(transform):
        return _diagonal(np.maximum(abs(low), abs(high)), 0)
    shift, scale = _diagonal(np.ones(len(low)), 1), (2 / (high - low)).astype(float)
    return Chain.of(shift, ROUND, _diagonal(1 / scale, 0), ROUND, _diagonal(1, low))


def _histograms(transform: Element, label: int, columns: list[int]) -> Interpolation:
    variables = transform.findall("Variable")
    pdfs = [read_pdf(child(_block(variables[k], "*", label), "PDF"), False) for k in columns]
    low, high, contents, stepwise = zip(*pdfs, strict=True)
    return Interpolation(np.array(low), np.array(high), contents, np.array(stepwise), False)


def _cumulative(transform: Element, label: int, columns: list[int]) -> Predictor:
    function = "share" if transform.get("FlatOrGauss") == "Flat" else "normal_quantile"
    return Chain.of(_histograms(transform, label, columns), Elementwise(function))


def _quantiles(transform: Element, columns: list[int]) -> Predictor:
    shares, knots, values = _histograms(transform, ALL_CLASSES, columns), [], []
    for low, high, content in zip(shares.low, shares.high, shares.contents, strict=True):
        # TMVA starts at the underflow bin. The slight tilt keeps a plateau's knots in order.
        bins = len(content) + 1
        knots.append(np.maximum.accumulate(np.append(0.0, content)) + np.arange(bins) * 1e-15)
        values.append(centres(low - (high - low) / len(content), high, bins))
    inverse = QuantileMap(tuple(knots), tuple(values))
    flat = transform.get("FlatOrGauss") == "Flat"
    return inverse if flat else Chain.of(Elementwise("normal_share"), inverse)
