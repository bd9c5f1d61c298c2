"""The Bayesian neural network: the mean over networks that are drawn from their posterior."""

import itertools
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from pydantic import Field

from mvatool.errors import UserError
from mvatool.events import Array, Events, Task
from mvatool.methods.base import Context, Fit, Method
from mvatool.methods.networks.convergence import effective_sample_size, r_hat
from mvatool.methods.networks.descent import Plan, minimise
from mvatool.methods.networks.goals import Classes, Targets
from mvatool.methods.networks.hamiltonian import MarkovChain
from mvatool.methods.networks.objective import Architecture, Objective
from mvatool.methods.networks.posterior import WeightPosterior
from mvatool.methods.networks.preparation import NetworkOptions, Units, prepare
from mvatool.methods.thinning import thinned
from mvatool.model.combinations import Chain
from mvatool.model.findings import Findings
from mvatool.model.network import Posterior
from mvatool.progress import Progress, ignore_progress
from mvatool.settings import Listed
from mvatool.threads import map_threads

# Each chain starts from a rough fit of its own, of about this many steps.
START_STEPS, START_BATCH = 3000, 64
# The chains are compared on the scores of this many validation events. They count as mixed if
# R-hat is below these limits for the median event, and for all but a twentieth.
COMPARED_EVENTS, MIXED, MIXED_AT_WORST = 300, 1.05, 1.2
MOST_STORED_WEIGHTS = 50_000_000


class BnnOptions(NetworkOptions):
    """A Bayesian neural network, sampled by Hamiltonian Monte Carlo.

    The score is the posterior mean, and the column NAME_std is the posterior's spread.
    """

    hidden: Listed[Units] = Field((16,), max_length=20, description="Units in each hidden layer.")
    activation: Literal["sigmoid", "tanh", "relu", "silu"] = Field(
        "tanh", description="Of the hidden units."
    )
    loss: Literal["quadratic", "huber", "quantile"] = Field(
        "quadratic",
        description="In regression: the mean, a mean that resists outliers, or a quantile.",
    )
    chains: int = Field(4, ge=1, le=64, description="Independent Markov chains.")
    warmup: int = Field(
        50, ge=20, le=100_000, description="Trajectories that tune each chain, and are discarded."
    )
    samples: int = Field(50, ge=8, le=10_000, description="Networks that each chain contributes.")
    thin: int = Field(1, ge=1, le=1000, description="Trajectories for each network that is kept.")
    leaps: int = Field(48, ge=1, le=10_000, description="Leapfrog steps in a trajectory.")
    max_events: int = Field(
        50_000,
        ge=100,
        description="Every step goes through all the events, so at most this many are used.",
    )

    def check_task(self, task: Task) -> None:
        if self.loss != "quadratic" and task != "regression":
            raise UserError(f"`loss: {self.loss}` is for regression, not for {task}")


@dataclass(frozen=True, eq=False)
class Draws:
    parameters: list[Array]
    spreads: Array  # the typical prior width of each group of weights
    acceptance: float


def _rough_fit(objective: Objective, context: Context) -> Array:
    epochs = max(3, round(START_STEPS / max(1, objective.total_weight / START_BATCH)))
    plan = Plan("adam", min(epochs, 300), None, START_BATCH, 0.02, 2 / epochs, shrinkage=0.02)
    return minimise(objective, [], plan, replace(context, threads=1, progress=ignore_progress)).best


def _sample(objective: Objective, start: Array, options: BnnOptions, context: Context) -> Draws:
    posterior = WeightPosterior(objective)
    curvature = 0.05 * objective.total_weight
    chain = MarkovChain(posterior, start[posterior.places].astype(float), curvature, context.rng())
    for _ in chain.warm_up(options.warmup, options.leaps):
        context.progress(1)
    parameters, spreads, acceptances = [], [], []
    for _ in range(options.samples):
        acceptances += [chain.advance(options.leaps) for _ in range(options.thin)]
        parameters.append(posterior.parameters(chain.position).copy())
        spreads.append(posterior.spreads)
        context.progress(1)
    return Draws(parameters, np.median(spreads, axis=0), float(np.mean(acceptances)))


def _counting(progress: Progress, total: int) -> Progress:
    """Takes a call for each of `total` pieces of work, from any thread."""
    done = itertools.count(1)
    return lambda _: progress(next(done) / total)


def fit(train: Events, validation: Events, options: BnnOptions, context: Context) -> Fit:
    used = thinned(train, options.max_events)
    steps, x, held_x = prepare(used, validation, options, context.threads)
    regression = context.task == "regression"
    goal = Targets(used, options.loss, options.quantile) if regression else Classes(context)
    architecture = Architecture((len(x), *options.hidden, goal.outputs), options.activation)
    if architecture.layout[1] * options.chains * options.samples > MOST_STORED_WEIGHTS:
        raise UserError("the networks would be too many to store: lower `samples` and raise `thin`")

    chains = range(options.chains)
    objectives = [goal.objective(architecture, used, x) for _ in chains]
    starts = map_threads(
        lambda k: _rough_fit(objectives[k], context.reseeded(k)), chains, context.threads
    )
    for objective in objectives:  # All must sample one posterior, with one threshold for Huber.
        objective.adapt(starts[0])
    progress = _counting(context.progress, options.chains * (options.warmup + options.samples))
    seeds = [replace(context, progress=progress).reseeded(len(chains) + k) for k in chains]
    draws = map_threads(
        lambda k: _sample(objectives[k], starts[k], options, seeds[k]), chains, context.threads
    )

    networks = [architecture.network(each) for chain in draws for each in chain.parameters]
    posterior = Posterior(
        tuple(Chain.of(network, *goal.reading) for network in networks),
        "identity" if regression else "softmax" if goal.outputs > 1 else "logistic",
    )
    findings = _findings(posterior, draws, x, held_x)
    if used is not train:
        note = f"Of {len(train):,} training events, {len(used):,} were used: see `max_events`."
        findings = replace(findings, notes=(note,))
    return Fit(Chain.of(*steps, posterior), findings, extras=("std",))


def _findings(posterior: Posterior, draws: list[Draws], x: Array, held_x: Array) -> Findings:
    compared = held_x[:, :: -(-held_x.shape[1] // COMPARED_EVENTS)]
    scores = np.array([posterior.scores(network, compared) for network in posterior.networks])
    scores = scores.reshape(len(draws), len(draws[0].parameters), -1)
    typical, worst = np.quantile(r_hat(scores), [0.5, 0.95]).tolist()
    size, least = np.quantile(effective_sample_size(scores), [0.5, 0.05]).tolist()
    acceptance = min(chain.acceptance for chain in draws)
    mixed = typical < MIXED and worst < MIXED_AT_WORST and acceptance > 0.1
    numbers = {"r_hat": typical, "r_hat_worst": worst, "ess": size, "ess_worst": least}
    numbers |= {"mixed": mixed, "acceptance": acceptance, "networks": len(posterior.networks)}
    warning = (
        f"The chains have not mixed: R-hat is {typical:.2f} for a typical event and {worst:.2f} "
        f"for the worst twentieth, and the {len(posterior.networks)} networks are worth about "
        f"{size:.0f} independent ones. The score may well be good, but its spread is only rough. "
        "Raise `warmup`, `leaps` and `thin`."
    )
    relevance = np.median([chain.spreads[: len(x)] for chain in draws], axis=0)
    importance = relevance * x.std(axis=1, dtype=float)
    return Findings(numbers, warnings=() if mixed else (warning,), importance=importance)


METHOD = Method(
    BnnOptions, fit, ("classification", "multiclass", "regression"), "flag", fills_threads=True
)
