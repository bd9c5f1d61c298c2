import numpy as np
import pytest

from mvatool import UserError
from mvatool.formula import Definitions, Scope
from mvatool.model.folds import event_key, fold_of


def key_of(**columns):
    rows = len(next(iter(columns.values())))
    return event_key(Scope(columns, range(rows), Definitions()), list(columns))


def test_one_value_is_its_own_key_and_must_be_whole():
    assert key_of(event=np.array([7.0, 2**53])).tolist() == [7, 2**53]
    with pytest.raises(UserError, match="list several"):
        key_of(event=np.array([7, 0.5]))


def test_a_number_that_may_have_been_rounded_is_refused():
    with pytest.raises(UserError, match="too large"):
        key_of(run=np.array([1, 1]), event=np.array([np.nan, 2**60]))


def test_measured_values_give_even_folds_whatever_their_type_or_chunk():
    pt, met = np.random.default_rng(0).exponential(30, (2, 20_000))
    pt[:4], met[:4] = [3, np.nan, -np.inf, 1 + 1e-12], [-5, 1.5, 1.5, 2**40]
    keys = key_of(pt=pt, met=met)
    np.testing.assert_array_equal(key_of(pt=np.float32(pt), met=np.float32(met)), keys)
    assert keys[[0, 3]].tolist() == key_of(pt=np.array([3, 1]), met=np.array([-5, 2**40])).tolist()
    assert keys[1] == keys[2]
    np.testing.assert_allclose(np.bincount(fold_of(keys, 4)), 5000, rtol=0.05)
