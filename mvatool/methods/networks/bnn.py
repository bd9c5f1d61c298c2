"""The Bayesian neural network: the mean over networks that are drawn from their posterior."""

import itertools
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, Literal

import numpy as np
from pydantic import Field

from mvatool.errors import UserError
from mvatool.events import Array, Events, Task
from mvatool.methods.base import Context, Fit, Method
from mvatool.methods.networks.convergence import effective_sample_size, r_hat
from mvatool.methods.networks.descent import Plan, minimise
from mvatool.methods.networks.goals import Classes, Targets
from mvatool.methods.networks.hamiltonian import MarkovChain, acceptance
from mvatool.methods.networks.objective import Architecture, Objective
from mvatool.methods.networks.posterior import WeightPosterior
from mvatool.methods.networks.preparation import NetworkOptions, Units, prepare
from mvatool.methods.thinning import thinned, thinning_notes
from mvatool.model.combinations import Chain
from mvatool.model.findings import Findings
from mvatool.model.network import Network, Posterior
from mvatool.progress import ignore_progress
from mvatool.settings import Listed
from mvatool.threads import map_threads

# Each chain starts from a rough fit of its own, of about this many steps.
START_STEPS, START_BATCH = 3000, 64
# The chains are compared on the scores of this many validation events. They count as mixed if
# R-hat is below these limits for the median event, and for all but a twentieth.
COMPARED_EVENTS, MIXED, MIXED_AT_WORST = 300, 1.05, 1.2
# Without `thin`, the run is drawn out through these values of it until the chains have mixed.
THINNINGS = 1, 2, 3, 4, 6, 8
# With few events the scores agree long before the relevances do, and a longer run costs little.
FEW_EVENTS, THINNINGS_OF_FEW = 2000, THINNINGS[2:]
# Where a few events have most of the weight, a draw of this many stands for the light ones.
ENOUGH_EVENTS, PER_EFFECTIVE_EVENT = 5000, 20
MOST_STORED_WEIGHTS = 50_000_000
NOT_MIXED = (
    "The chains have not mixed: R-hat is {r_hat:.2f} for a typical event and {r_hat_worst:.2f} for "
    "the worst twentieth, and the {networks} networks are worth about {ess:.0f} independent ones. "
    "The score may well be good, but its spread is only rough. Raise `thin` above {thin}."
)


class BnnOptions(NetworkOptions):
    """A Bayesian neural network, sampled by Hamiltonian Monte Carlo.

    The score is the posterior mean, and the column NAME_std is the posterior's spread.
    """

    hidden: Listed[Units] = Field(
        (32,),
        max_length=20,
        description="Units in each hidden layer. With too few, the chains do not mix.",
    )
    activation: Literal["sigmoid", "tanh", "relu", "silu"] = Field(
        "tanh", description="Of the hidden units."
    )
    loss: Literal["quadratic", "huber", "quantile"] = Field(
        "quadratic",
        description="In regression: the mean, a mean that resists outliers, or a quantile.",
    )
    chains: int = Field(4, ge=1, le=64, description="Independent Markov chains.")
    warmup: int = Field(
        40, ge=20, le=100_000, description="Trajectories that tune each chain, and are discarded."
    )
    samples: int = Field(50, ge=8, le=10_000, description="Networks that each chain contributes.")
    thin: int | None = Field(
        None,
        ge=1,
        le=1000,
        description="Trajectories for each network that is kept. Default: as many as it takes for "
        "the chains to mix, up to 8.",
    )
    leaps: int = Field(48, ge=1, le=10_000, description="Leapfrog steps in a trajectory.")
    max_events: int = Field(
        50_000,
        ge=100,
        description="Every step goes through all the events, so at most this many are used.",
    )

    def check_task(self, task: Task) -> None:
        if self.loss != "quadratic" and task != "regression":
            raise UserError(f"`loss: {self.loss}` is for regression, not for {task}")


class Sampler:
    """One chain, and a record of where it has been after its warm-up."""

    def __init__(self, objective: Objective, start: Array, rng: np.random.Generator) -> None:
        self.posterior = WeightPosterior(objective)
        position, guess = start[self.posterior.places].astype(float), 0.05 * objective.total_weight
        self.chain = MarkovChain(self.posterior, position, guess, rng)
        self.positions: list[Array] = []
        self.spreads: list[Array] = []  # the prior width of each group of weights
        self.acceptances: list[float] = []

    def run(self, options: BnnOptions, thin: int, tick: Callable[[], None]) -> list[Network]:
        """Go on until there are `thin` trajectories for each network, and give those networks."""
        if not self.positions:
            for _ in self.chain.warm_up(options.warmup, options.leaps):
                tick()
        between_records = options.thin or 1
        while len(self.acceptances) < thin * options.samples:
            self.acceptances.append(acceptance(self.chain.advance(options.leaps)))
            tick()
            if len(self.acceptances) % between_records == 0:
                self.positions.append(self.chain.position.astype(np.float32))
                self.spreads.append(self.posterior.spreads)
        every, architecture = thin // between_records, self.posterior.objective.architecture
        kept = self.positions[every - 1 :: every]
        return [architecture.network(self.posterior.parameters(position)) for position in kept]


