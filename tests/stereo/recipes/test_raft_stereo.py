"""RAFTStereo against its step-by-step twin, and its disparity against the pixels."""

from dataclasses import dataclass

import cv2
import numpy as np
import pytest
import torch
from numpy.random import default_rng

from benchmarks.twins import raft_stereo as twin
from tests.helpers import draws, stereo_layouts
from tests.helpers.disparity_maps import pfm
from tests.helpers.files import ids, write
from tests.helpers.pictures import WARP_ERROR, difference, picture
from tests.helpers.refusals import refused, warned
from visionfeed import StereoDataModule
from visionfeed.core.samples.fields import Kind
from visionfeed.stereo import Middlebury, RAFTStereo, SceneFlow, dataset
from visionfeed.stereo.recipes.raft_rendering import render
from visionfeed.tools.caching import fill

GEOMETRY_ONLY = {"color": 0, "eraser": 0, "vertical_jitter": 0}


def load(source, recipe, **options):
    return StereoDataModule(source, recipe=recipe, **{"val_fraction": 0, "num_workers": 0} | options)


def training_samples(data, count):
    torch.manual_seed(0)
    return [data.train_set[n % len(data.train_set)] for n in range(count)]


def warp_error(sample, across=0.0, down=0.0):
    """How much the right view, warped by the disparity and then shifted, differs from the left one."""
    left, right = (sample[view].permute(1, 2, 0).contiguous().float().numpy() for view in ("left", "right"))
    disparity = sample["disparity"].numpy()
    rows, columns = np.indices(disparity.shape, np.float32)
    warped = cv2.remap(right, columns - disparity + across, rows + down, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)
    errors = np.abs(warped - left).mean(axis=2)[(disparity > 0) & (columns - disparity > 2)]
    return errors.clip(max=20).mean()  # occluded pixels match nothing


@pytest.mark.parametrize("sparse", [False, True])
def test_it_equals_its_plain_twin(sparse):
    recipe = RAFTStereo(crop=(40, 72), log2_scale=(-1, 0.6), eraser=0.7, separate_color=0.5, max_disparity=30)
    errors = []
    for seed in range(40):
        rng = default_rng(seed)
        size = tuple(rng.integers(30, 170, 2).tolist())
        left, right = picture(rng, size), picture(rng, size)
        disparity = (1 + picture(rng, size)[..., 0] / 8).astype(np.float32)
        if sparse:
            disparity[rng.random(size) < 0.6] = 0
        plan = recipe._plan(rng, size, sparse)
        made = render({"left": left, "right": right, "disparity": disparity, "camera": None}, plan, 30)
        *views, expected = twin.render(left, right, disparity, plan, 30)
        most = 0 if sparse else 1e-3 + WARP_ERROR * disparity.max() * plan.size[1] / size[1]
        at_the_limit = np.maximum(made["disparity"], expected) > 29.99 - most
        assert difference(made["disparity"], expected)[sparse | ~at_the_limit].max(initial=0) <= most
        assert made["disparity"].dtype == np.float32
        errors += [difference(made["left"], views[0]).mean(), difference(made["right"], views[1]).mean()]
    assert np.mean(errors) < 1
    assert max(errors) < 4  # an 8-bit hue is off by up to 9 levels in a saturated colour


@pytest.mark.parametrize(
    ("source", "mirror"),
    [(lambda at: Middlebury(at / "middlebury"), 0), *[(lambda at: SceneFlow(at / "sceneflow"), it) for it in (0, 1)]],
)
def test_the_right_view_warped_by_the_disparity_is_the_left_one(samples, source, mirror):
    made = training_samples(load(source(samples), RAFTStereo(crop=(256, 320), mirror=mirror, **GEOMETRY_ONLY)), 6)
    shifts = [(0, 0), (0.5, 0), (-0.5, 0), (0, 0.5), (0, -0.5)]
    unshifted, *shifted = (np.mean([warp_error(sample, *shift) for sample in made]) for shift in shifts)
    print(f"mean error {unshifted:.2f}; shifted by half a pixel, at least {min(shifted):.2f}")
    assert unshifted < min(shifted)
    assert unshifted < 0.75 * np.mean([warp_error(sample, across=8) for sample in made])


