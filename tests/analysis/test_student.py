"""The one t interval, against scipy's."""

import numpy as np
import pytest
from scipy import stats

from asrbench import student


@pytest.mark.parametrize(("count", "tail"), [(2, 0.025), (3, 0.001), (40, 0.05)])
def test_a_mean_reaches_as_far_as_scipys_interval(count, tail):
    values = np.random.default_rng(count).lognormal(size=count)
    low, high = stats.ttest_1samp(values, 0).confidence_interval(1 - 2 * tail)
    assert student.mean_reach(values, tail) == pytest.approx((high - low) / 2)


def test_a_change_from_nothing_is_finite():
    changes = [student.percent(log) for log in student.log_ratio([2, 0, 0], [3, 0, 1])]
    assert changes[:2] == pytest.approx([50, 0])
    assert 1e6 < changes[2] < np.inf
