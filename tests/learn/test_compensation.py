import numpy as np
from made import frequency_rows

from spanwatch.learn.compensation import fit_compensation

GROUPS = np.arange(600) // 20


def test_a_bend_at_freezing_is_removed_down_to_the_noise_despite_missing_cells():
    draw = np.random.default_rng(0)
    celsius, new = draw.uniform(-8, 30, (2, 600))
    rows = np.where(draw.random((600, 4)) < 0.1, np.nan, frequency_rows(1, celsius))
    compensation = fit_compensation(rows, celsius[:, None], GROUPS, bends=[(0.0,)])
    left = compensation.remove(frequency_rows(2, new), new[:, None])
    assert np.all(left.std(axis=0) / left.mean(axis=0) < 0.0023)


def test_a_condition_with_no_effect_changes_almost_nothing():
    draw = np.random.default_rng(1)
    rows, condition = draw.standard_normal((600, 30)), draw.uniform(0, 80, (600, 1))
    left = fit_compensation(rows, condition, GROUPS, bends=[()]).remove(rows, condition)
    assert np.abs(left - rows).max() < 0.01


def test_two_conditions_add_up_and_a_constant_one_is_harmless():
    draw = np.random.default_rng(2)
    conditions = np.column_stack([draw.uniform(0, 1, (600, 2)), np.full(600, 20.0)])
    rows = 3 * conditions[:, :1] - 2 * conditions[:, 1:2] + 0.01 * draw.standard_normal((600, 1))
    assert (
        fit_compensation(rows, conditions, GROUPS, bends=[(), (), ()]).remove(rows, conditions).std() < 0.012
    )