@pytest.mark.parametrize("layout", [stereo_layouts.middlebury, stereo_layouts.eth3d, stereo_layouts.sceneflow])
def test_depth_and_the_pixels_agree_with_the_returned_disparity(tmp_path, layout):
    data = load(layout(tmp_path, 2), RAFTStereo(crop=(32, 64), log2_scale=(0, 1), **GEOMETRY_ONLY))
    camera = data.train_set.records[0].camera.resized(stereo_layouts.SIZE, stereo_layouts.SIZE)
    depth = camera.fx * camera.baseline / (stereo_layouts.DISPARITY + (camera.disparity_offset or 0))
    for sample in training_samples(data, 8):
        disparity = sample["disparity"][sample["disparity"] > 0] + sample.get("disparity_offset", 0)
        assert (sample["intrinsics"][0, 0] * sample["baseline"] / disparity).numpy() == pytest.approx(depth, rel=1e-5)
        assert warp_error(sample) < min(warp_error(sample, 1), warp_error(sample, -1))


def test_the_principal_point_and_a_subclasss_map_follow_the_crop(tmp_path):
    @dataclass(frozen=True, kw_only=True)
    class WithColumns(RAFTStereo):
        field_kinds = {"columns": Kind.DENSE_MAP, "rows": Kind.DENSE_MAP}

        def fixed_step(self, sample, path, training):
            rows, columns = np.indices(stereo_layouts.SIZE, np.float32)
            return sample | {"rows": rows, "columns": columns}

    data = load(stereo_layouts.middlebury(tmp_path, 1), WithColumns(crop=(32, 64), log2_scale=(0.5, 1)))
    for sample in training_samples(data, 8):
        (fx, _, cx), (_, fy, cy), _ = sample["intrinsics"].tolist()
        assert sample["columns"][0].numpy() == pytest.approx(30 + (np.arange(64) - cx) * 50 / fx, abs=0.501)
        assert sample["rows"][:, 0].numpy() == pytest.approx(24 + (np.arange(32) - cy) * 50 / fy, abs=0.501)


@pytest.mark.parametrize("sparse", [None, False, True])
def test_an_unknown_pixel_is_never_blended_in(tmp_path, sparse):
    disparity = np.where(default_rng(0).random((40, 60)) < 0.1, np.inf, 8)
    write(tmp_path, {"left/1.png": ..., "right/1.png": ..., "disparity/1.pfm": pfm(disparity)})
    recipe = RAFTStereo(crop=(32, 48), sparse=sparse, log2_scale=(1, 1), stretch=0)
    for sample in training_samples(load(tmp_path, recipe), 5):
        assert set(sample["disparity"].unique().tolist()) in ({0, 16}, {0, 8})
        if sample["disparity"].max() == 16:
            assert (sample["disparity"] > 0).float().mean() == pytest.approx(0.66 if sparse is False else 0.22, abs=0.1)


def test_the_cache_holds_the_disparity_until_its_file_changes(tmp_path, monkeypatch):
    views = {"left/1.png": ..., "right/1.png": ...}
    root = write(tmp_path / "data", views | {"disparity/1.pfm": pfm(np.full((40, 60), 8))})
    samples = load(root, RAFTStereo(crop=(32, 48), log2_scale=(1, 1), stretch=0), cache=tmp_path / "c").train_set
    fill(samples, workers=0)
    with monkeypatch.context() as patch:
        patch.setattr(dataset, "read_truth", None)
        assert samples[0]["disparity"].unique().tolist() == [16]
    write(root, {"disparity/1.pfm": pfm(np.full((40, 60), 3), scale="-1")})
    assert samples[0]["disparity"].unique().tolist() == [6]


def test_a_padded_batch_pads_the_training_disparity_as_unknown(tmp_path):
    data = load(stereo_layouts.sceneflow(tmp_path, 2), RAFTStereo(crop=(30, 50)), batch_size=2, pad_to_multiple=32)
    (batch,) = data.train_dataloader()
    assert batch["disparity"].shape[1:] == batch["left"].shape[2:] == (32, 64)
    assert batch["disparity"].count_nonzero() == batch["disparity"][:, :30, :50].count_nonzero() == 2 * 30 * 50


def test_evaluation_takes_whole_images(tmp_path):
    data = load(stereo_layouts.middlebury(tmp_path, 2), RAFTStereo(crop=(32, 32)), val_fraction=0.5)
    sample, original = data.val_sets[0][0], data.val_sets[0].read(0)
    assert sample["left"].shape == (3, *stereo_layouts.SIZE)
    assert all(torch.equal(sample[key], value) for key, value in original.items())
    assert data.preview(1).axes[2].images[1].get_array().shape == (32, 32)


