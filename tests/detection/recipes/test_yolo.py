"""YOLO's recipe against its twin, and its labels checked from outside."""

from dataclasses import dataclass, replace
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
import torch
from torchvision.ops import box_convert, box_iou

from benchmarks.twins import yolo as twin
from tests.helpers.draws import flat, hue_of
from tests.helpers.pictures import WARP_ERROR, WARP_LEVELS
from tests.helpers.refusals import bad_argument
from visionfeed import DetectionDataModule
from visionfeed.core.samples.fields import Kind
from visionfeed.core.samples.pixel_map import pixel_maps
from visionfeed.detection import YOLO, decode_boxes
from visionfeed.imaging.color_matrix import recolored
from visionfeed.models import DetectionModel

TURNED = {"rotation": 180, "shear": 20, "flip_vertical": 0.5}


def smooth_sample(rng):
    height, width = rng.integers(20, 64, 2).tolist()
    count = rng.integers(0, 6)
    boxes = np.sort(rng.random((count, 2, 2)), axis=1).reshape(-1, 4) * (width, height, width, height)
    image = cv2.resize(rng.integers(0, 256, (2, 2, 3), np.uint8), (width, height))
    return {"image": image, "boxes": boxes, "labels": rng.integers(1, 10**9, count)}


def painted_sample(rng):
    """One box on black, whose red level is its label."""
    height, width = rng.integers(40, 96, 2).tolist()
    left, top = rng.integers(0, 18, 2)
    right, bottom = (width, height) - rng.integers(0, 18, 2)
    label = rng.integers(130, 256)
    image = np.zeros((height, width, 3), np.uint8)
    image[top:bottom, left:right, 0] = label
    return {"image": image, "boxes": np.array([[left, top, right, bottom]], float), "labels": np.array([label])}


def augmented(recipe, make, rng):
    context = SimpleNamespace(rng=rng, epoch=0, other_sample=lambda: make(rng))
    return recipe.training_step(make(rng), context)


def ours_and_twins(recipe, seed):
    """The twin gets all four tiles, and the recipe those that it asks for."""
    plan = recipe._plan(0, np.random.default_rng(seed))
    rng = np.random.default_rng([seed, 1])
    groups = [[smooth_sample(rng) for _ in range(4)] for _ in range(2)]
    asked = []
    for scene, group in zip((plan.scene, plan.mixed_in), groups, strict=True):
        if scene:
            asked += [group[tile] for tile in (0, *scene.other_tiles())]
    context = SimpleNamespace(rng=np.random.default_rng(seed), epoch=0, other_sample=lambda: asked.pop(0))
    ours = recipe.training_step(asked.pop(0), context)
    assert not asked
    return ours, twin.yolo(plan, [[tuple(sample.values()) for sample in group] for group in groups])


@pytest.mark.parametrize("options", [{}, TURNED, {"size": 77, "translate": 1, "scale_range": (0.1, 3)}])
def test_training_gives_what_the_twin_gives(options):
    recipe = replace(YOLO(size=96, mosaic=0.7, mixup=0.3, color=0), **options)
    for seed in range(150):
        ours, (image, boxes, labels) = ours_and_twins(recipe, seed)
        assert ours["labels"].tolist() == labels
        np.testing.assert_allclose(ours["boxes"], boxes, atol=1e-9)
        # The twin's warp blends neighbouring tiles at their seams.
        seams = cv2.morphologyEx(image, cv2.MORPH_GRADIENT, np.ones((5, 5))).max(axis=2) > 12
        assert np.abs(ours["image"].astype(int) - image)[~seams].max(initial=0) <= 12


@pytest.mark.parametrize("options", [{}, TURNED])
def test_pixels_are_sampled_at_the_twins_very_points(options):
    recipe = YOLO(size=48, mosaic=0, color=0, scale_range=(2.5, 3), **options)  # close enough to show no border
    noise = np.random.default_rng(0).integers(0, 256, (48, 48, 3), np.uint8)
    sample = {"image": noise, "boxes": np.zeros((0, 4)), "labels": np.zeros(0, int)}
    for seed in range(20):
        ours = augmented(recipe, lambda _: sample, np.random.default_rng(seed))
        image, _, _ = twin.yolo(recipe._plan(0, np.random.default_rng(seed)), [[tuple(sample.values())]])
        assert np.abs(ours["image"].astype(int) - image).mean() < 1


