"""The rate and range of each of YOLO's random choices."""

import numpy as np
import pytest
from scipy.stats import beta

from tests.helpers.draws import assert_independent, assert_rate, assert_uniform, repeat
from visionfeed.detection import YOLO


def plans(epoch=0, **options):
    recipe = YOLO(**options)
    return repeat(lambda rng: recipe._plan(epoch, rng))


def matrices(**options):
    return np.array([(*plan.scene.matrix, 0, 0, 1) for plan in plans(mirror=0, **options)]).reshape(-1, 3, 3)


def test_rates():
    drawn = plans(mosaic=0.7, mixup=0.4, color=0.6, mirror=0.3, flip_vertical=0.8)
    choices = {
        0.7: [plan.scene.junction is not None for plan in drawn],
        0.4: [plan.mixed_in is not None for plan in drawn],
        0.6: [plan.colors is not None for plan in drawn],
        0.3: [plan.scene.matrix.xx < 0 for plan in drawn],
        0.8: [plan.scene.matrix.yy < 0 for plan in drawn],
    }
    for chance, happened in choices.items():
        assert_rate(happened, chance)
    assert_independent(choices[0.7], choices[0.4])
    assert_independent(choices[0.3], choices[0.8])


def test_defaults_always_join_and_recolour_and_never_mix_or_turn():
    drawn = plans()
    assert all(plan.scene.junction and plan.colors and not plan.mixed_in for plan in drawn)
    assert all(plan.scene.matrix.yy > 0 == plan.scene.matrix.xy for plan in drawn)
    assert_rate([plan.scene.matrix.xx < 0 for plan in drawn], 0.5)


@pytest.mark.parametrize(("epoch", "is_open"), [(2, True), (3, False), (4, False)])
def test_mosaic_and_mixup_close_and_the_rest_stays(epoch, is_open):
    drawn = plans(epoch, mixup=1, mosaic_epochs=3)
    assert {plan.scene.junction is not None for plan in drawn} == {is_open}
    assert {plan.mixed_in is not None for plan in drawn} == {is_open}
    assert all(plan.colors for plan in drawn)
    assert_uniform([plan.scene.scale for plan in drawn], 0.5, 1.5, error=0)


def test_the_junction():
    rows, columns = np.array([plan.scene.junction for plan in plans()]).T
    assert_uniform(rows, 320, 960, error=1)
    assert_uniform(columns, 320, 960, error=1)
    assert_independent(rows, columns)


@pytest.mark.parametrize(("mosaic", "center"), [(1, 640), (0, 320)])
def test_scale_and_shift(mosaic, center):
    drawn = matrices(mosaic=mosaic)
    xs, ys, _ = (drawn @ (center, center, 1)).T / 640
    assert_uniform(drawn[:, 0, 0], 0.5, 1.5, error=0)
    assert np.array_equal(drawn[:, 0, 0], drawn[:, 1, 1])
    assert_uniform(xs, 0.4, 0.6, error=0)
    assert_uniform(ys, 0.4, 0.6, error=0)
    assert_independent(xs, ys)


def test_rotation_and_shear():
    turned = matrices(rotation=30)
    assert_uniform(np.degrees(np.arctan2(turned[:, 0, 1], turned[:, 0, 0])), -30, 30, error=0)
    sheared = matrices(shear=10, scale_range=(1, 1))
    assert_uniform(np.degrees(np.arctan(sheared[:, 0, 1])), -10, 10, error=0)
    assert_uniform(np.degrees(np.arctan(sheared[:, 1, 0])), -10, 10, error=0)
    assert_independent(sheared[:, 0, 1], sheared[:, 1, 0])


def test_mixup_draws_a_weight_and_a_scene_of_its_own():
    drawn = plans(mixup=1, mosaic=0.5)
    assert_uniform(beta.cdf([plan.weight for plan in drawn], 32, 32), 0, 1, error=0)
    assert_rate([plan.mixed_in.junction is not None for plan in drawn], 0.5)
    assert_independent([plan.scene.scale for plan in drawn], [plan.mixed_in.scale for plan in drawn])


def test_colours():
    hues, saturations, brightnesses = np.array([plan.colors for plan in plans()]).T
    assert_uniform(hues, -5.4, 5.4, error=0)
    assert_uniform(saturations, 0.3, 1.7, error=0)
    assert_uniform(brightnesses, 0.6, 1.4, error=0)
    assert_independent(saturations, brightnesses)
