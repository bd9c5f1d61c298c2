import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from mvatool.sorting import distinct, distinct_columns, sorted_with_order

seeded = settings(derandomize=True, max_examples=50, deadline=None, database=None)
LENGTHS = st.integers(0, 40)


@seeded
@given(arrays(st.sampled_from(["f4", "f8", "i8"]), LENGTHS))
def test_the_order_is_numpys_stable_one(values):
    values = np.where(values == values, values, np.nan) if values.dtype.kind == "f" else values
    ordered, order = sorted_with_order(values)
    np.testing.assert_array_equal(order, np.argsort(values, kind="stable"))
    np.testing.assert_array_equal(ordered, np.sort(values))


def test_values_that_differ_only_in_their_last_bits_are_told_apart():
    values = 1 + np.random.default_rng(0).integers(0, 5000, 10_000) * 2.0**-52
    np.testing.assert_array_equal(sorted_with_order(values)[1], np.argsort(values, kind="stable"))


@seeded
@given(arrays("u8", LENGTHS))
def test_distinct_keys_are_numpys(keys):
    np.testing.assert_array_equal(distinct(keys), np.unique(keys), strict=True)


@seeded
@given(arrays("f4", st.tuples(st.integers(1, 3), LENGTHS), elements=st.integers(-2, 2)))
def test_distinct_columns_are_numpys(table):
    columns, number = distinct_columns(table)
    np.testing.assert_array_equal(columns, np.unique(table, axis=1))
    np.testing.assert_array_equal(columns[:, number], table)
