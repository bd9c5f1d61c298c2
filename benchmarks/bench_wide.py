"""Every method on awkward samples

Training seconds with no options, on two threads, and in brackets the microseconds to score an event
of a large table on one. The samples are synthetic, with 8 variables and 50,000 events unless
stated. Heavy weights are log-normal with a width of 2.5. The last column scores one event alone.
"""

import numpy as np

from benchmarks.harness import seconds, synthetic
from mvatool.compose.registry import MODULES
from mvatool.events import Events
from mvatool.model.predictor import predict_in_blocks
from tests.toys import fit

EVENTS, SCORED = 50_000, 5_000


def sample(events=EVENTS, variables=8, weight_width=0.0, missing=0.0):
    x, label = synthetic(events, variables, seed=7)
    rng = np.random.default_rng(8)
    x[rng.random(x.shape, np.float32) < missing] = np.nan
    return Events.of(x, label, rng.lognormal(0, weight_width, events))


SAMPLES = {
    "1,000 events": {"events": 1000},
    "50,000": {},
    "500,000": {"events": 500_000},
    "5 million": {"events": 5_000_000},
    "3 variables": {"variables": 3},
    "10,000 x 300": {"events": 10_000, "variables": 300},
    "Heavy weights": {"weight_width": 2.5},
    "80% missing": {"missing": 0.8},
}
HEADER = f"| Method | {' | '.join(SAMPLES)} | One event, µs |\n|---|{'--:|' * (len(SAMPLES) + 1)}"


def cell(kind, events):
    training, trained = seconds(lambda: fit(kind, events, threads=2), 1)
    x = events.table[:, :SCORED].copy()
    scoring = seconds(lambda: predict_in_blocks(trained.predictor, x, 1), 2)[0] * 1e6 / x.shape[1]
    return f"{training:.{2 if training < 1 else 1}f} ({float(f'{scoring:.2g}'):g})"


def one_event(kind, events):
    predictor, x = fit(kind, events, threads=2).predictor, events.table[:, :1].copy()
    return f"{seconds(lambda: predictor.predict(x), 50)[0] * 1e6:.0f}"


def run(folder, kinds=tuple(kind for kind in MODULES if kind != "category"), names=tuple(SAMPLES)):
    samples = [sample(**SAMPLES[name]) for name in names]
    for kind in kinds:
        alone = one_event(kind, sample(5000))  # First, so that nothing is left to compile.
        yield f"| `{kind}` | {' | '.join(cell(kind, events) for events in samples)} | {alone} |"
