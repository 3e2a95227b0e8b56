"""What users add to a sample moves with its image, and repeats."""

import random

import numpy as np
import pytest
import torch
from scipy.ndimage import binary_dilation, binary_erosion
from torchvision.transforms import v2

from tests.helpers.harness import PRIORS, epochs, make
from visionfeed import Kind
from visionfeed.classification import DeiT, FineGrained
from visionfeed.detection import DETR, SSD, YOLO
from visionfeed.segmentation import DFN, DeepLab, MMSeg
from visionfeed.stereo import Monodepth, Monodepth2


class Instances:
    """A mask for each object, which fills its box."""

    field_kinds = {"masks": Kind.PER_OBJECT}

    def training_step(self, sample, context):
        masks = np.zeros((len(sample["boxes"]), *sample["image"].shape[:2]), np.uint8)
        for mask, (left, top, right, bottom) in zip(masks, sample["boxes"].round().astype(int), strict=True):
            mask[top:bottom, left:right] = 1
        return super().training_step(sample | {"masks": masks}, context)


class Followers:
    """The image becomes a bright rectangle on black, which a field of each kind then describes."""

    field_kinds = {
        "view": Kind.IMAGE,
        "zone": Kind.LABEL_MAP,
        "weight": Kind.DENSE_MAP,
        "region": Kind.BOXES,
        "centre": Kind.KEYPOINTS,
    }

    def training_step(self, sample, context):
        height, width = sample.get("image", sample.get("left")).shape[:2]
        left, top, right, bottom = box = width // 8, height // 4, width * 5 // 8, height * 7 // 8
        zone = np.zeros((height, width), np.uint8)
        zone[top:bottom, left:right] = 1
        view = np.dstack([255 * zone] * 3)
        own = {"view": view, "zone": zone, "weight": zone / np.float32(2), "region": np.array([box], float)}
        own["centre"] = np.array([[[(left + right) / 2, (top + bottom) / 2, 2]]])
        own |= {key: view for key in ("image", "left", "right") if key in sample}
        if "boxes" in sample:
            own |= {"boxes": own["region"], "labels": np.ones(1, int), "difficult": np.zeros(1, bool)}
        return super().training_step(sample | own, context)


def extended(recipe_type, mixin, **arguments):
    return type("Extended", (mixin, recipe_type), {})(**arguments)


@pytest.mark.parametrize("transform", [None, v2.RandomVerticalFlip(1)])
@pytest.mark.parametrize(
    "recipe",
    [
        extended(DETR, Instances, size=64, crop_from=(48,), crop_sides=(20, 40)),
        extended(SSD, Instances, size=48, matching=False, crop_ious=()),
        extended(YOLO, Instances, size=64, mosaic=0),
    ],
)
def test_the_masks_of_objects_move_with_their_boxes(generated, recipe, transform):
    dataset = make("detection", generated, recipe=recipe, transform=transform).train_set
    torch.manual_seed(0)
    for index in range(len(dataset)):
        sample = dataset[index]
        assert sample["masks"].shape == (len(sample["boxes"]), *sample["image"].shape[1:])
        for mask, box in zip(sample["masks"], sample["boxes"], strict=True):
            rows, columns = mask.nonzero().T
            np.testing.assert_allclose([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1], box, atol=1.5)


@pytest.mark.parametrize(
    ("task", "recipe", "arguments"),
    [
        ("detection", SSD, {"priors": PRIORS, "color": 0}),
        ("detection", YOLO, {"size": 64, "mosaic": 0, "color": 0, "rotation": 30}),
        ("detection", DETR, {"size": 64, "crop_from": (48,), "crop_sides": (20, 40)}),
        ("segmentation", DFN, {"crop": 48}),
        ("segmentation", DeepLab, {"crop": 48, "base_size": 48, "rotation": 20}),
        ("segmentation", MMSeg, {"crop": 48, "short_side": 48, "color": 0}),
        ("classification", FineGrained, {"crop": 32, "resize": 40}),
        ("classification", DeiT, {"size": 32, "color_operations": False, "erasing": 0, "mix_chance": 0}),
        ("stereo", Monodepth, {"size": (32, 48), "color": 0}),
        ("stereo", Monodepth2, {"size": (32, 48), "frames": ()}),
    ],
)
def test_every_kind_of_field_follows_every_recipe(generated, task, recipe, arguments):
    dataset = make(task, generated, recipe=extended(recipe, Followers, **arguments)).train_set
    torch.manual_seed(0)
    points = 0
    for _ in range(20):
        sample = {key: value.numpy() for key, value in dataset[0].items()}
        bright = sample.get("image", sample.get("left"))[2] > 190
        around, inside = binary_dilation(bright, iterations=3), binary_erosion(bright, iterations=2)
        for shown in (sample["view"][2] > 190, sample["zone"] == 1, sample["weight"] == 0.5):
            assert shown[inside].all()
            assert not inside.any() or not shown[~around].any()
        for left, top, right, bottom in sample["region"]:
            rows, columns = np.nonzero(inside)
            assert ((left <= columns) & (columns < right) & (top <= rows) & (rows < bottom)).all()
        for x, y, _ in sample["centre"][sample["centre"][..., 2] > 0]:
            assert around[int(y - 0.01), int(x - 0.01)]
            points += 1
    assert points > 3


def test_a_second_view_needs_its_kind(generated):
    class TwoViews(DFN):
        def training_step(self, sample, context):
            sample = super().training_step(sample, context)
            return sample | {"view": sample["image"]}

    class Declared(TwoViews):
        field_kinds = {"view": Kind.IMAGE}

    with pytest.raises(ValueError, match="field_kinds"):
        make("segmentation", generated, recipe=TwoViews(crop=32)).train_set[0]
    batch = next(iter(make("segmentation", generated, recipe=Declared(crop=32)).train_dataloader()))
    assert torch.equal(batch["view"], batch["image"])


def test_a_transform_with_its_own_generator_must_seed_it(task, generated):
    own = random.Random(0)

    def unseeded(sample):
        key = "left" if "left" in sample else "image"
        return sample | {key: sample[key] // 2} if own.random() < 0.2 else sample

    def seeded(sample):
        own.seed(random.getrandbits(32))
        return unseeded(sample)

    with pytest.raises(ValueError, match="generator"):
        epochs(make(task, generated, transform=unseeded).train_dataloader())
    first, second = (epochs(make(task, generated, transform=seeded).train_dataloader()) for _ in range(2))
    assert first == second
