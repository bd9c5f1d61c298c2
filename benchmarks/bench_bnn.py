"""Bayesian networks

Seconds for each effective sample of the predictions, warm-up included: the median over 200 events,
from two chains on one core. Both tools sample a 6-16-1 network with the same hierarchical priors
on 2,000 events. NumPyro runs NUTS in float32 on the non-centred model; its compilation is not
counted. One estimator, NumPyro's, finds both effective sample sizes. NumPyro's short chains
sometimes get stuck, so it has the best of three tries.
"""

import os
import time

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
from numpyro import distributions
from numpyro.diagnostics import effective_sample_size
from numpyro.infer import MCMC, NUTS

from benchmarks.harness import Row, seconds, synthetic
from mvatool.events import SIGNAL, Events
from mvatool.methods.base import Context
from mvatool.methods.networks import bnn
from mvatool.methods.networks.posterior import INPUT_PRIOR, OTHER_PRIOR

EVENTS, COMPARED, VARIABLES, HIDDEN = 2000, 200, 6, 16
CHAINS, WARMUP, SAMPLES = 2, 100, 200


def weights(name, prior, shape, groups=()):
    concentration, spread = prior
    gamma = distributions.Gamma(concentration, concentration * spread**2)
    precision = numpyro.sample(f"{name}_precision", gamma.expand(groups))
    unit = numpyro.sample(f"{name}_unit", distributions.Normal().expand(shape))
    return numpyro.deterministic(name, unit / jnp.sqrt(precision))


def log_odds(x, first, biases, second, bias):
    return jnp.tanh(x @ first + biases) @ second + bias


def model(x, is_signal):
    first = weights("first", INPUT_PRIOR, (VARIABLES, HIDDEN), (VARIABLES, 1))
    biases, second = (weights(name, OTHER_PRIOR, (HIDDEN,)) for name in ("biases", "second"))
    logits = log_odds(x, first, biases, second, weights("bias", OTHER_PRIOR, ()))
    numpyro.sample("class", distributions.Bernoulli(logits=logits), obs=is_signal)


def by_numpyro(train, compared, seed):
    data = jnp.array(train.x.T), jnp.array(train.label == SIGNAL, jnp.float32)
    compiling = []
    jax.monitoring.register_event_duration_secs_listener(
        lambda event, duration, **_: compiling.append(duration * ("backend_compile" in event))
    )
    nuts = NUTS(model, max_tree_depth=7)  # Up to 127 steps a draw, to keep the run short.
    mcmc = MCMC(nuts, num_warmup=WARMUP, num_samples=SAMPLES, progress_bar=False)
    chains, started = [], time.perf_counter()
    for chain in range(CHAINS):
        mcmc.run(jax.random.PRNGKey(CHAINS * seed + chain), *data)
        chains.append(jax.block_until_ready(mcmc.get_samples()))
    taken = time.perf_counter() - started - sum(compiling)
    each = jax.vmap(lambda *drawn: jax.nn.sigmoid(log_odds(compared.x.T, *drawn)))
    names = "first", "biases", "second", "bias"
    return taken, np.array([each(*(chain[name] for name in names)) for chain in chains])


def by_mvatool(train, compared):
    options = bnn.BnnOptions(
        hidden=HIDDEN, prepare="none", chains=CHAINS, warmup=WARMUP, samples=SAMPLES, thin=1
    )
    taken, fit = seconds(
        lambda: bnn.fit(train, compared, options, Context("classification", ())), 2
    )
    return taken, fit.predictor.members(compared.x).reshape(CHAINS, SAMPLES, -1)


def typical_size(draws):
    return float(np.median(effective_sample_size(draws)))


def run(folder):
    x, label = synthetic(EVENTS + COMPARED, VARIABLES)
    events = Events.of((x - x.mean(axis=1, keepdims=True)) / x.std(axis=1, keepdims=True), label)
    parts, cores = (
        (events.take(slice(EVENTS)), events.take(slice(EVENTS, None))),
        os.sched_getaffinity(0),
    )
    os.sched_setaffinity(0, {min(cores)})
    try:
        our_time, ours = by_mvatool(*parts)
        tries = [by_numpyro(*parts, seed) for seed in range(3)]
    finally:
        os.sched_setaffinity(0, cores)
    their_time, theirs = min(tries, key=lambda each: each[0] / typical_size(each[1]))
    our_size, their_size = typical_size(ours), typical_size(theirs)
    difference = np.sqrt(np.mean((ours.mean(axis=(0, 1)) - theirs.mean(axis=(0, 1))) ** 2))
    spreads = (draws.std(axis=(0, 1)).mean() for draws in (ours, theirs))
    check = "means differ by {:.3f} RMS, spreads {:.3f} and {:.3f}".format(difference, *spreads)
    yield Row(
        "An effective sample", our_time / our_size, "NumPyro", their_time / their_size, 2, check
    )
