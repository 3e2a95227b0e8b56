"""The fast recipes against the step-by-step ones, and edges against the published ones."""

from collections import Counter

import numpy as np
import pytest
import torch
from numpy.random import default_rng
from numpy.testing import assert_array_equal
from PIL import Image
from torchvision.transforms import v2

from benchmarks import plain
from benchmarks.twins import deeplab as twin
from tests.helpers.pictures import WARP_LEVELS, difference, label_map, picture
from tests.helpers.refusals import bad_argument
from visionfeed import SegmentationDataModule
from visionfeed.imaging import color
from visionfeed.imaging.geometry import Window
from visionfeed.segmentation import DFN, Cityscapes, DeepLab
from visionfeed.segmentation.edges import find_edges
from visionfeed.segmentation.masks import read_mask
from visionfeed.segmentation.recipes import dfn


def cases(recipe, count):
    for seed in range(count):
        rng = default_rng(seed)
        image = picture(rng)
        mask = label_map(rng, image.shape[:2])
        fast = [plane for plane in recipe.augment(image, mask, default_rng(seed)) if plane is not None]
        yield image, mask, recipe._plan(mask.shape, default_rng(seed)), fast


@pytest.mark.parametrize(
    "recipe", [DFN(crop=64), DFN(crop=(33, 70), edge_width=3), DFN(crop=40, edge_width=12), DFN(crop=50, edges=False)]
)
def test_dfn_equals_its_plain_twin(recipe):
    for image, mask, plan, (pixels, *labels) in cases(recipe, 120):
        expected, *expected_labels = plain.dfn(recipe, image, mask, plan)
        assert difference(pixels, expected).max() <= 2 + WARP_LEVELS
        assert_array_equal(labels, expected_labels)


@pytest.mark.parametrize("options", [{}, {"edges": True}, {"rotation": 10, "edges": True}], ids=str)
def test_deeplab_equals_its_plain_twin(options):
    recipe = DeepLab(crop=61, base_size=65, **options)
    for image, mask, plan, (pixels, *labels) in cases(recipe, 120):
        expected, *expected_labels = plain.deeplab(recipe, image, mask, plan)
        assert difference(pixels, expected).max() <= 2 + WARP_LEVELS
        assert_array_equal(labels, expected_labels)


def test_dfn_draws_the_published_choices_and_centres_a_small_image():
    rng = default_rng(0)
    plans = [DFN()._plan((1024, 2047), rng) for _ in range(3000)]
    sizes = Counter(plan.size for plan in plans)
    assert set(sizes) == {(512, 1023), (768, 1535), (1024, 2047), (1536, 3070), (1792, 3582), (2048, 4094)}
    assert min(sizes.values()) > 430
    assert np.mean([plan.mirror for plan in plans]) == pytest.approx(0.5, abs=0.03)
    image, mask, edge = DFN(crop=5, scales=(1,)).augment(np.zeros((2, 2, 3), np.uint8), np.zeros((2, 2), np.uint8), rng)
    assert np.argwhere(mask == 0).tolist() == np.argwhere(edge == 0).tolist() == [[1, 1], [1, 2], [2, 1], [2, 2]]
    assert (image[0, 0].tolist(), mask[0, 0], edge[0, 0]) == ([124, 116, 104], 255, 255)


def test_deeplab_draws_the_published_choices():
    rng = default_rng(0)
    plans = [DeepLab()._plan((375, 500), rng) for _ in range(6000)]
    assert (min(plan.size[0] for plan in plans), max(plan.size[0] for plan in plans)) == (256, 1026)
    assert all(min(0, plan.size[0] - 481) <= plan.window.top <= max(0, plan.size[0] - 481) for plan in plans)
    assert DeepLab().eval_size((375, 500)) == (513, 684)


def test_edges_and_their_crops_equal_the_published_ones(samples, golden):
    reference, rng = np.load(golden / "dfn_edges.npz"), default_rng(0)
    values = next(iter(Cityscapes(samples / "cityscapes").records("train"))).values
    paths = {
        path.stem: path
        for folder in ("cityscapes/gtFine", "voc/*/*/SegmentationClass")
        for path in samples.glob(f"{folder}/**/*.png")
    }
    assert len(reference) >= 6
    for key, expected in reference.items():
        mask = read_mask(str(paths[key.split("/")[0]]), values if "gtFine" in key else None, 21)
        windows = [Window(*rng.integers(np.subtract(expected.shape, 99)).tolist(), 99, 99) for _ in range(5)]
        for window in [Window(0, 0, *expected.shape), *windows]:
            plan = dfn.Plan(False, expected.shape, window)
            edge = DFN()._render({"image": np.zeros((*mask.shape, 3), np.uint8), "mask": mask}, plan)["edge"]
            assert np.array_equal(edge, expected[window.slices]), key


def test_ignore_aware_edges_keep_only_borders_between_classes():
    mask = np.repeat(np.uint8([[3, 8, 255]]), 40, axis=1).repeat(30, axis=0)
    published, aware = find_edges(mask, 7, False), find_edges(mask, 7, True)
    assert published[:, :60].any()
    assert published[:, 60:].any()
    assert_array_equal(aware, np.hstack([published[:, :60], 255 * published[:, 60:]]))