def _rough_fit(objective: Objective, context: Context) -> Array:
    epochs = max(3, round(START_STEPS / max(1, objective.total_weight / START_BATCH)))
    plan = Plan("adam", min(epochs, 300), None, START_BATCH, 0.02, 2 / epochs, shrinkage=0.02)
    # The prior widths move slowly in a chain, so useless inputs must start with small weights.
    plan = replace(plan, relevance=0.1)
    return minimise(objective, [], plan, replace(context, threads=1, progress=ignore_progress)).best


def _samplers(objectives: list[Objective], context: Context) -> list[Sampler]:
    chains = range(len(objectives))
    starts = map_threads(
        lambda k: _rough_fit(objectives[k], context.reseeded(k)), chains, context.threads
    )
    for objective in objectives:  # All must sample one posterior, with one threshold for Huber.
        objective.adapt(starts[0])
    return [
        Sampler(objectives[k], starts[k], context.reseeded(len(chains) + k).rng()) for k in chains
    ]


def fit(train: Events, validation: Events, options: BnnOptions, context: Context) -> Fit:
    enough = max(ENOUGH_EVENTS, round(PER_EFFECTIVE_EVENT * train.weight.sum()))
    used = thinned(train, min(options.max_events, enough))
    steps, x, held_x = prepare(used, validation, options, context.threads)
    regression = context.task == "regression"
    goal = Targets(used, options.loss, options.quantile) if regression else Classes(context)
    architecture = Architecture((len(x), *options.hidden, goal.outputs), options.activation)
    if architecture.layout[1] * options.chains * options.samples > MOST_STORED_WEIGHTS:
        raise UserError("the networks would be too many to store: lower `samples` and raise `thin`")
    objectives = [goal.objective(architecture, used, x) for _ in range(options.chains)]
    samplers, done = _samplers(objectives, context), itertools.count(1)
    compared = held_x[:, :: -(-held_x.shape[1] // COMPARED_EVENTS)]
    usual = THINNINGS_OF_FEW if len(used) < FEW_EVENTS else THINNINGS
    thinnings = (options.thin,) if options.thin else usual
    most = options.chains * (options.warmup + thinnings[-1] * options.samples)

    def tick() -> None:
        context.progress(next(done) / most)

    for thin in thinnings:
        run = partial(Sampler.run, options=options, thin=thin, tick=tick)
        networks = itertools.chain(*map_threads(run, samplers, context.threads))
        posterior = Posterior(tuple(networks), goal.link, goal.reading)
        numbers = _diagnostics(posterior.scores(compared), samplers) | {"thin": thin}
        if numbers["mixed"]:
            break

    warnings = () if numbers["mixed"] else (NOT_MIXED.format(**numbers),)
    relevance = np.median([spreads for each in samplers for spreads in each.spreads], axis=0)
    importance = relevance[: len(x)] * x.std(axis=1, dtype=float)
    notes = thinning_notes(used, train) if options.max_events < enough else ()
    findings = Findings(numbers, warnings=warnings, notes=notes, importance=importance)
    return Fit(Chain.of(*steps, posterior), findings, extras=("std",))


def _diagnostics(scores: Array, samplers: list[Sampler]) -> dict[str, Any]:
    networks = scores.shape[1]
    by_chain = scores.swapaxes(0, 1).reshape(len(samplers), networks // len(samplers), -1)
    typical, worst = np.quantile(r_hat(by_chain), [0.5, 0.95]).tolist()
    size, least = np.quantile(effective_sample_size(by_chain), [0.5, 0.05]).tolist()
    accepted = min(float(np.mean(each.acceptances)) for each in samplers)
    mixed = typical < MIXED and worst < MIXED_AT_WORST and accepted > 0.1
    numbers = {"r_hat": typical, "r_hat_worst": worst, "ess": size, "ess_worst": least}
    return numbers | {"mixed": mixed, "acceptance": accepted, "networks": networks}


METHOD = Method(BnnOptions, fit, ("classification", "multiclass", "regression"), fills_threads=True)
