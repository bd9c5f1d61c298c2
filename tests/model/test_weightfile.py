"""Released files keep their scores, and no file can crash the program or steer a kernel astray."""

import inspect
import pkgutil
from dataclasses import replace
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

import mvatool
from mvatool import UserError
from mvatool.model import weightfile
from mvatool.model.combinations import Chain
from mvatool.model.foreign import Refusal
from mvatool.model.linear import Affine
from mvatool.model.model import Member
from mvatool.model.predictor import Predictor
from tests.model.archives import FILES, RELEASED, SCORES, contents, places, written


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.name)
def test_a_released_file_gives_its_scores(path):
    for column, scores in mvatool.load(path).predict(SCORES).items():
        np.testing.assert_allclose(scores, SCORES[column], rtol=1e-4, atol=1e-5)


def test_every_kind_of_record_is_among_the_released_files():
    kinds = {
        node[key] for path in FILES for node, key in places(contents(path)[0]) if key == "kind"
    }
    assert kinds == set(weightfile.KINDS)


def test_every_predictor_can_be_stored():
    for module in pkgutil.iter_modules(mvatool.model.__path__, "mvatool.model."):
        for name, kind in inspect.getmembers(import_module(module.name), inspect.isclass):
            if issubclass(kind, Predictor) and not inspect.isabstract(kind) and kind is not Refusal:
                assert name in weightfile.KINDS


@pytest.mark.parametrize(
    "change", [{"format": 99}, {"model": {"kind": "Oracle"}}, {"model": {"kind": "Model", "z": 1}}]
)
def test_a_newer_format_kind_or_field_says_so(change, tmp_path):
    header, arrays = contents(FILES[0])
    with pytest.raises(UserError, match=r"newer mvatool.*Upgrade"):
        mvatool.load(written(tmp_path / "new.npz", header | change, arrays))


def test_a_model_that_packs_as_well_as_a_bomb_still_loads(tmp_path):
    model, identity = mvatool.load(RELEASED / "qda.weights.npz"), np.eye(1500)
    inputs, own = len(model.variables), model.members[0].predictor
    steps = [identity[:, :inputs], identity, identity[:inputs]]
    padded = Chain.of(*(Affine(matrix, np.zeros(len(matrix))) for matrix in steps), own)
    weightfile.save(replace(model, members=(Member(padded),)), tmp_path / "sparse.npz")
    scores = mvatool.load(tmp_path / "sparse.npz").predict(SCORES)["qda"]
    complete = np.isfinite([SCORES[name] for name in "abc"]).all(axis=0)
    np.testing.assert_allclose(scores[complete], SCORES["qda"][complete], atol=1e-5)


@pytest.mark.parametrize("array", [np.zeros(0), np.zeros((10**12, 0)), np.zeros(()), [b"a"]])
def test_the_arrays_beside_the_predictor_are_checked_too(array, tmp_path):
    header, arrays = contents(RELEASED / "bdt.weights.npz")
    arrays |= {name: array for name in arrays if name.endswith("signal_quantiles")}
    with pytest.raises(UserError, match=r"inconsistent|damaged"):
        mvatool.load(written(tmp_path / "m.npz", header, arrays))


def test_a_pickle_is_never_loaded(tmp_path):
    class Trap:
        def __reduce__(self):
            return Path.touch, (tmp_path / "executed",)

    np.savez(tmp_path / "trap.npz", header=np.array([Trap()]))
    with pytest.raises(UserError, match="not a weight file"):
        mvatool.load(tmp_path / "trap.npz")
    assert not (tmp_path / "executed").exists()


def test_a_cut_off_file_is_refused(tmp_path):
    whole = FILES[0].read_bytes()
    for length in (0, 10, len(whole) // 2, len(whole) - 1):
        (tmp_path / "cut.weights.npz").write_bytes(whole[:length])
        with pytest.raises(UserError, match=r"cut\.weights\.npz"):
            mvatool.load(tmp_path / "cut.weights.npz")
