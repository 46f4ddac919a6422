import numpy as np
import pytest
from sklearn.covariance import LedoitWolf

from spanwatch.learn.gaussian import fit_gaussian


def correlated(count, width, seed=0):
    rng = np.random.default_rng(seed)
    return rng.standard_normal((count, 3)) @ rng.standard_normal((3, width)) + rng.normal(
        5, 1, (count, width)
    )


@pytest.mark.parametrize(("count", "width"), [(200, 12), (10, 40)])
def test_agrees_with_scikit_learn(count, width):
    rows, new = correlated(count, width), correlated(5, width, 1)
    ours, theirs = fit_gaussian(rows, scale=1.0), LedoitWolf().fit(rows)
    np.testing.assert_allclose(ours.squared_distance(new), theirs.mahalanobis(new))
    np.testing.assert_allclose(ours.solve(new), new @ theirs.precision_, atol=1e-9)


@pytest.mark.parametrize(("count", "width", "lost"), [(200, 12, 4), (6, 40, 2), (6, 40, 25)])
def test_missing_features_are_marginalised(count, width, lost):
    rows, new = correlated(count, width), correlated(3, width, 1)
    new[1:, :lost] = np.nan
    reference = LedoitWolf().fit(rows)
    deviations = (new - reference.location_)[1:, lost:]
    expected = np.sum(deviations @ np.linalg.inv(reference.covariance_[lost:, lost:]) * deviations, axis=1)
    np.testing.assert_allclose(fit_gaussian(rows, scale=1.0).squared_distance(new)[1:], expected)


def test_units_do_not_matter():
    rows, new, units = correlated(30, 6), correlated(4, 6, 1), np.logspace(-9, 9, 6)
    np.testing.assert_allclose(
        fit_gaussian(rows * units).squared_distance(new * units), fit_gaussian(rows).squared_distance(new)
    )


def test_a_capped_rank_keeps_the_total_variance():
    gaussian = fit_gaussian(correlated(100, 30), max_rank=3)
    assert len(gaussian.axes) == 3
    assert gaussian.excess.sum() + 30 * gaussian.floor == pytest.approx(30)


@pytest.mark.parametrize(
    "rows", [np.ones((1, 4)), np.zeros((5, 4)), correlated(2, 4), np.full((3, 4), np.nan)]
)
def test_degenerate_baselines_give_finite_distances(rows):
    assert np.isfinite(fit_gaussian(rows).squared_distance(correlated(3, 4))).all()