def test_data_without_disparity_is_refused_or_left_out(tmp_path, generated):
    with refused("layout", "0000000000.png", "Monodepth"):
        load(generated["stereo"], RAFTStereo()).setup("fit")
    stereo_layouts.middlebury(tmp_path, 2)
    with refused("layout", "scene0/im0.png", "mirror=0"):
        load(tmp_path, RAFTStereo(mirror=0.5)).setup("fit")
    assert len(load(tmp_path, RAFTStereo(mirror=0)).train_set) == 2
    (tmp_path / "MiddEval3/trainingQ/scene0/disp0GT.pfm").unlink()
    with warned("no truth", "scene0/im0.png"):
        assert ids(load(tmp_path, RAFTStereo()).train_set) == ["MiddEval3/trainingQ/scene1"]


def test_the_rate_of_flips(tmp_path):
    maps = {f"disparity/{view}/1.pfm": pfm(np.full((8, 8), value)) for view, value in (("left", 1), ("right", 100))}
    write(tmp_path, {f"{view}/1.png": draws.ramps((8, 8), 30) for view in ("left", "right")} | maps)
    made = training_samples(load(tmp_path, RAFTStereo(crop=(4, 4), mirror=0.3, **GEOMETRY_ONLY)), 300)
    flipped = [draws.is_flipped(sample["left"].permute(1, 2, 0)) for sample in made]
    draws.assert_rate(flipped, 0.3)
    assert flipped == [bool(sample["disparity"].min() > 50) for sample in made]


@pytest.mark.parametrize(("sparse", "change", "hue"), [(False, 0.4, 0.5 / 3.14), (True, 0.3, 0.3 / 3.14)])
def test_draws_of_colour_and_eraser(sparse, change, hue):
    plans = draws.repeat(lambda rng: RAFTStereo()._plan(rng, (540, 960), sparse))
    draws.assert_rate([len(plan.jitters) == 2 for plan in plans], 0 if sparse else 0.2)
    jitters = [plan.jitters[-1] for plan in plans]
    draws.assert_uniform([jitter.brightness for jitter in jitters], 1 - change, 1 + change, 0)
    draws.assert_uniform([jitter.contrast for jitter in jitters], 1 - change, 1 + change, 0)
    draws.assert_uniform([jitter.saturation for jitter in jitters], 0, 1.4, 0)
    draws.assert_uniform([jitter.hue for jitter in jitters], -hue, hue, 0)
    draws.assert_rate([bool(plan.erased) for plan in plans], 0.5)
    draws.assert_equally_likely([len(plan.erased) for plan in plans if plan.erased], [1, 2])
    tops, lefts, heights, widths = np.array([rectangle for plan in plans for rectangle in plan.erased]).T
    draws.assert_uniform(tops, 0, 539, 0.5)
    draws.assert_uniform(lefts, 0, 959, 0.5)
    draws.assert_equally_likely([*heights, *widths], range(50, 100))


def test_dense_draws():
    recipe = RAFTStereo()
    plans = draws.repeat(lambda rng: recipe._plan(rng, (10**6, 10**6), False), 2000)
    down, across = np.log2(np.array([plan.size for plan in plans]) / 10**6).T
    draws.assert_rate(down != across, 0.8)
    draws.assert_uniform(down[down == across], -0.2, 0.4, 1e-5)
    draws.assert_spans(down - across, -0.4, 0.4, 1e-5, 0.05)
    draws.assert_equally_likely([plan.right_shift for plan in plans], range(-2, 3))
    small = draws.repeat(lambda rng: recipe._plan(rng, (41, 91), False))
    assert {plan.size for plan in small} == {(328, 728)}
    draws.assert_equally_likely([plan.window.top for plan in small], range(2, 6))
    draws.assert_equally_likely([plan.window.left for plan in small], range(2, 6))


def test_sparse_draws():
    recipe = RAFTStereo()
    plans = draws.repeat(lambda rng: recipe._plan(rng, (10**6, 10**6), True))
    down, across = np.log2(np.array([plan.size for plan in plans]) / 10**6).T
    assert (down == across).all()
    assert not any(plan.right_shift for plan in plans)
    draws.assert_rate(down != 0, 0.8)
    draws.assert_uniform(down[down != 0], -0.2, 0.4, 1e-5)
    tops, lefts, _, _ = np.array(draws.repeat(lambda rng: recipe._draw_sparse_window(rng, (350, 820)))).T
    assert (tops.min(), tops.max(), lefts.min(), lefts.max()) == (0, 30, 0, 100)
    draws.assert_rate(tops == 30, 20 / 50)
    draws.assert_rate(lefts == 0, 51 / 200)
    draws.assert_rate(lefts == 100, 50 / 200)