@pytest.mark.parametrize(
    ("box", "stays"),
    [
        ((300, 300, 301.1, 310), True),
        ((300, 300, 300.9, 310), False),  # 1.8 pixels wide
        ((200, 300, 390, 302), True),
        ((200, 300, 410, 302), True),  # labelled 105 times as wide as high
        ((200, 150, 410, 162), False),  # cut to that by the border
        ((70, 300, 171, 310), True),
        ((70, 300, 169, 310), False),  # 9% of it is seen
    ],
)
def test_which_boxes_stay(box, stays):
    sample = {"image": flat(0, (640, 640)), "boxes": np.array([box], float), "labels": np.array([1])}
    result = augmented(YOLO(mosaic=0, scale_range=(2, 2), translate=0), lambda _: sample, np.random.default_rng(0))
    assert len(result["boxes"]) == len(result["labels"]) == stays


def test_painted_boxes_hold_their_colour():
    recipe, rng = YOLO(size=96, mosaic=0.8, color=0, flip_vertical=0.5), np.random.default_rng(0)
    count = 0
    for _ in range(200):
        result = augmented(recipe, painted_sample, rng)
        for box, label in zip(result["boxes"], result["labels"], strict=True):
            left, top, right, bottom = np.rint(box + np.array([2, 2, -2, -2])).astype(int).clip(0)
            assert (result["image"][top:bottom, left:right] == (label, 0, 0)).all()
            count += 1
    assert count > 400


def test_a_turned_box_is_tight_around_its_colour():
    recipe = YOLO(size=96, mosaic=0, color=0, scale_range=(0.4, 0.5), translate=0.05, rotation=180, shear=10)
    rng = np.random.default_rng(0)
    for _ in range(50):
        result = augmented(recipe, painted_sample, rng)
        red, green, _ = result["image"].transpose(2, 0, 1)
        rows, columns = np.nonzero((red > result["labels"][0] / 2) & (green == 0))
        painted = columns.min(), rows.min(), columns.max() + 1, rows.max() + 1
        np.testing.assert_allclose(result["boxes"][0], painted, atol=1.5)


@pytest.mark.parametrize("options", [{}, TURNED])
def test_tiles_meet_without_a_gap(options):
    white = {"image": flat(255, (50, 50)), "boxes": np.zeros((0, 4)), "labels": np.zeros(0, int)}
    recipe, rng = YOLO(size=64, color=0, scale_range=(3, 4), translate=0, **options), np.random.default_rng(0)
    for _ in range(100):
        assert augmented(recipe, lambda _: white, rng)["image"].min() == 255


@dataclass(frozen=True, kw_only=True)
class WithMore(YOLO):
    field_kinds = {"red": Kind.DENSE_MAP, "parts": Kind.LABEL_MAP, "copy": Kind.IMAGE, "doubled": Kind.PER_OBJECT}


def sample_with_more(rng):
    sample = painted_sample(rng)
    red = sample["image"][..., 0]
    more = {"red": red / 2, "parts": np.uint8(red > 0), "copy": sample["image"], "doubled": 2 * sample["labels"]}
    return sample | more | {"name": "kept"}


@pytest.mark.parametrize("options", [{}, TURNED])
def test_a_users_fields_move_with_the_image(options):
    recipe, rng = WithMore(size=96, color=0, **options), np.random.default_rng(0)
    for _ in range(30):
        result = augmented(recipe, sample_with_more, rng)
        red, green, _ = result["image"].transpose(2, 0, 1)
        is_padding = green == 114
        assert (result["parts"][is_padding] == 255).all()
        assert np.sum(result["parts"][~is_padding] == 255) <= (2 if WARP_ERROR else 0)  # on the very edge of a tile
        assert not result["red"][is_padding].any()
        assert (red[result["parts"] == 1] >= result["red"][result["parts"] == 1] / 2 - 1).all()
        assert np.mean((result["parts"] == 1) != ((red > 65) & ~is_padding)) < 0.03
        assert np.array_equal(result["copy"], result["image"])
        assert np.array_equal(result["doubled"], 2 * result["labels"])
        assert result["name"] == "kept"


def test_mixup_refuses_maps():
    with bad_argument("mixup", ["red", "parts"]):
        augmented(WithMore(mixup=0.01), sample_with_more, np.random.default_rng(0))


