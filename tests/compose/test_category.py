import numpy as np
from scipy.special import expit

import mvatool
from tests.toys import QUICK_BNN, gaussians, two_class_job


def test_regions_share_one_scale_and_odd_events_are_counted(tmp_path):
    """`a` separates in zone 0 and `b` in zone 1; the zones hold the classes unequally."""
    shares = {1: [0.6, 0.3, 0.1], 0: [0.2, 0.5, 0.3]}

    def sample(signal):
        columns = gaussians(8000, 0, signal)
        zone = columns["zone"] = np.random.default_rng(signal + 9).choice(3, 8000, p=shares[signal])
        columns["a"] += signal * (zone == 0)
        columns["b"] -= signal * (zone == 1)
        return columns

    regions = [
        {"cut": "zone == 0", "method": "fisher", "variables": ["a"]},
        {"cut": "zone <= 1", "method": {"type": "qda"}, "variables": ["minus := -b"]},
    ]
    job = two_class_job(tmp_path, sample(1), sample(0), {"category": {"regions": regions}})
    mvatool.train(job, plots=False)
    model, events = mvatool.load(tmp_path / "results/weights/category.weights.npz"), sample(0)
    within = np.choose(events["zone"], [events["a"] - 0.5, -events["b"] - 0.5, 0])
    exact = expit(within + np.log(np.divide(shares[1], shares[0]))[events["zone"]])
    score = model.predict({name: events[name] for name in ("a", "b", "zone")})["category"]
    assert np.sqrt(np.mean((score - exact) ** 2)) < 0.025
    numbers = model.members[0].findings.numbers
    assert numbers["events_in_several_regions"] == numbers["events_by_region"][0]
    assert abs(numbers["events_in_no_region"] - 0.7 * 3200) < 150


def test_a_region_may_have_a_method_with_spreads_for_several_classes(tmp_path):
    regions = [{"cut": "c > 0", "method": {"type": "bnn"} | QUICK_BNN}]
    samples, methods = (gaussians(500, k, k) for k in (1, 0)), {"category": {"regions": regions}}
    mvatool.train(two_class_job(tmp_path, *samples, methods, task="multiclass"), report=False)
    scores = mvatool.load(tmp_path / "results/weights/category.weights.npz").predict(
        gaussians(9, 0, 5)
    )
    np.testing.assert_allclose(
        scores["category_signal"] + scores["category_background"], 1, rtol=1e-6
    )
