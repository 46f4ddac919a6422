import numpy as np
import pytest
from scipy import stats

from spanwatch.learn.outliers import outward_test, remoteness


def test_outliers_that_would_mask_each_other_are_all_found():
    scores = np.array([0.1, 9.0, -0.4, 0.8, 9.1, -1.0, 0.3, 9.2, -0.2, 0.5, 1.1, -0.7])
    _, flags = outward_test(scores, most=3, rate=0.005, least=None)
    assert flags.tolist() == (scores > 5).tolist()


def test_p_values_are_those_of_a_normal_prediction_interval():
    typical = np.array([0.1, -0.4, 0.8, -1.0, 0.3])
    p_values, flags = outward_test(np.append(typical, 6.0), most=1, rate=0.01, least=None)
    spread = typical.std(ddof=1) * np.sqrt(1 + 1 / 5)
    assert flags[-1] and p_values[-1] == pytest.approx(stats.t.sf(6.0, 4, typical.mean(), spread), rel=0.01)


def test_a_table_with_missing_values_is_still_the_remotest():
    tables = list(np.random.default_rng(0).standard_normal((8, 5, 20)))
    tables[3] += 5
    tables[3][:, :4] = np.nan
    assert remoteness(tables).argmax() == 3
