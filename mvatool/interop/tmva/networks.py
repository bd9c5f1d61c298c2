"""TMVA's networks: MLP, and the dense layers of DNN and DL."""

from xml.etree.ElementTree import Element

import numpy as np

from mvatool.events import Array
from mvatool.interop.source import unsupported
from mvatool.interop.tmva.document import Setup, child, numbers
from mvatool.model.combinations import Chain
from mvatool.model.elementwise import Elementwise
from mvatool.model.limits import limit
from mvatool.model.linear import Affine
from mvatool.model.network import Activation, Network
from mvatool.model.predictor import Predictor, require

NEURON_TYPES: tuple[Activation, ...] = ("linear", "sigmoid", "tanh", "relu", "radial")
# The activations of DNN and DL, by their numbers: a Network's own, then those that it lacks.
DENSE_ACTIVATIONS: dict[int, Activation] = {0: "linear", 1: "relu", 2: "sigmoid", 3: "tanh"}
RARE_ACTIVATIONS = {4: "abs", 5: "softsign", 6: "bell"}
MOST_NORMALISED = 10_000  # They become a square matrix.


def read_mlp(setup: Setup) -> Predictor:
    wanted, combination = (
        setup.option("NeuronType", "sigmoid"),
        setup.option("NeuronInputType", "sum"),
    )
    hidden = next((name for name in NEURON_TYPES if name == wanted), None)
    if hidden is None or combination not in ("sum", "sqsum", "abssum"):
        raise unsupported(f"an MLP with NeuronType={wanted} and NeuronInputType={combination}")
    last: Activation = "sigmoid" if setup.option("EstimatorType", "MSE") == "ce" else "linear"
    # A layer's neurons list their outgoing weights, and the last neuron is the bias. Before TMVA
    # 4.1 the layers stood directly in <Weights>.
    layers = list(setup.weights.iter("Layer"))[:-1]
    require(layers, "the network has no layers")
    steps: list[Predictor] = []
    for layer in layers:
        table = np.array([numbers(neuron) for neuron in layer.findall("Neuron")], np.float32)
        table = table.T.astype(float)
        if combination != "sum":
            steps.append(Elementwise("square" if combination == "sqsum" else "abs"))
            table = steps[-1].predict(table)
        _add_layer(steps, table[:, :-1], table[:, -1], last if layer is layers[-1] else hidden)
    return Chain.of(*steps)


def read_dense(setup: Setup) -> Predictor:
    steps: list[Predictor] = []
    linear = setup.kind == "DNN" and setup.repeats_fault("leaves out the activations of a DNN")
    for layer in setup.weights:
        if layer.tag in ("Layer", "DenseLayer"):
            _add_dense(steps, layer, 0 if linear else int(layer.attrib["ActivationFunction"]))
        elif layer.tag == "BatchNormLayer":
            steps.append(_batch_normalisation(layer))
        else:
            raise unsupported(f"a network with a {layer.tag}; only dense layers are read")
    require(steps, "the network has no layers")
    output = setup.weights.attrib["OutputFunction"]
    if output not in (("M",) if setup.task == "multiclass" else ("I", "S")):
        raise unsupported(f"a {setup.task} network with OutputFunction '{output}'")
    if output == "S":
        width = len(setup.scores)
        _add_layer(steps, np.eye(width), np.zeros(width), "sigmoid")
    return Chain.of(*steps)


def _add_layer(steps: list[Predictor], weights: Array, biases: Array, name: Activation) -> None:
    last = steps[-1] if steps else None
    before = Network((), (), ())
    if isinstance(last, Network):
        before = last
        steps.pop()
    all_weights, all_biases = (*before.weights, weights.copy()), (*before.biases, biases.copy())
    steps.append(Network(all_weights, all_biases, (*before.activations, name)))


def _add_dense(steps: list[Predictor], layer: Element, number: int) -> None:
    biases = numbers(child(layer, "Biases"))
    if number not in DENSE_ACTIVATIONS.keys() | RARE_ACTIVATIONS.keys():
        raise unsupported(f"a layer with ActivationFunction {number}")
    weights = numbers(child(layer, "Weights")).reshape(len(biases), -1)
    _add_layer(steps, weights, biases, DENSE_ACTIVATIONS.get(number, "linear"))
    if number in RARE_ACTIVATIONS:
        steps.append(Elementwise(RARE_ACTIVATIONS[number]))


def _batch_normalisation(layer: Element) -> Affine:
    tags = ("Training-mu", "Training-variance", "Gamma", "Beta")
    mean, variance, gamma, beta = np.array([numbers(child(layer, tag)) for tag in tags])
    limit(len(mean), MOST_NORMALISED, "units in a batch normalisation")
    factor = gamma / np.sqrt(variance + float(layer.attrib["Epsilon"]))
    return Affine(np.diag(factor), beta - factor * mean)
