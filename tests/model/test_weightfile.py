"""Released files keep their scores, and no file can crash the program or steer a kernel astray."""

import zipfile
from pathlib import Path

import numpy as np
import pytest

import mvatool
from mvatool import UserError
from mvatool.model import weightfile
from tests.model.archives import FILES, SCORES, contents, places, written


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.name)
def test_a_released_file_gives_its_scores(path):
    for column, scores in mvatool.load(path).predict(SCORES).items():
        np.testing.assert_allclose(scores, SCORES[column], rtol=1e-4, atol=1e-5)


def test_every_kind_of_record_is_among_the_released_files():
    kinds = {
        node[key] for path in FILES for node, key in places(contents(path)[0]) if key == "kind"
    }
    assert kinds == set(weightfile.KINDS)


def test_a_newer_format_says_so(tmp_path):
    header, arrays = contents(FILES[0])
    with pytest.raises(UserError, match="newer mvatool"):
        mvatool.load(written(tmp_path / "new.npz", header | {"format": 99}, arrays))


def test_a_file_that_unpacks_to_too_much_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "big.npz", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("header.npy", bytes(150 * 2**20))
    with pytest.raises(UserError, match="would unpack to"):
        mvatool.load(tmp_path / "big.npz")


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
