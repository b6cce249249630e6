import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from coquorum.core import Items
from coquorum.steps._dip_test import cross_fitted, dip_test
from coquorum.steps._kurtosis_test import kurtosis_test
from coquorum.steps._unimodal_null import simulation_test

UNIMODAL = {
    "uniform": lambda rng, size: rng.random(size),  # the least favourable case
    "normal": lambda rng, size: rng.normal(size=size),
    "exponential": lambda rng, size: rng.exponential(size=size),
    "heavy-tailed": lambda rng, size: rng.standard_t(2, size),
}


def halves(x, at=0.5):
    above = x[:, 0] > np.quantile(x[:, 0], at)
    return np.flatnonzero(~above), np.flatnonzero(above)


@pytest.mark.parametrize("kind", UNIMODAL)
@pytest.mark.parametrize("at", [0.5, 0.9])
def test_the_dip_test_keeps_its_level(kind, at):
    rng = np.random.default_rng(0)
    sets = (UNIMODAL[kind](rng, (rng.integers(30, 600), rng.integers(1, 4))) for _ in range(300))
    assert np.mean([dip_test(x, *halves(x, at)).p_value <= 0.05 for x in sets]) <= 0.05


def test_a_discriminant_finds_a_gap_in_noise_only_among_the_items_it_saw():
    x, side = np.random.default_rng(0).normal(size=(60, 50)), np.arange(60) < 30
    seen = LinearDiscriminantAnalysis().fit(x, side).transform(x)[:, 0]
    assert stats.ttest_ind(seen[side], seen[~side]).pvalue < 1e-10
    assert stats.ttest_ind(*cross_fitted(x[side], x[~side])).pvalue > 0.01


@pytest.mark.parametrize("distance", [4, 6, 10])
def test_the_separation_is_the_mahalanobis_distance(distance):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(3000, 5)) + np.outer(np.arange(3000) < 1000, [distance, 0, 0, 0, 0])
    found = dip_test(x * [1, 2, 1, 0.5, 1], np.arange(1000), np.arange(1000, 3000))
    assert found.separation == pytest.approx(distance, rel=0.07)
    assert found.p_value < 1e-6


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.integers(0, 2**32), st.integers(12, 200), st.floats(1e-3, 1e3))
def test_units_position_and_rotation_change_no_p_value(seed, n, scale):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, 4)) * [3, 2, 1.5, 1] + np.outer(np.arange(n) < n // 2, [9, 0, 0, 0])
    moved, side = scale * (x @ stats.ortho_group.rvs(4, random_state=rng) + 5), np.arange(n) < n // 2
    rows = np.flatnonzero(side), np.flatnonzero(~side)
    assert dip_test(moved, *rows) == pytest.approx(dip_test(x, *rows), rel=1e-3)
    assert kurtosis_test(moved, None, side, None) == pytest.approx(kurtosis_test(x, None, side, None), rel=1e-2)


@pytest.mark.parametrize("kind", ["normal", "exponential", "heavy-tailed"])
def test_the_kurtosis_test_keeps_its_level_on_mixed_sources(kind):
    rng = np.random.default_rng(0)
    sets = (UNIMODAL[kind](rng, (rng.integers(50, 600), 6)) @ rng.normal(size=(6, 6)) for _ in range(300))
    assert np.mean([kurtosis_test(x, None, None, None) <= 0.05 for x in sets]) <= 0.07


def test_flat_features_and_rows_of_one_length_are_no_evidence():
    rng = np.random.default_rng(0)
    cube, sphere = rng.random((1000, 3)) * [3, 2, 1], stats.uniform_direction(8).rvs(1000, random_state=rng)
    assert kurtosis_test(cube, None, None, None) < 1e-6 < 0.05 < kurtosis_test(cube, cube, None, None)
    assert kurtosis_test(sphere, None, None, None) < 1e-6 < 0.01 < kurtosis_test(sphere, None, None, 8)


def test_the_simulations_see_small_groups_and_not_a_skewed_factor():
    rng = np.random.default_rng(0)

    def rejections(scores):
        sets = (scores() @ rng.normal(size=(3, 200)) + rng.normal(size=(60, 200)) for _ in range(20))
        return sum(simulation_test(Items(x), rng) <= 0.02 for x in sets)

    assert rejections(lambda: rng.exponential(size=(60, 3))) <= 3
    assert rejections(lambda: np.eye(4, 3)[np.arange(60) % 4] + rng.normal(0, 0.17, (60, 3))) >= 17
