"""A network's loss on a set of events, as a function of its parameters."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mvatool.errors import UserError
from mvatool.events import Array
from mvatool.kernels.backpropagation import (
    DIFFERENTIATE,
    EVALUATE,
    Descent,
    Pace,
    Workspace,
    descend,
)
from mvatool.kernels.matrices import row_length
from mvatool.kernels.network import lay_out, unpack
from mvatool.kernels.network_losses import LOSSES, TARGETS, WEIGHT, Problem
from mvatool.kernels.vectors import aligned_zeros
from mvatool.model.network import Activation, Network
from mvatool.threads import blocks, map_threads

MOST_PARAMETERS = 20_000_000
# Threads share the events in pieces, each with a gradient of its own. A piece is worth a thread
# from this many events times parameters, where the event itself counts as a thousand parameters.
WORK_PER_PIECE, MOST_PIECES = 80_000_000, 32


@dataclass(frozen=True)
class Architecture:
    """The layers' sizes, and where their weights lie in a vector of parameters."""

    sizes: tuple[int, ...]  # inputs, hidden layers, outputs
    activation: Activation = "linear"

    @property
    def activations(self) -> tuple[Activation, ...]:
        return (*(self.activation for _ in self.sizes[2:]), "linear")

    @cached_property
    def layout(self) -> tuple[Array, int]:
        layers, length = lay_out(self.sizes, self.activations)
        if length > MOST_PARAMETERS:
            raise UserError(f"the network has over {MOST_PARAMETERS:,} weights: reduce `hidden`")
        return layers, length

    def zeros(self) -> Array:
        return aligned_zeros(self.layout[1], np.float32)

    def weights(self, vector: Array) -> list[Array]:
        """A view of each layer's, as (units, inputs)."""
        return unpack(self.layout[0], vector)[0]

    def biases(self, vector: Array) -> list[Array]:
        return unpack(self.layout[0], vector)[1]

    def initial(self, rng: np.random.Generator) -> Array:
        """Random parameters, small enough that no unit starts saturated."""
        parameters = self.zeros()
        for weights in self.weights(parameters):
            weights[:] = rng.uniform(-1, 1, weights.shape) / np.sqrt(weights.shape[1])
        for biases in self.biases(parameters)[:-1]:
            biases[:] = rng.uniform(-0.3, 0.3, len(biases))
        return parameters

    def network(self, parameters: Array) -> Network:
        weights, biases = (
            tuple(a.copy() for a in own) for own in unpack(self.layout[0], parameters)
        )
        return Network(weights, biases, self.activations)


class Objective:
    """The weighted sum of the events' losses. `x` and `target` are stored by column."""

    moves = False  # whether `adapt` changes it
    noise = 1.0  # the loss, divided by this, is minus the log-likelihood

    def __init__(
        self,
        architecture: Architecture,
        x: Array,
        target: Array,
        weight: Array,
        loss: str,
        shape: float = 0.5,
    ) -> None:
        self.architecture, self.x, self.target, self.weight = architecture, x, target, weight
        self.loss, self.total_weight = loss, float(weight.sum())
        rows = aligned_zeros((len(weight), row_length(len(x))), np.float32)
        truth = np.zeros((len(weight), TARGETS + len(target)), np.float32)
        for piece in blocks(len(weight), 2048):
            rows[piece, : len(x)] = x[:, piece].T
        truth[:, WEIGHT], truth[:, TARGETS:] = weight, target.T
        emphasis = np.ones(len(target), np.float32)
        layers = architecture.layout[0]
        self.problem = Problem(layers, rows, truth, LOSSES.index(loss), shape * emphasis, emphasis)

    def __len__(self) -> int:
        return len(self.weight)

    def adapt(self, parameters: Array) -> None:
        """Bring up to date whatever in the loss follows the fit."""

    def follow(self, parameters: Array, order: Array, batch: int) -> Iterator[Array]:
        """An epoch's events in pieces, adapting to the changing parameters before each."""
        self.adapt(parameters)
        yield order

    def watched(self, parameters: Array, threads: int) -> float:
        """The loss per event, by which epochs are compared."""
        losses = self._summed(parameters, threads, EVALUATE)[0] / self.total_weight
        # With the geometric mean, a noisy target does not drown a precise one.
        return float(losses[0] if self.loss == "softmax" else np.prod(losses ** (1 / len(losses))))

    def loss_and_gradient(self, parameters: Array, threads: int) -> tuple[float, Array]:
        losses, gradient = self._summed(parameters, threads, DIFFERENTIATE)
        return float(losses @ self.problem.emphasis), gradient

    def _summed(self, parameters: Array, threads: int, action: int) -> tuple[Array, Array]:
        def one_pass(piece: slice) -> tuple[Array, Array]:
            return Pass(self, piece).run(parameters, action)

        count = min(MOST_PIECES, 1 + len(self) * (len(parameters) + 1000) // WORK_PER_PIECE)
        pieces = blocks(len(self), -(-len(self) // count))
        passes = map_threads(one_pass, pieces, threads)
        losses, gradients = zip(*passes, strict=True)
        return np.sum(losses, axis=0), np.sum(gradients, axis=0, dtype=float)


class Pass:
    """One thread's means to go through some of an objective's events, again and again."""

    def __init__(self, objective: Objective, events: slice = slice(None)) -> None:
        layers, length = objective.architecture.layout
        self.problem = objective.problem
        self._order = np.arange(*events.indices(len(objective)), dtype=np.uint32)
        self._descent, self._work = Descent.of(length), Workspace.of(layers)

    def run(self, parameters: Array, action: int = DIFFERENTIATE) -> tuple[Array, Array]:
        """Each output's summed loss and the gradient, both of which the next run overwrites."""
        descent, work = self._descent, self._work
        descent.parameters[:], work.losses[:] = parameters, 0
        descend(self.problem, descent, work, Pace(action, len(self._order)), self._order)
        return work.losses, descent.gradients[0]
