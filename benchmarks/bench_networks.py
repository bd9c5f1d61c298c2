"""Neural networks

Training is Adam on batches of 256 from 200,000 events of 28 variables, with ReLU units. mvatool's
time is the whole fit, validation after every epoch included; PyTorch's is its bare loop over
ready tensors, with fused Adam. Scoring is the same network on a million events in memory, which
ONNX Runtime gets in the chunks that suit it best.
"""

from functools import partial

import numpy as np
import onnxruntime
import torch
from onnx import TensorProto, helper, numpy_helper
from sklearn.metrics import roc_auc_score
from threadpoolctl import threadpool_limits

from benchmarks.harness import Row, seconds, synthetic, two_thread_row
from mvatool.events import SIGNAL, Events
from mvatool.methods.base import Context
from mvatool.methods.networks import mlp
from mvatool.model.predictor import predict_in_blocks

TRAINING, VALIDATION, TEST = 200_000, 10_000, 50_000
BATCH, EPOCHS, RATE = 256, 8, 0.002
SCORED = 1_000_000


def train_ours(train, validation, width, threads):
    options = mlp.MlpOptions(
        hidden=(width, width),
        activation="relu",
        prepare="none",
        batch=BATCH,
        epochs=EPOCHS,
        early_stopping=False,
        learning_rate=RATE,
        learning_rate_decay=0,
    )
    return mlp.fit(train, validation, options, Context("classification", (), threads=threads))


def train_torch(x, is_signal, width):
    torch.manual_seed(0)
    linear, relu = torch.nn.Linear, torch.nn.ReLU
    network = torch.nn.Sequential(
        linear(x.shape[1], width), relu(True), linear(width, width), relu(True), linear(width, 1)
    )
    optimiser = torch.optim.Adam(network.parameters(), RATE, fused=True)
    for _ in range(EPOCHS):
        order = torch.randperm(len(x))
        for inputs, truth in zip(x[order].split(BATCH), is_signal[order].split(BATCH), strict=True):
            optimiser.zero_grad()
            torch.nn.functional.binary_cross_entropy_with_logits(network(inputs), truth).backward()
            optimiser.step()
    return network


def onnx_session(network, threads):
    """A graph of nothing but Gemm and Relu, which ONNX Runtime fuses."""
    nodes, constants, name = [], [], "x"
    for k, (weights, biases) in enumerate(zip(network.weights, network.biases, strict=True)):
        constants += [numpy_helper.from_array(weights, f"w{k}")]
        constants += [numpy_helper.from_array(biases, f"b{k}")]
        nodes.append(
            helper.make_node("Gemm", [name, f"w{k}", f"b{k}"], [name := f"z{k}"], transB=1)
        )
        if network.activations[k] == "relu":
            nodes.append(helper.make_node("Relu", [name], [name := f"a{k}"]))
    x, y = (helper.make_tensor_value_info(n, TensorProto.FLOAT, [None, None]) for n in ("x", name))
    graph = helper.make_graph(nodes, "network", [x], [y], constants)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = threads
    return onnxruntime.InferenceSession(model.SerializeToString(), settings)


def scoring_row(name, network, threads):
    x = np.random.default_rng(1).standard_normal((28, SCORED), np.float32)
    rows, session = np.ascontiguousarray(x.T), onnx_session(network, threads)

    def in_chunks(size):
        parts = [session.run(None, {"x": rows[k : k + size]})[0] for k in range(0, SCORED, size)]
        return np.vstack(parts)

    ours, scores = seconds(lambda: predict_in_blocks(network, x, threads))
    timings = [seconds(lambda size=size: in_chunks(size), 1) for size in (512, 2048, 8192)]
    theirs, expected = min(timings, key=lambda timing: timing[0])
    check = f"log-odds differ by {np.abs(scores - expected.T).max():.0e}"
    return Row(f"Score {name}, {threads} thread(s)", ours, "ONNX Runtime", theirs, 1.5, check)


def rows_for(width, target, train, validation, test):
    name, is_signal, runs = f"28-{width}-{width}-1", test.label == SIGNAL, {}
    x, test_x = torch.tensor(train.x.T.copy()), torch.tensor(test.x.T.copy())
    truth = torch.tensor(train.label == SIGNAL).float()[:, None]
    for threads in (1, 2):
        torch.set_num_threads(threads)
        ours, fit = seconds(lambda n=threads: train_ours(train, validation, width, n), 2)
        theirs, network = seconds(lambda: train_torch(x, truth, width), 1)
        runs[threads] = fit.predictor.predict(test.x)[0]
        scores = runs[threads], network(test_x).detach().numpy()
        check = "AUC {:.4f} and {:.4f}".format(*(roc_auc_score(is_signal, s) for s in scores))
        yield Row(f"Train {name}, {threads} thread(s)", ours, "PyTorch", theirs, target, check)
    check = "same bits" if np.array_equal(runs[1], runs[2]) else "THE SCORES DIFFER"
    one, two = (partial(train_ours, train, validation, width, threads) for threads in (1, 2))
    yield two_thread_row(f"Train {name}", one, two, check)
    for threads in (1, 2):
        yield scoring_row(name, fit.predictor, threads)


def run(folder):
    x, label = synthetic(TRAINING + VALIDATION + TEST)
    events = Events.of((x - x.mean(axis=1, keepdims=True)) / x.std(axis=1, keepdims=True), label)
    parts = [events.take(k) for k in np.split(np.arange(len(events)), [TRAINING, -TEST])]
    train_torch(torch.zeros(BATCH, 28), torch.zeros(BATCH, 1), 8)  # PyTorch's first step is slow.
    with threadpool_limits(1, "blas"):
        for width, target in ((64, 4), (128, 2.5)):
            yield from rows_for(width, target, *parts)
