"""The networks' compiled passes, against plain NumPy in double precision."""

import numpy as np
import pytest
from scipy.special import expit, log_softmax

from mvatool.kernels.backpropagation import (
    DIFFERENTIATE,
    Descent,
    Pace,
    Workspace,
    descend,
    draw_by_weight,
)
from mvatool.methods.base import Context
from mvatool.methods.networks.descent import Plan, minimise
from mvatool.methods.networks.objective import Architecture, Objective

ACTIVATIONS = {
    "sigmoid": expit,
    "tanh": np.tanh,
    "relu": lambda z: np.maximum(z, 0),
    "silu": lambda z: z * expit(z),
}
SHAPE = 0.3
LOSSES = {
    "logistic": lambda z, y: np.logaddexp(0, z) - y * z,
    "softmax": lambda z, y: -y * log_softmax(z, axis=0),
    "quadratic": lambda z, y: (z - y) ** 2 / 2,
    "huber": lambda z, y: np.where(
        abs(z - y) < SHAPE, (z - y) ** 2 / 2, SHAPE * (abs(z - y) - SHAPE / 2)
    ),
    "quantile": lambda z, y: np.maximum(SHAPE * (y - z), (1 - SHAPE) * (z - y)),
}


def forward(architecture, parameters, x):
    layers = zip(architecture.weights(parameters), architecture.biases(parameters), strict=True)
    for k, (weights, biases) in enumerate(layers):
        x = weights @ (ACTIVATIONS[architecture.activation](x) if k else x) + biases[:, None]
    return x


def problem(sizes, activation, loss, events=157):
    rng, architecture = np.random.default_rng(sizes), Architecture(sizes, activation)
    x = rng.standard_normal((sizes[0], events), np.float32)
    target = np.eye(3)[: sizes[-1], rng.integers(3, size=events)]
    objective = Objective(architecture, x, target, rng.uniform(0.5, 2, events), loss, SHAPE)
    parameters = 2 * architecture.initial(rng)
    architecture.biases(parameters)[-1][:] = 0.1
    return objective, parameters


def plain_loss(objective, parameters):
    outputs = forward(objective.architecture, parameters, objective.x.astype(float))
    return LOSSES[objective.loss](outputs, objective.target).sum(axis=0) @ objective.weight


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("hidden", [(), (7,), (5, 17, 3)])
def test_gradients_match_finite_differences(hidden, loss, activation):
    objective, parameters = problem((4, *hidden, 1 if loss == "logistic" else 3), activation, loss)
    value, gradient = objective.loss_and_gradient(parameters, threads=1)
    exact = parameters.astype(float)
    assert value == pytest.approx(plain_loss(objective, exact), rel=1e-5)
    expected = np.zeros(len(exact))  # The padding must have no gradient.
    for k in np.flatnonzero(exact):
        nudge = 1e-7 * (np.arange(len(exact)) == k)
        change = plain_loss(objective, exact + nudge) - plain_loss(objective, exact - nudge)
        expected[k] = change / 2e-7
    np.testing.assert_allclose(gradient, expected, atol=2e-5 * np.abs(expected).max())


@pytest.mark.parametrize("activation", ["silu", "relu"])
@pytest.mark.parametrize("seed", range(25))
def test_any_shape_gives_the_plain_outputs_and_slope(seed, activation):
    rng = np.random.default_rng(seed)
    widths = 1, 2, 8, 14, 16, 33, 50, 64, 100, 128, 150, 200
    sizes = *rng.choice(widths, rng.integers(2, 5)).tolist(), 2
    objective, parameters = problem(sizes, activation, "quadratic", events=rng.integers(1, 200))
    architecture, exact = objective.architecture, parameters.astype(float)
    outputs = architecture.network(parameters).predict(objective.x)
    np.testing.assert_allclose(outputs, forward(architecture, exact, objective.x), atol=2e-5)
    alone = architecture.network(parameters).predict(objective.x[:, -1:])
    np.testing.assert_array_equal(alone, outputs[:, -1:])
    nudge = 1e-8 * architecture.initial(rng).astype(float)
    change = plain_loss(objective, exact + nudge) - plain_loss(objective, exact - nudge)
    gradient = objective.loss_and_gradient(parameters, threads=1)[1]
    assert 2 * gradient @ nudge == pytest.approx(change, rel=1e-3)


def test_dropout_has_the_gradient_of_its_own_loss():
    objective, parameters = problem((4, 20, 20, 1), "tanh", "logistic")
    layers, length = objective.architecture.layout

    def run(parameters, dropout=0.3):
        descent, work = Descent.of(length), Workspace.of(layers)
        descent.parameters[:] = parameters
        pace = Pace(DIFFERENTIATE, len(objective), dropout=dropout, seed=5)
        descend(objective.problem, descent, work, pace, np.arange(len(objective), dtype=np.uint32))
        return work.losses[0], descent.gradients[0]

    value, gradient = run(parameters)
    nudge = 1e-2 * gradient / np.linalg.norm(gradient)
    change = run(parameters + nudge)[0] - run(parameters - nudge)[0]
    assert change == pytest.approx(2 * gradient @ nudge, rel=1e-2)
    assert abs(value - run(parameters, 0.0)[0]) > 0.1


@pytest.mark.parametrize("optimiser", ["sgd", "adam"])
def test_steps_follow_the_textbook(optimiser):
    objective, _ = problem((4, 6, 1), "tanh", "logistic")
    architecture, context = objective.architecture, Context("classification", ())
    plan = Plan(optimiser, epochs=20, rate=0.05, rate_decay=0.1, weight_decay=3)
    parameters = architecture.initial(context.rng()).astype(float)
    decay, first, second = np.zeros((3, len(parameters)))
    for weights in architecture.weights(decay):
        weights[:] = 3
    for step in range(1, 21):
        gradient = objective.loss_and_gradient(parameters, threads=1)[1] + decay * parameters
        gradient /= objective.total_weight
        if optimiser == "adam":
            first, second = 0.9 * first + 0.1 * gradient, 0.999 * second + 0.001 * gradient**2
            gradient = first / (1 - 0.9**step) / (np.sqrt(second / (1 - 0.999**step)) + 1e-12)
        parameters -= 0.05 * 0.9 ** (step - 1) * gradient
    np.testing.assert_allclose(minimise(objective, [], plan, context).best, parameters, atol=1e-4)


@pytest.mark.parametrize("batch", [256, 512, None])
def test_threads_share_a_batch_without_changing_a_bit(batch):
    objective, _ = problem((10, 64, 64, 1), "silu", "logistic", events=1500)
    plan = Plan("adam", 3, batch=batch, rate=0.01, dropout=0.1, relevance=0.1, averaged_epochs=2)
    one, *more = (
        minimise(objective, [], plan, Context("classification", (), threads=threads)).best
        for threads in (1, 2, 3, 4)
    )
    assert all(np.array_equal(one, other) for other in more)


def test_events_are_drawn_as_their_weights_ask_and_in_any_order():
    weight, orders = np.array([0.25, 0, 3.5, 1, 1.25]), np.zeros((3000, 6), np.uint32)
    assert {draw_by_weight(weight, 1.0, 7919 * k, order) for k, order in enumerate(orders)} == {6}
    drawn = orders[..., None] == np.arange(5)
    assert np.all(np.abs(drawn.sum(axis=1) - weight) < 1)
    np.testing.assert_allclose(drawn.mean(axis=0), np.tile(weight / 6, (6, 1)), atol=0.03)