def test_ignore_aware_edges_of_a_crop_are_those_of_the_whole():
    for _, mask, plan, (_, _, edge) in cases(DFN(crop=20, scales=(1,), mirror=0, ignore_aware_edges=True), 40):
        assert_array_equal(edge, find_edges(mask, 7, True)[plan.window.slices])


@pytest.mark.parametrize(
    "options", [{"randaugment": 2}, {"randaugment": 4, "magnitude": 0.93}, {"randaugment": 2, "rotation": 10}], ids=str
)
def test_randaugment_moves_the_labels_as_on_the_whole_resized_image(options):
    recipe = DeepLab(crop=41, base_size=65, edges=True, **options)
    for image, mask, plan, (_, *labels) in cases(recipe, 40):
        _, *expected_labels = twin.deeplab(recipe, image, mask, plan)
        assert_array_equal(labels, expected_labels)


def test_randaugment_gives_the_pixels_of_timm_on_the_whole_resized_image():
    recipe = DeepLab(crop=41, base_size=65, randaugment=2)
    use_statistics = {"autocontrast", "equalize", "contrast"}  # which are the crop's
    errors = []
    for image, mask, plan, (pixels, _) in cases(recipe, 150):
        if use_statistics.isdisjoint(operation.name for operation in plan.operations):
            errors.append(difference(pixels, twin.deeplab(recipe, image, mask, plan)[0]).mean())
    assert len(errors) > 80
    assert np.mean(errors) < 1
    assert max(errors) < 5


def test_jitter_and_noise_change_the_pixels_and_no_label():
    options = {"crop": 61, "base_size": 65}
    for (*_, base), (*_, jittered) in zip(
        cases(DeepLab(**options), 10), cases(DeepLab(**options, jitter=True, noise=10), 10), strict=True
    ):
        assert_array_equal(base[1], jittered[1])
        assert difference(base[0], jittered[0]).mean() > 1
    noise = color.add_noise(np.full((99, 99, 3), 254, np.uint8), 10, default_rng(0))
    assert noise.min() > 190  # it does not wrap around
    assert (254 - np.quantile(noise, 0.16)) == pytest.approx(10, abs=1)


def test_every_option_together_gives_whole_samples():
    recipe = DeepLab(crop=61, base_size=65, randaugment=2, jitter=True, noise=10, rotation=10, edges=True)
    for _, mask, _, (image, labels, edge) in cases(recipe, 150):
        assert image.shape == (61, 61, 3)
        assert set(np.unique(labels)) <= {*np.unique(mask), 255}
        assert (labels[edge == 255] == 255).all()


def test_evaluation_resizes_like_pillow_and_pads_with_0_and_255(generated):
    dm = SegmentationDataModule(
        generated["detection"], recipe=DeepLab(base_size=40, edges=True), eval_batch_size=3, num_workers=0
    )
    batch, dataset = next(iter(dm.val_dataloader())), dm.val_sets[0]
    assert batch["original_size"].tolist() == [[48, 64], [48, 65], [48, 66]]
    assert batch["size"].tolist() == [[40, 53], [40, 54], [40, 55]]
    expected = plain.pillow_resize(np.array(Image.open(dataset.records[0].mask)), (40, 53), Image.Resampling.NEAREST)
    assert_array_equal(batch["mask"][0, :, :53], expected)
    assert_array_equal(batch["edge"][0, :, :53], plain.edges(expected))
    pixels = plain.pillow_resize(np.array(Image.open(dataset.path(0))), (40, 53)) / 255
    normalized = (pixels - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    assert difference(batch["image"][0, :, :, :53].permute(1, 2, 0).numpy(), normalized).max() < 0.02
    assert [batch[key][0, ..., 53:].unique().tolist() for key in ("image", "mask", "edge")] == [[0], [255], [255]]


def test_a_transform_moves_the_mask_and_padding_makes_no_edges(generated):
    def first_batch(transform):
        recipe = DFN(crop=90, scales=(1,))
        dm = SegmentationDataModule(
            generated["detection"], recipe=recipe, transform=transform, batch_size=8, num_workers=0
        )
        return next(iter(dm.train_dataloader()))

    base, flipped = first_batch(None), first_batch(v2.RandomVerticalFlip(1))
    for key in ("image", "mask"):
        assert torch.equal(base[key].flip(-2), flipped[key])
    assert torch.equal(flipped["edge"] == 255, flipped["mask"] == 255)
    for mask, edge in zip(flipped["mask"], flipped["edge"], strict=True):
        inside = mask != 255
        assert_array_equal(edge[inside], plain.edges(mask[inside].view(48, -1).numpy()).ravel())
    with pytest.raises(ValueError, match=r"transform.*uint8.*float32"):
        first_batch(v2.ToDtype(torch.float32))


@pytest.mark.parametrize(
    ("recipe", "options"),
    [(DFN, {"crop": 0}), (DFN, {"scales": ()}), (DFN, {"std": (1, 0, 1)}), (DeepLab, {"scale_range": (2, 1)})],
)
def test_recipes_validate_themselves(recipe, options):
    with bad_argument(next(iter(options))):
        recipe(**options)
