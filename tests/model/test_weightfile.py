"""Released files keep their scores, and no file can crash the program or steer a kernel astray."""

import json
import os
import zipfile
from pathlib import Path

import numpy as np
import pytest

import mvatool
from mvatool import UserError
from mvatool.model import weightfile

RELEASED = Path(__file__).parent / "released"
FILES = sorted(RELEASED.glob("*.weights.npz"))


@pytest.fixture(scope="module")
def expected():
    """The input branches, and each released file's outputs for them."""
    with np.load(RELEASED / "scores.npz") as archive:
        return dict(archive)


def contents(path):
    with np.load(path) as archive:
        arrays = dict(archive)
    return json.loads(arrays.pop("header").item()), arrays


def written(path, header, arrays):
    np.savez(path, header=np.array(json.dumps(header).encode()), **arrays)
    return path


def places(node):
    """Every (container, key) of a JSON tree."""
    for key in (
        node if isinstance(node, dict) else range(len(node) if isinstance(node, list) else 0)
    ):
        yield node, key
        if key != "provenance":
            yield from places(node[key])


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.name)
def test_a_released_file_gives_its_scores(path, expected):
    for column, scores in mvatool.load(path).predict(expected).items():
        np.testing.assert_allclose(scores, expected[column], rtol=1e-4, atol=1e-5)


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


def mutate(header, arrays, rng):
    def one_of(*choices):
        return choices[rng.integers(len(choices))]

    if rng.random() < 0.4:
        node, key = one_of(*places(header["model"]))
        node[key] = one_of(
            None, -1, 0, 10**9, 10**400, 0.5, "a", [], [[]], {}, True, node[key] and [node[key]] * 2
        )
        return
    name = one_of(*arrays)
    array = arrays[name].copy()
    if array.size and rng.random() < 0.6:
        values = (-1, 0, 1, 100, 10**6, -(10**9)) + (np.nan, np.inf) * (array.dtype.kind == "f")
        array.flat[rng.integers(array.size)] = np.array(one_of(*values)).astype(array.dtype)
    else:
        array = np.atleast_1d(array)
        array = one_of(
            array[:-1],
            array[..., :0],
            array.T,
            array[None],
            array.astype("i2"),
            np.repeat(array, 2, -1),
        )
    arrays[name] = array


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("path", FILES, ids=lambda path: path.name)
def test_a_mutated_file_scores_or_is_refused(path, expected, tmp_path):
    """For a longer hunt, set MUTATIONS=1000 and NUMBA_BOUNDSCHECK=1."""
    rng, refused = np.random.default_rng(0), 0
    for _ in range(int(os.environ.get("MUTATIONS", 25))):
        header, arrays = contents(path)
        mutate(header, arrays, rng)
        try:
            outputs = mvatool.load(written(tmp_path / "m.npz", header, arrays)).predict(expected)
        except UserError:
            refused += 1
        else:
            assert all(len(scores) == len(expected["a"]) for scores in outputs.values())
    assert refused
