from itertools import combinations, pairwise

import numpy as np
import pytest

from mvatool import UserError
from mvatool.evaluation.binning import WORTHWHILE, best_edges
from mvatool.evaluation.settings import Binning


@pytest.mark.parametrize("seed", range(5))
def test_it_matches_a_search_of_every_binning(seed):
    rng = np.random.default_rng(seed)
    signal = rng.exponential(np.linspace(0.2, 3, 11))
    background = rng.exponential(np.geomspace(60, 1, 11)) - 0.5
    varied, variance = background + rng.normal(0, 2, 11), 0.1 * np.abs(background)

    def significance(edges):
        total = 0
        for low, high in pairwise(edges):
            s, b, v, other = (x[low:high].sum() for x in (signal, background, variance, varied))
            if b < 3 or v**0.5 > 0.2 * b or other <= 0:
                return 0
            total += 2 * ((s + b) * np.log(1 + s / b) - s)
        return total**0.5

    best = max(significance([0, *e, 11]) for n in range(11) for e in combinations(range(1, 11), n))
    edges = best_edges(signal, np.array([background, varied]), variance, Binning(), 0)
    assert significance(edges) >= best * (1 - WORTHWHILE)


def test_too_little_background_is_refused():
    with pytest.raises(UserError, match="loosen `binning`"):
        best_edges(np.ones(4), np.full((1, 4), 0.5), np.zeros(4), Binning(), 0)
