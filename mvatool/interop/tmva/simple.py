"""TMVA's Fisher, LD, Likelihood and Cuts."""

import numpy as np

from mvatool.errors import UserError
from mvatool.interop.tmva import transforms
from mvatool.interop.tmva.document import Setup, child
from mvatool.interop.tmva.pdf import read_pdf
from mvatool.interop.trees import above, first_match, forest_of
from mvatool.model.combinations import Chain, Stack
from mvatool.model.foreign import Interpolation, Refusal, TmvaLikelihood
from mvatool.model.linear import Affine
from mvatool.model.predictor import Predictor, require


def read_linear(setup: Setup) -> Predictor:
    """Coefficient 0 is the offset."""
    table = np.full((len(setup.scores), len(setup.variables) + 1), np.nan)
    for each in setup.weights.findall("Coefficient"):
        output, term = (
            int(each.get("IndexOut", 0)),
            int(each.get("Index") or each.attrib["IndexCoeff"]),
        )
        require(output in range(len(table)) and term in range(table.shape[1]), "a bad coefficient")
        table[output, term] = float(each.attrib["Value"])
    require(np.isfinite(table).all(), "a coefficient is absent or not finite")
    return Affine(table[:, 1:].copy(), table[:, 0].copy())


def read_likelihood(setup: Setup) -> tuple[Predictor, Predictor]:
    """The transforms, which unlike other methods' are made once for each class, and the ratio."""
    descriptors = setup.weights.findall("PDFDescriptor")
    require(len(descriptors) == 2 * len(setup.variables), "a variable lacks a density")
    pdfs = [read_pdf(child(descriptor, "PDF"), True) for descriptor in descriptors]
    low, high, contents, _ = zip(*pdfs[0::2], *pdfs[1::2], strict=True)
    stepwise = np.array([signal.stepwise for signal in pdfs[0::2]] * 2)
    labels = (
        setup.classes.index(name) if name in setup.classes else default
        for default, name in enumerate(("Signal", "Background"))
    )
    for_each = Stack(tuple(Chain.of(*transforms.of_variables(setup, label)) for label in labels))
    return for_each, Chain.of(
        Interpolation(np.array(low), np.array(high), contents, stepwise, True),
        TmvaLikelihood(setup.flag("TransformOutput", False)),
    )


def read_cuts(setup: Setup) -> Predictor:
    """1 inside the box that the Reader takes for the wanted efficiency, and 0 outside."""
    signal_efficiency = setup.wishes.signal_efficiency
    if signal_efficiency is None:
        return Refusal(
            "TMVA's Cuts has a selection for each signal efficiency. Choose one with "
            "--signal-efficiency, or from Python with load(path, signal_efficiency=0.7)."
        )
    if not 0 < signal_efficiency <= 1:
        raise UserError(
            f"the signal efficiency must be above 0 and at most 1, not {signal_efficiency}"
        )
    boxes = setup.weights.findall("Bin")
    # The Reader counts the efficiency's bin from one, and the boxes from zero.
    box = child(boxes[min(int(len(boxes) * signal_efficiency) + 1, len(boxes) - 1)], "Cuts")
    rules = [
        (variable, float(above(float(box.attrib[f"cut{end}_{variable}"]))), end == "Max", 0.0)
        for variable in range(len(setup.variables))
        for end in ("Min", "Max")
    ]
    return forest_of([first_match(rules, 1)], 0, 0)
