"""The posterior of a network's weights, under Neal's hierarchical priors."""

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from mvatool.events import Array
from mvatool.kernels.backpropagation import EVALUATE
from mvatool.methods.networks.hamiltonian import Metric
from mvatool.methods.networks.objective import Objective, Pass

# Each group of weights is Gaussian, with a precision from a Gamma distribution: its shape, and the
# standard deviation that belongs to its mean. A small shape lets the data choose the scale.
INPUT_PRIOR = 1.0, 0.1
OTHER_PRIOR = 2.0, 0.5
# In regression an event's likelihood is tau^power * exp(-tau * loss), with a tau for each target.
NOISE_POWERS = {"quadratic": 0.5, "huber": 0.5, "quantile": 1.0}
CORRELATION_SAMPLE = 10_000


class WeightPosterior:
    """A position holds the weights and biases without padding, group after group.

    The first groups are the weights that leave each input; then come each later layer's weights
    and each layer's biases.
    """

    def __init__(self, objective: Objective) -> None:
        architecture, self._pass = objective.architecture, Pass(objective)
        self.objective, self._parameters = objective, architecture.zeros()
        places = np.arange(len(self._parameters))
        first, *later = architecture.weights(places)
        groups = [*first.T, *later, *architecture.biases(places)]
        self.places = np.concatenate([group.ravel() for group in groups])
        self._sizes = np.array([group.size for group in groups])
        priors = [INPUT_PRIOR if k < first.shape[1] else OTHER_PRIOR for k in range(len(groups))]
        self._shape, spread = np.transpose(priors)
        self._rate = self._shape * spread**2
        self.spreads, self.precision = spread, np.repeat(spread**-2, self._sizes)
        self.gain, self._inputs = np.ones(len(self.places)), first.shape[1]
        layers = np.arange(1 + len(later))
        self._layer = np.repeat([*[0] * self._inputs, *layers[1:], *layers], self._sizes)
        self._starts, self._correlation = np.cumsum(self._sizes) - self._sizes, _overlaps(objective)

    def parameters(self, position: Array) -> Array:
        self._parameters[self.places] = position
        return self._parameters

    def misfit(self, position: Array) -> tuple[float, Array]:
        losses, gradient = self._pass.run(self.parameters(position))
        return float(losses @ self._pass.problem.emphasis), gradient[self.places].astype(float)

    def metric(self, curvature: Array) -> Metric:
        """Units swap roles, so a group shares one mass. Correlated inputs couple their weights."""
        shared, inputs = np.add.reduceat(curvature, self._starts) / self._sizes, self._inputs
        prior, size = self.precision[self._starts], np.sqrt(shared[:inputs])
        mass = self._correlation * np.outer(size, size) + np.diag(prior[:inputs])
        root = solve_triangular(cholesky(mass, lower=True), np.eye(inputs), lower=True)
        return Metric(root, np.repeat((shared + prior)[inputs:] ** -0.5, self._sizes[inputs:]))

    def redraw(self, position: Array, rng: np.random.Generator) -> None:
        squares = np.add.reduceat(position**2, self._starts)
        precision = rng.gamma(self._shape + self._sizes / 2) / (self._rate + squares / 2)
        self.spreads, self.precision = precision**-0.5, np.repeat(precision, self._sizes)
        # A weight acts on the output through the weights of all the later layers.
        later = self.spreads[self._inputs :][: self._layer.max()] ** 2
        self.gain = np.append(np.cumprod(later[::-1])[::-1], 1)[self._layer]
        if self.objective.loss in NOISE_POWERS:
            losses = self._pass.run(self.parameters(position), EVALUATE)[0]
            shape = 1 + NOISE_POWERS[self.objective.loss] * self.objective.total_weight
            self._pass.problem.emphasis[:] = rng.gamma(shape, size=len(losses)) / (1e-6 + losses)
            self.gain *= self._pass.problem.emphasis.max()


def _overlaps(objective: Objective) -> Array:
    """The cosine between each two inputs, a little reduced so that none is quite redundant."""
    some = slice(None, None, -(-len(objective) // CORRELATION_SAMPLE))
    x = objective.x[:, some] * np.sqrt(objective.weight[some], dtype=float)
    x /= np.linalg.norm(x, axis=1, keepdims=True) + 1e-300
    overlaps: Array = 0.99 * x @ x.T
    np.fill_diagonal(overlaps, 1)
    return overlaps
