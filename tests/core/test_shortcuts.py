"""Each quick way to a result gives what the plain way does."""

import numpy as np
import pytest
import torch
from numpy.random import Generator, Philox, default_rng
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import norm

from benchmarks import plain
from visionfeed.classification import DeiT
from visionfeed.classification.recipes.erasing import erase
from visionfeed.core.loading.balance import ClassTurns, RepeatFactors
from visionfeed.core.samples.step import Pass, Purpose, Step
from visionfeed.detection.recipes.matching import Matcher
from visionfeed.detection.recipes.priors import PRESETS, Priors, fitted_priors
from visionfeed.imaging.geometry import Window, pad


@pytest.mark.parametrize("seed", [0, 7, np.int64(9), 2**62 + 1, 2**64 + 3])
def test_a_steps_generator_is_philox_keyed_by_the_seed(seed):
    ours = Step([], [], seed, Pass(epoch=3)).generator(Purpose.PAIR, 11)
    assert_array_equal(ours.random(9), Generator(Philox(key=seed, counter=[0, 1, 11, 3])).random(9))


@pytest.mark.parametrize(
    "make",
    [lambda: ClassTurns(np.arange(50) % 7 * 100), lambda: RepeatFactors(np.linspace(1, 3, 50))],
    ids=["turns", "repeats"],
)
def test_a_balance_gives_the_same_samples_whatever_it_was_asked_before(make):
    used = make()
    for seed, start in [(0, 0), (0, 30), (1, 30), (1, 90), (0, 130), (0, 0)]:
        positions = np.arange(start, start + 30)
        assert_array_equal(used.samples_at(positions, seed), make().samples_at(positions, seed))


SPARSE = Priors(size=100, maps=(2, 9), strides=(20, 14), min_sizes=(4, 2), max_sizes=(6, 3), ratios=((), (9,)))


@pytest.mark.parametrize("priors", [PRESETS["ssd300_voc"], fitted_priors(100), SPARSE], ids=["300", "100", "sparse"])
def test_matching_a_batch_among_nearby_priors_finds_what_matching_each_image_among_all_does(priors):
    """The sparse priors leave gaps, and some of their centres lie beyond the image."""
    rng = default_rng(0)
    steps = rng.choice([30, 300, 30_000], (150, 1, 1))  # on a grid, so that there are ties
    corners = rng.integers(0, steps, (150, 5, 2))
    sides = np.ceil(steps ** rng.random(corners.shape))
    boxes = np.float32(np.concatenate([corners, np.minimum(corners + sides, steps)], axis=2) / steps)
    labels = np.arange(1, 6) * (rng.random((150, 5)) < 0.6)
    all_targets = zip(*Matcher(priors, 0.5)(boxes, labels), strict=True)
    for own_boxes, own_labels, (prior_labels, offsets) in zip(boxes, labels, all_targets, strict=True):
        given = own_boxes[own_labels > 0], own_labels[own_labels > 0], priors.boxes
        expected_labels, expected_offsets = plain.match(*map(torch.from_numpy, given))
        assert_array_equal(prior_labels, expected_labels)
        assert_allclose(offsets, expected_offsets, atol=1e-4)


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
@pytest.mark.parametrize("channels", [(), (1,), (3,)])
@pytest.mark.parametrize("step", [1, -1])
def test_padding_is_numpys(dtype, channels, step):
    content = default_rng(0).integers(200, size=(4, 5, *channels)).astype(dtype)[:, ::step]
    expected = np.pad(content, [(1, 3), (2, 0), *[(0, 0)] * len(channels)], constant_values=255)
    assert_array_equal(pad(content, Window(1, 2, 4, 5), (8, 7), 255), expected, strict=True)


def test_erased_pixels_are_independent_and_normal_as_far_as_uint8_holds_them():
    mean, std = (0.5, 0.4, 0.3), (0.1, 0.2, 0.3)
    noise = erase(
        np.zeros((200, 200, 3), np.uint8), Window(0, 0, 200, 200), DeiT(mean=mean, std=std), default_rng(0)
    ).reshape(-1, 3)
    levels = np.arange(255)
    for channel in range(3):
        shares = np.bincount(noise[:, channel], minlength=256).cumsum()[levels] / len(noise)
        assert shares == pytest.approx(norm.cdf((levels + 0.5) / 255, mean[channel], std[channel]), abs=0.01)
    assert np.corrcoef(noise.T) == pytest.approx(np.eye(3), abs=0.02)
