"""Gradient boosting: each tree takes a Newton step on the loss that the earlier ones left."""

from dataclasses import dataclass

import numpy as np

from mvatool.events import Array, Events
from mvatool.kernels.boosting import add_leaves
from mvatool.kernels.grow_space import Rules
from mvatool.methods.base import Context
from mvatool.methods.trees.grower import Grower
from mvatool.methods.trees.losses import Loss
from mvatool.methods.trees.nodes import gain_by_variable
from mvatool.model.findings import LearningCurve
from mvatool.model.forest import Forest

ROUNDS_BETWEEN_CHECKS = 10
HURRIED_RATE = 0.3
# The learning curve's training loss is that of at most this many events.
CURVE_EVENTS = 20_000


@dataclass(frozen=True)
class Schedule:
    rules: Rules
    bins: int
    learning_rate: float
    rounds: int
    # Stop once the validation loss has not improved for this many rounds, and keep the best.
    patience: int | None = None
    # From this round on the rate rises, doubling in half as many, so that a long fit ends.
    hurry_from: float = np.inf

    def rate_in(self, round_number: int) -> float:
        rising = self.learning_rate * 4.0 ** (round_number / self.hurry_from - 1)
        return float(max(self.learning_rate, min(rising, HURRIED_RATE)))


@dataclass(frozen=True, eq=False)
class Boosted:
    forest: Forest
    importance: Array  # the loss that each variable's cuts saved
    curve: LearningCurve


def boost(events: Events, fitted: int, loss: Loss, schedule: Schedule, context: Context) -> Boosted:
    """Boost on the first `fitted` events, and watch the loss of the rest."""
    outputs = len(loss.base)
    score = np.repeat(loss.base[:, None].astype(np.float32), len(events), axis=1)
    gradient, hessian = np.zeros((2, outputs, fitted), np.float32)
    watched = slice(0, fitted, -(-fitted // CURVE_EVENTS)), slice(fitted, None)
    seeds = context.rng().integers(2**31, size=(schedule.rounds, outputs)).tolist()
    trees: list[Array] = []
    values: list[Array] = []
    checks: list[tuple[float, ...]] = []

    with Grower(events, fitted, schedule.rules, schedule.bins, context.threads) as grower:

        def add_tree(output: int, rate: float, seed: int) -> None:
            tree = grower.grow(gradient[output], hessian[output], seed)
            total, leaf = score[output], grower.leaf
            step = loss.steps(tree, leaf, schedule.rules.l2)
            value = (rate * step).astype(np.float32)
            grower.share_out(lambda rows: add_leaves(total[rows], leaf[rows], value), len(events))
            trees.append(tree)
            values.append(value)

        best_loss, best_round = np.inf, 0
        negligible = loss.negligible(events.weight[fitted:].sum() + 1)
        for done in range(1, schedule.rounds + 1):
            loss.prepare(score[:, :fitted])
            grower.share_out(lambda rows: loss.gradients(score, gradient, hessian, rows), fitted)
            for output, seed in enumerate(seeds[done - 1]):
                add_tree(output, schedule.rate_in(done), seed)
            context.progress(done / schedule.rounds)
            if fitted < len(events) and (
                done % ROUNDS_BETWEEN_CHECKS == 0 or done == schedule.rounds
            ):
                checks.append((done, *(loss.mean(score, rows) for rows in watched)))
                if checks[-1][2] < best_loss - negligible:
                    best_loss, best_round = checks[-1][2], done
                elif schedule.patience and done - best_round >= schedule.patience + best_round // 5:
                    break

    rounds = best_round if schedule.patience else schedule.rounds
    del trees[rounds * outputs :], values[rounds * outputs :]
    steps, training, validation = np.reshape(checks, (-1, 3)).T
    return Boosted(
        grower.forest(trees, values, np.tile(np.arange(outputs), rounds), loss.base),
        gain_by_variable(np.concatenate(trees), len(events.table)),
        LearningCurve("trees", steps, training, validation, rounds),
    )
