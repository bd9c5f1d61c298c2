"""The options of TMVA's networks: MLP (also CFMlpANN and TMlpANN), and dense DL and DNN."""

import re
from typing import Any

from mvatool.errors import UserError
from mvatool.interop.options.string import OptionString

ACTIVATIONS = {"sigmoid": "sigmoid", "tanh": "tanh", "relu": "relu"}
FIXED_SEED = "the job's `seed` starts the weights, and its validation events are used"


def mlp(string: OptionString) -> dict[str, Any]:
    plain = {"prepare": "none", "ensemble": 1}
    is_deep = string.has("Layout") or string.has("TrainingStrategy")
    return plain | (_deep(string) if is_deep else _classic(string))


def bnn(string: OptionString) -> dict[str, Any]:
    options = _shape(string)
    string.differs(
        "the posterior is sampled, not approximated by a regulator",
        "NCycles TrainingMethod UseRegulator UpdateLimit LearningRate DecayRate Convergence* "
        "BPMode BatchSize ResetStep Tau RandomSeed",
    )
    return options | {"prepare": "none"}


def _shape(string: OptionString) -> dict[str, Any]:
    # TMVA itself overrides EstimatorType: cross-entropy for classes, squares for regression.
    string.skip("TestRate EpochMonitoring CalculateErrors EstimatorType SamplingEpoch")
    string.skip("SamplingImportance SamplingTraining SamplingTesting")
    string.only(NeuronInputType="sum", Sampling=1, WeightRange=1)
    layers = string.text("HiddenLayers", "N,N-1").split(",")
    return {
        "hidden": [_units(layer, string) for layer in layers],
        "activation": string.choice("NeuronType", "sigmoid", ACTIVATIONS),
    }


def _units(text: str, string: OptionString) -> int:
    """A number, or N+5, 2*N or (N+5)*2, where N is the number of variables."""
    if re.fullmatch(r"[0-9]{1,9}", text):
        return int(text)
    number = "[0-9]{1,4}"
    form = rf"(?:({number})\*)?(\()?N([+-]{number})?(?(2)\)|(?![*]))(?:\*({number}))?|N\*({number})"
    if not (match := re.fullmatch(form, text, re.IGNORECASE)):
        raise UserError(f"cannot read '{text}' as a number of units")
    before, bracket, shift, after, alone = (match[k] for k in range(1, 6))
    factor = int(before or 1) * int(after or alone or 1)
    return factor * string.job.variables + int(shift or 0) * (factor if bracket else 1)


def _classic(string: OptionString) -> dict[str, Any]:
    options = _shape(string) | {"epochs": string.count("NCycles", 500)}
    key = "LearningMethod" if string.has("LearningMethod") else "TrainingMethod"
    options["optimiser"] = string.choice(
        key, "BP", {"BP": "sgd", "Stochastic": "sgd", "BFGS": "lbfgs"}
    )
    if options["optimiser"] == "sgd":
        is_batched = string.choice("BPMode", "sequential", {"sequential": False, "batch": True})
        size = string.count("BatchSize", -1)
        options["batch"] = (size if size > 0 else "all") if is_batched else 1
        options["learning_rate"] = string.number("LearningRate", 0.02)
        options["learning_rate_decay"] = string.number("DecayRate", 0.01)
        string.skip("ResetStep Tau")
    else:
        string.skip("BPMode BatchSize LearningRate DecayRate")
        string.differs("BFGS keeps a limited memory", "ResetStep Tau")
    options["early_stopping"] = string.count("ConvergenceTests", -1) > 0
    if options["early_stopping"]:
        string.differs("early stopping has its own patience", "ConvergenceImprove")
    string.skip("ConvergenceImprove")
    options["relevance"] = string.flag("UseRegulator", False)
    if options["relevance"]:
        string.differs("the regulator is automatic relevance determination", "UpdateLimit")
    else:
        options["weight_decay"] = 0
    string.differs(FIXED_SEED, "RandomSeed ValidationFraction UpdateLimit")
    return options


def _deep(string: OptionString) -> dict[str, Any]:
    string.skip("Architecture")
    string.only(InputLayout="0|0|0", BatchLayout="0|0|0")
    regression = string.job.task == "regression"
    losses = ["SUMOFSQUARES", "CROSSENTROPY"] if regression else ["CROSSENTROPY", "MUTUALEXCLUSIVE"]
    string.choice("ErrorStrategy", "CROSSENTROPY", dict.fromkeys(losses))
    options = _layout(string) | _strategy(string)
    string.differs(FIXED_SEED, "RandomSeed WeightInitialization ValidationSize")
    return options


def _layout(string: OptionString) -> dict[str, Any]:
    *layers, last = string.text("Layout", "SOFTSIGN|(N+100)*2,LINEAR").lower().split(",")
    hidden, activations = [], set()
    for layer in layers:
        parts = layer.removeprefix("dense|").split("|")
        names = [part for part in parts if part in ACTIVATIONS]
        if len(parts) != 2 or len(names) != 1:
            raise UserError(
                f"the layer '{layer}' has no equivalent. Dense TANH, RELU and SIGMOID ones have."
            )
        activations.add(names[0])
        hidden.append(_units(parts[parts[0] in names], string))
    if len(activations) != 1 or "linear" not in last.split("|"):
        raise UserError("Layout must have hidden layers with one activation, and end in LINEAR")
    return {"hidden": hidden, "activation": activations.pop()}


def _strategy(string: OptionString) -> dict[str, Any]:
    text = string.text("TrainingStrategy", "LearningRate=1e-3,ConvergenceSteps=100")
    if "|" in text:
        raise UserError("a TrainingStrategy of several phases has no equivalent; keep one")
    string.add(text, separator=",")
    string.skip("TestRepetitions Repetitions Multithreading")
    string.only(Regularization="None", ADAM_beta1=0.9, ADAM_beta2=0.999)
    optimiser = string.choice("Optimizer", "ADAM", {"ADAM": "adam", "SGD": "sgd"})
    if optimiser == "sgd":
        string.only(Momentum=0)
    string.skip(
        "Momentum WeightDecay"
    )  # Adam has no use for one, nor Regularization=None for the other.
    on_inputs, *on_hidden = string.text("DropConfig", "0").split("+")
    try:
        dropout = {float(rate) for rate in on_hidden} or {0.0}
        is_uniform = float(on_inputs or 0) == 0 and len(dropout) == 1
    except ValueError:
        is_uniform = False
    if not is_uniform:
        raise UserError("DropConfig must be 0 for the inputs, and then one rate for all layers")
    string.differs("early stopping has its own patience", "ConvergenceSteps")
    return {
        "optimiser": optimiser,
        "learning_rate": string.number("LearningRate", 1e-5),
        "learning_rate_decay": 0,
        "batch": string.count("BatchSize", 30),
        "epochs": string.count("MaxEpochs", 2000),
        "dropout": dropout.pop(),
        "weight_decay": 0,
        "relevance": False,
    }
