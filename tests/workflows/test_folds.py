import numpy as np
import pytest

import mvatool
from tests.toys import gaussians, read_tree, two_class_job


@pytest.mark.parametrize("by", ["event", ["run", "event"], ["b", "c"]])
def test_every_event_is_scored_by_the_member_that_never_saw_it(tmp_path, by):
    def train(folder, signal):
        samples = [
            columns | {"run": np.arange(900) % 7} for columns in (signal, gaussians(900, 0, 2))
        ]
        keys = {"split": {"folds": 3, "by": by}, "spectators": ["run", "event"]}
        job = two_class_job(folder, *samples, {"bdt": {"trees": 30}}, **keys)
        mvatool.train(job, plots=False)
        model = mvatool.load(folder / "results/weights/bdt.weights.npz")
        return model, read_tree(folder / "results/scores.root", "TestTree")

    model, tested = train(tmp_path / "first", gaussians(900, 1, 1))
    assert len(tested["bdt"]) == 1800
    if by == "event":
        assert tested["fold"].tolist() == [int(number) % 3 for number in tested["event"]]
    skim = np.random.default_rng(0).permutation(1800)[:500]
    skimmed = model.predict({name: values[skim] for name, values in tested.items()})
    np.testing.assert_array_equal(skimmed["bdt"], tested["bdt"][skim])

    altered = gaussians(900, 1, 1)
    altered["a"][tested["fold"][:900] == 1] *= -1
    score = train(tmp_path / "second", altered)[0].predict(tested)["bdt"]
    unchanged = [
        np.array_equal(score[tested["fold"] == k], tested["bdt"][tested["fold"] == k])
        for k in range(3)
    ]
    assert unchanged == [False, True, False]