def test_the_colour_matrix():
    color = flat((160, 100, 70))
    assert recolored(color, 0, 1, 1.5)[0, 0].tolist() == [240, 150, 105]
    assert recolored(color, 0, 0.5, 1)[0, 0].tolist() == [135, 105, 90]
    assert hue_of(recolored(color, 5, 1, 1)[0, 0]) == pytest.approx(hue_of(color[0, 0]) + 5, abs=1)
    assert recolored(flat(114), 5, 1.7, 1)[0, 0].tolist() == [114, 114, 114]


def test_the_planned_colours_are_applied():
    sample = {"image": flat((160, 100, 70), (32, 32)), "boxes": np.zeros((0, 4)), "labels": np.zeros(0, int)}
    recipe = YOLO(size=32, mosaic=0, hue=0, saturation=(0.5, 0.5), brightness=(2 / 3, 2 / 3))
    assert augmented(recipe, lambda _: sample, np.random.default_rng(0))["image"][16, 16].tolist() == [90, 70, 60]


@pytest.mark.parametrize("size", [32, 97])
def test_evaluation_letterboxes_and_finds_the_way_back(generated, size):
    recipe = YOLO(size=size)
    loader = DetectionDataModule(generated["detection"], recipe=recipe, num_workers=0).test_dataloader()
    batch = next(iter(loader))
    for index, pixel_map in enumerate(pixel_maps(batch)):
        original = loader.dataset.read(index)
        pixels = original["image"].permute(1, 2, 0).numpy()
        image, boxes, _ = twin.letterbox(pixels, original["boxes"].numpy(), [], size)
        ours = batch["boxes"][index, : len(boxes)]
        np.testing.assert_allclose(batch["image"][index].permute(1, 2, 0) * 255, image, atol=1.01 + WARP_LEVELS)
        np.testing.assert_allclose(ours, boxes, atol=1e-4)
        np.testing.assert_allclose(pixel_map.boxes_to_original(ours), original["boxes"], atol=1e-4)


def test_statistics_measure_a_box_in_its_letterbox():
    recipe = YOLO(size=64)
    box = np.array([0, 0, 0.5, 1], np.float32)
    sample = {"image": np.zeros((3, 100, 400)), "boxes": np.array([[0, 0, 100, 100]], np.float32)}
    assert DetectionDataModule.task_description.box_sizes(recipe, sample)[0].side == 16
    assert (recipe._evaluated_boxes(box[None], (100, 400)) * 64).tolist() == [[0, 24, 32, 40]]


@pytest.mark.parametrize("size", [32, 96, 100, 416, 640, 1280])
def test_priors_cover_every_square_from_24_pixels(size):
    rng = np.random.default_rng(0)
    sides = np.geomspace(24, size, 40)[:, None]
    corners = rng.random((40, 2)) * (size - sides)
    squares = torch.tensor(np.hstack([corners, corners + sides]))
    priors = box_convert(torch.tensor(YOLO(size=size).priors.boxes), "cxcywh", "xyxy") * size
    assert box_iou(squares, priors).amax(dim=1).min() > 0.45


@pytest.mark.parametrize("size", [32, 64, 224])
def test_the_reference_model_takes_the_prior_targets(generated, size):
    dm = DetectionDataModule(generated["detection"], recipe=YOLO(size=size, matching=True), batch_size=2, num_workers=0)
    batch = next(iter(dm.train_dataloader()))
    decoded = decode_boxes(batch["prior_offsets"], dm.priors, size=size)
    positive = batch["prior_labels"][0] > 0
    overlaps, owners = box_iou(decoded[0, positive], batch["boxes"][0]).max(dim=1)
    assert overlaps.min() > 0.999
    assert torch.equal(batch["labels"][0, owners], batch["prior_labels"][0, positive])
    model = DetectionModel(dm.num_classes, dm.prior_settings, backbone="test_resnet", width=8)
    assert model(batch["image"])[1].shape == batch["prior_offsets"].shape


@pytest.mark.parametrize(
    "options",
    [
        {"size": 0},
        {"mosaic": 2},
        {"mixup": -1},
        {"mosaic_epochs": -1},
        {"color": 1.5},
        {"hue": 200},
        {"saturation": (-1, 1)},
        {"brightness": (2, 1)},
        {"scale_range": (0, 1)},
        {"translate": 10},
        {"rotation": -5},
        {"shear": 45},
        {"flip_vertical": 2},
        {"iou_threshold": 0},
    ],
)
def test_bad_arguments_are_named(options):
    with bad_argument(next(iter(options))):
        YOLO(**options)
