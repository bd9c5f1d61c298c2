"""Linear models and networks as TMVA's MLP.

That has one activation for all hidden units, and float32 weights, but sums in double. Three layers
in front of the model's own put the stored fill value in place of each marker. They pass every
input on twice, so that the next layer can give it the two halves of a double weight.
"""

import numpy as np
from scipy.linalg import block_diag

from mvatool.errors import UserError
from mvatool.events import Array, Task
from mvatool.interop.export.graph import calibration_as_network
from mvatool.model.calibration import Calibration
from mvatool.model.combinations import Chain, Stack
from mvatool.model.fill import Fill
from mvatool.model.linear import Affine
from mvatool.model.network import Network
from mvatool.model.polynomial import Monomials
from mvatool.model.predictor import Predictor

# tanh(TINY * x) is exactly TINY * x in double, for x up to LARGEST_MARKER and somewhat beyond.
TINY, LARGEST_MARKER = 2.0**-60, 1e9
SATURATED = 32.0  # tanh of this is exactly 1

# The hidden activation comes between each two of these, and none after the last.
Layers = list[Affine]


def write_mlp(predictor: Predictor, task: Task, markers: Array) -> str:
    steps = list(predictor.steps) if isinstance(predictor, Chain) else [predictor]
    fill = steps[0]
    if not isinstance(fill, Fill):
        raise _cannot_hold(fill)
    rest, inputs = Chain(tuple(steps[1:])), fill.outputs(len(markers))
    activation = "ReLU" if "relu" in _activations(rest) else "tanh"
    own = _layers(rest, inputs, activation)
    *front, read_out = (_front_of_relu if activation == "ReLU" else _front_of_tanh)(markers)
    first = _merged(_merged(read_out, _filling(fill)), own[0])
    layers = [*front[:-1], *_in_two_halves(front[-1], first, activation), *own[1:]]
    if max(np.abs(layer.matrix).max() for layer in layers) > np.finfo(np.float32).max:
        raise UserError("a weight is too large for TMVA's float32; rescale the smallest variables")
    options = {
        "NeuronType": activation,
        "EstimatorType": "CE" if task == "classification" else "MSE",
    }
    tables = [np.vstack([layer.matrix.T, layer.offset]) for layer in layers]
    lines = [
        "<Options>",
        *(
            f'  <Option name="{key}" modified="Yes">{value}</Option>'
            for key, value in options.items()
        ),
        "</Options>",
        f'<Weights><Layout NLayers="{len(layers) + 1}">',
    ]
    for number, table in enumerate([*tables, np.zeros((len(layers[-1].offset), 0))]):
        lines.append(f'<Layer Index="{number}" NNeurons="{len(table)}">')
        for weights in table.astype(np.float32).tolist():
            listed = " ".join(f"{weight:.9g}" for weight in weights)
            lines.append(f'  <Neuron NSynapses="{len(weights)}">{listed}</Neuron>')
        lines.append("</Layer>")
    return "\n".join([*lines, "</Layout></Weights>"])


def _cannot_hold(step: Predictor) -> UserError:
    return UserError(
        f"TMVA cannot hold this model's step '{type(step).__name__}'. It holds `bdt`, `forest`, "
        "`tree`, `fisher`, `logistic`, `rulefit` with `terms: rules`, and `mlp` trained with "
        "{prepare: none, transform: [normalise], activation: tanh} (or sigmoid or relu; not the "
        "transforms gauss and uniform, nor `loss: quadratic` for classes). Or use --to cpp."
    )


def _activations(predictor: Predictor) -> set[str]:
    match predictor:
        case Chain(parts) | Stack(parts):
            return {name for part in parts for name in _activations(part)}
        case Network():
            return set(predictor.activations)
    return set()


def _merged(first: Affine, second: Affine) -> Affine:
    return Affine(second.matrix @ first.matrix, second.matrix @ first.offset + second.offset)


def _followed(before: Layers, after: Layers) -> Layers:
    return [*before[:-1], _merged(before[-1], after[0]), *after[1:]]


def _linear(matrix: Array, offset: Array | float = 0.0) -> Affine:
    return Affine(np.asarray(matrix, float), np.zeros(len(matrix)) + offset)


def _layers(predictor: Predictor, inputs: int, activation: str) -> Layers:
    layers = [_linear(np.eye(inputs))]
    match predictor:
        case Affine():
            return [predictor]
        case Monomials(parent, variable) if np.all(parent < 0):
            return [_linear(np.eye(inputs)[variable])]
        case Calibration():
            return _layers(calibration_as_network(predictor, inputs), inputs, activation)
        case Chain(steps):
            for step in steps:
                layers = _followed(layers, _layers(step, len(layers[-1].offset), activation))
        case Stack(members):
            return _side_by_side(
                [_layers(each, inputs, activation) for each in members], activation
            )
        case Network(weights, biases, names):
            for matrix, offset, name in zip(weights, biases, names, strict=True):
                layers = _followed(layers, [_linear(matrix, offset.astype(float))])
                layers = _followed(layers, _activation(name, len(offset), activation))
        case _:
            raise _cannot_hold(predictor)
    return layers


