"""The predictors of the networks and transforms."""

import numpy as np
import pytest
from scipy.special import expit, logit

from mvatool.errors import UserError
from mvatool.model.density import BoxDensity
from mvatool.model.linear import Affine
from mvatool.model.network import Network, Posterior
from mvatool.model.transforms import QuantileMap

X = np.random.default_rng(0).normal(0, 3, (3, 500)).astype(np.float32)


def network(activations, precision=np.float32, seed=0, scale=1):
    rng = np.random.default_rng(seed)
    weights = tuple(rng.normal(0, scale, shape).astype(precision) for shape in [(5, 3), (1, 5)])
    return Network(weights, tuple(w[:, 0].copy() for w in weights), activations)


@pytest.mark.parametrize(("precision", "tolerance"), [(np.float32, 2e-5), (np.float64, 1e-12)])
@pytest.mark.parametrize(
    ("name", "function"),
    [
        ("linear", lambda z: z),
        ("sigmoid", expit),
        ("tanh", np.tanh),
        ("relu", lambda z: np.maximum(z, 0)),
        ("silu", lambda z: z * expit(z)),
        ("radial", lambda z: np.exp(-(z**2) / 2)),
    ],
)
@pytest.mark.parametrize("last", ["linear", "sigmoid"])
def test_a_network_has_the_precision_of_its_weights(last, name, function, precision, tolerance):
    net = network((name, last), precision)
    (first, second), (bias, last_bias) = net.weights, net.biases
    expected = second @ function(first @ X.astype(float) + bias[:, None]) + last_bias
    expected = expit(expected) if last == "sigmoid" else expected
    assert net.outputs(3) == 1
    np.testing.assert_allclose(net.predict(X), expected, atol=tolerance)
    np.testing.assert_array_equal(net.predict(X[:, 70:77]), net.predict(X)[:, 70:77])


def test_huge_inputs_do_not_overflow():
    assert np.isfinite(network(("relu", "linear")).predict(np.sign(X) * np.float64(1e300))).all()


def test_a_posterior_gives_the_mean_and_spread_of_the_probabilities():
    networks = tuple(network(("tanh", "linear"), seed=k) for k in range(7))
    single = np.array([expit(each.predict(X)[0].astype(float)) for each in networks])
    posterior = Posterior(networks, "logistic")
    np.testing.assert_allclose(posterior.members(X), single)
    np.testing.assert_allclose(posterior.predict(X), [logit(single.mean(0)), single.std(0)])


@pytest.mark.parametrize("last", ["linear", "tanh"])
def test_a_posterior_reads_each_network_and_scores_each_event_alone(last):
    networks = tuple(network(("silu", last), seed=k) for k in range(130))
    single = 1e9 + 5 * np.array([each.predict(X)[0].astype(float) for each in networks])
    posterior = Posterior(networks, "identity", (Affine(np.array([[5.0]]), np.array([1e9])),))
    mean, spread = scores = posterior.predict(X)
    np.testing.assert_allclose(mean, single.mean(0), rtol=1e-14)
    np.testing.assert_allclose(spread, single.std(0), rtol=1e-6)
    np.testing.assert_array_equal(posterior.predict(X[:, -1:]), scores[:, -1:])
    assert posterior.predict(X[:, :0]).shape == (2, 0)


def test_a_confident_posterior_keeps_events_apart():
    confident = Posterior((network(("relu", "linear"), scale=30),), "logistic").predict(X)[0]
    assert np.isfinite(confident).all()
    assert len(np.unique(confident[confident > 20])) == np.sum(confident > 20) > 10


@pytest.mark.parametrize("count", [1, 2, 15, 16, 17, 255, 256, 2000])
def test_a_quantile_map_interpolates(count):
    rng = np.random.default_rng(count)
    knots, values = np.sort(rng.normal(size=count)), rng.normal(size=count)
    x = np.concatenate([X[0], knots, [-3e38, 3e38]]).astype(np.float32)
    mapped = QuantileMap((knots,), (values,)).predict(np.append(x, np.nan)[None])[0]
    np.testing.assert_allclose(mapped, np.append(np.interp(x, knots, values), np.nan), atol=1e-9)


GOOD = network(("tanh", "linear"))
ONES = np.ones(3)


@pytest.mark.parametrize(
    "predictor",
    [
        Network((), (), ()),
        Network(GOOD.weights, GOOD.biases, ("tanh",)),
        Network(GOOD.weights, GOOD.biases, ("tan", "linear")),
        Network(GOOD.weights[::-1], GOOD.biases[::-1], GOOD.activations),
        Network(GOOD.weights, (GOOD.biases[0].astype(float), GOOD.biases[1]), GOOD.activations),
        Posterior((), "logistic"),
        Posterior((GOOD,), "exp"),
        Posterior((GOOD,), "identity", (Affine(np.eye(3), ONES),)),
        QuantileMap((ONES,) * 3, (ONES,) * 3),
        QuantileMap((np.array([0, 1, np.nan]),) * 3, (ONES,) * 3),
        QuantileMap((np.arange(2.0),) * 3, (ONES,) * 3),
        BoxDensity(GOOD, ONES, ONES[:2]),
        BoxDensity(Affine(np.eye(3), ONES), ONES, ONES),
    ],
)
def test_inconsistent_predictors_are_refused(predictor):
    with pytest.raises(UserError, match="inconsistent"):
        predictor.outputs(3)
