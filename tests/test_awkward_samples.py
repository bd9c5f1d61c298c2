"""On a degenerate sample, every method gives a sound result or a clear refusal."""

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import mvatool
from mvatool import UserError
from mvatool.compose.registry import MODULES
from tests.test_contract import OPTIONS
from tests.toys import gaussians, two_class_job

pytestmark = pytest.mark.full


def altered(count=(500, 500), shift=1.0, variables=("a", "b", "c"), decades=0):
    samples = gaussians(count[0], shift, 1), gaussians(count[1], 0, 2)
    for columns in samples:
        columns["w"] *= 10.0 ** (-decades * np.random.default_rng(3).random(len(columns["w"])))
    return samples, list(variables), shift


# Each with the least AUC on fresh events; None where a refusal is a right answer too.
CASES = {
    "ten events": (altered(count=(5, 5)), None),
    "thirty events": (altered(count=(15, 15), shift=4), None),
    "one variable": (altered(variables=["a"]), 0.75),
    "constant and duplicated": (altered(variables=["a", "same := a", "k := 0 * b + 7"]), 0.75),
    "only constants": (altered(variables=["k := 0 * a + 7"]), None),
    "always missing": (altered(variables=["a", "b", "never := TMath::Sqrt(-1 - c^2)"]), 0.75),
    "separated": (altered(shift=20), 0.99),
    "identical": (altered(shift=0), None),
    "1 to 10,000": (altered(count=(30, 300_000), shift=3), 0.9),
    "twelve decades": (altered(count=(3000, 3000), decades=12), 0.73),
}


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("kind", MODULES)
def test_a_sound_result_or_a_refusal(kind, case, tmp_path):
    (samples, variables, shift), least_auc = CASES[case]
    job = two_class_job(tmp_path, *samples, {kind: OPTIONS.get(kind)}, variables=variables)
    try:
        summary = mvatool.train(job, plots=False)
    except UserError:
        if least_auc:
            raise
        return
    model = mvatool.load(tmp_path / f"results/weights/{kind}.weights.npz")
    score = np.append(*(model.predict(gaussians(1000, s, 7))[kind] for s in (shift, 0)))
    assert np.all((score >= 0) & (score <= 1))
    assert np.ptp(score) > 0
    assert np.isfinite(summary["methods"][kind]["auc_test"])
    assert roc_auc_score(np.arange(2000) < 1000, score) >= (least_auc or 0)
    if case == "identical":
        assert np.abs(score - 0.5).mean() < 0.1