def _activation(name: str, units: int, activation: str) -> Layers:
    same = np.eye(units)
    if name == "linear":
        return [_linear(same)]
    if name == activation.lower():
        return [_linear(same), _linear(same)]
    if name == "sigmoid" and activation == "tanh":
        return [_linear(same / 2), _linear(same / 2, 0.5)]
    raise UserError(
        f"TMVA's MLP cannot hold the activation {name} here. Train with {{prepare: none, "
        "transform: [normalise], activation: tanh} (or sigmoid or relu), or use --to cpp."
    )


def _side_by_side(members: list[Layers], activation: str) -> Layers:
    """The shallower ones get layers that pass their outputs on unchanged."""
    for layers in members:
        while len(layers) < max(map(len, members)):
            same = np.eye(len(layers[-1].offset))
            both = np.vstack([same, -same])
            into, back = (both, both.T) if activation == "ReLU" else (same * TINY, same / TINY)
            layers[:] = _followed(layers, [_linear(into), _linear(back)])
    return [
        Affine(
            block_diag(*(each.matrix for each in level))
            if depth
            else np.vstack([each.matrix for each in level]),
            np.concatenate([each.offset for each in level]),
        )
        for depth, level in enumerate(zip(*members, strict=True))
    ]


def _steepness(markers: Array) -> Array:
    """A power of two that makes at least 2 * SATURATED of one float32 step from each marker."""
    step: Array = np.spacing(np.abs(markers)).astype(float)
    return np.minimum(4 * SATURATED / step, 2.0**126)


def _front_of_tanh(markers: Array) -> Layers:
    """Ends in each input, or 0 if it is the marker, and then in whether it is."""
    same, none, marker = np.eye(len(markers)), np.zeros(len(markers)), markers.astype(float)
    steep, edge = _steepness(markers), none + SATURATED
    sign_and_value = _linear(
        np.vstack([np.diag(steep), same * TINY]), np.append(-steep * marker, none)
    )
    # The two steps are equal unless the sign is 0. They cancel before a value is added.
    steps = np.kron([[2 * SATURATED, 0], [2 * SATURATED, 0], [0, 1]], same)
    half = np.diag(marker) * TINY / 2
    cleared = np.block([[-half, half, same], [same * TINY / 2, -same * TINY / 2, 0 * same]])
    return [
        sign_and_value,
        _linear(steps, np.concatenate([edge, -edge, none])),
        _linear(cleared),
        _linear(np.eye(2 * len(markers)) / TINY),
    ]


def _front_of_relu(markers: Array) -> Layers:
    """The same, with each value as its positive and negative parts."""
    same, none, marker = np.eye(len(markers)), np.zeros(len(markers)), markers.astype(float)
    steep, zero = np.diag(_steepness(markers)), 0 * same
    parts = _linear(
        np.kron([[1], [-1], [1], [-1]], same), np.concatenate([none, none, -marker, marker])
    )
    is_marker = np.block(
        [[same, zero, zero, zero], [zero, same, zero, zero], [zero, zero, -steep, -steep]]
    )
    cleared = np.kron([[1, 0, -2 * LARGEST_MARKER], [0, 1, -2 * LARGEST_MARKER], [0, 0, 1]], same)
    return [
        parts,
        _linear(is_marker, np.concatenate([none, none, none + 1])),
        _linear(cleared),
        _linear(np.kron([[1, -1, 0], [0, 0, 1]], same)),
    ]


def _filling(fill: Fill) -> Affine:
    same = np.eye(len(fill.value))
    flags = same[fill.flagged]
    return _linear(np.block([[same, np.diag(fill.value)], [0 * flags, flags]]))


def _in_two_halves(before: Affine, layer: Affine, activation: str) -> Layers:
    """`before` with each unit twice and a constant one, for what float32 leaves of `layer`."""
    matrix, offset = (
        part.astype(np.float32).astype(float) for part in (layer.matrix, layer.offset)
    )
    one = SATURATED if activation == "tanh" else 1.0
    doubled = np.vstack([before.matrix, before.matrix, np.zeros_like(before.matrix[:1])])
    return [
        Affine(doubled, np.concatenate([before.offset, before.offset, [one]])),
        Affine(np.column_stack([matrix, layer.matrix - matrix, layer.offset - offset]), offset),
    ]
