import numpy as np
import pytest

from mvatool.evaluation.histograms import edges_for, fill


def test_a_histogram_is_numpys_with_the_overflow_in_its_outer_bins():
    rng = np.random.default_rng(0)
    values, weight, edges = rng.normal(size=1000), rng.normal(1, size=1000), np.linspace(-1, 1, 9)
    values[::10] = np.nan
    kept = np.isfinite(values)
    expected, _ = np.histogram(values[kept].clip(-1, 1), edges, weights=weight[kept])
    np.testing.assert_allclose(fill(values, weight, edges).values[0], expected)


def test_whole_numbers_get_a_bin_each():
    np.testing.assert_array_equal(edges_for(np.arange(400.0) % 4, 30), [-0.5, 0.5, 1.5, 2.5, 3.5])


def test_an_outlier_does_not_widen_the_range():
    assert edges_for(np.append(np.linspace(0, 1, 1000), 1e9), 30)[[0, -1]] == pytest.approx(
        [0, 1], abs=0.01
    )


@pytest.mark.parametrize("values", [[], [np.nan], [0], [0.3], [-3e38, 3e38], [1e30], [1e-40]])
def test_degenerate_values_still_get_bins(values):
    assert np.all(np.diff(edges_for(np.array(values, np.float32), 30)) > 0)
