"""A recipe's masks are what its step-by-step twin makes of an image that has one mask in each channel."""

from types import SimpleNamespace

import cv2
import numpy as np
from numpy.random import default_rng

from benchmarks import plain
from benchmarks.twins import detr, yolo
from visionfeed.detection import DETR, SSD, YOLO
from visionfeed.imaging.masks import Masks


def sample_of(rng):
    """Three ellipses, which overlap."""
    size = height, width = tuple(rng.integers(50, 96, 2).tolist())
    masks = np.zeros((3, *size), np.uint8)
    for mask in masks:
        cv2.ellipse(mask, (rng.random(2) * (width, height), rng.uniform(20, 60, 2), rng.uniform(0, 180)), 255, -1)
    boxes = np.array([(x, y, x + w, y + h) for x, y, w, h in map(cv2.boundingRect, masks)], float)
    return {"image": np.dstack(masks), "boxes": boxes, "labels": np.arange(3), "masks": Masks.of(masks)}


def context(seed, others=()):
    return SimpleNamespace(rng=default_rng(seed), epoch=0, other_sample=iter(others).__next__)


def compared(ours, image):
    """The number of pixels in our masks, all of which the twin has too. Blended ones may go either way."""
    for mask, channel in zip(ours["masks"], ours["labels"], strict=True):
        assert (image[mask, channel] > 20).all()
    return np.sum(ours["masks"])


def assert_same(ours, image):
    for mask, channel in zip(ours["masks"], ours["labels"], strict=True):
        assert mask[image[..., channel] > 235].all()
    return compared(ours, image)


def test_ssd():
    recipe, pixels = SSD(size=96, matching=False, color=0, mean=(0, 0, 0)), 0
    for seed in range(30):
        sample = sample_of(default_rng(seed))
        plan = recipe._plan(sample["masks"].size, sample["boxes"], default_rng(seed))
        image, _ = plain.ssd(recipe, sample["image"], sample["boxes"], plan, 96)
        pixels += assert_same(recipe.training_step(sample, context(seed)), image)
    assert pixels > 10_000


def test_detr():
    recipe, pixels = DETR(size=128, crop_from=(60,), crop_sides=(30, 60)), 0
    for seed in range(30):
        sample = sample_of(default_rng(seed))
        image, _, _ = detr.detr(sample["image"], sample["boxes"], recipe._plan(sample["masks"].size, default_rng(seed)))
        pixels += assert_same(recipe.training_step(sample, context(seed)), image)
    assert pixels > 10_000


def test_yolo_with_mosaic_and_rotation():
    recipe, ours_in_all, twins_in_all = YOLO(size=128, color=0, rotation=180, shear=10, flip_vertical=0.5), 0, 0
    for seed in range(30):
        rng = default_rng(seed)
        tiles = [sample_of(rng) for _ in range(4)]
        plan = recipe._plan(0, default_rng(seed))
        image, _, _ = yolo.yolo(plan, [[(tile["image"], tile["boxes"], tile["labels"]) for tile in tiles]])
        ours = recipe.training_step(tiles[0], context(seed, [tiles[tile] for tile in plan.scene.other_tiles()]))
        ours_in_all += compared(ours, image)
        twins_in_all += (image > 127).sum()
    assert 0.97 < ours_in_all / twins_in_all < 1.01  # less the objects of which too little is left


def test_a_thin_object_is_kept_at_any_angle():
    mask = cv2.line(np.zeros((256, 256), np.uint8), (20, 20), (235, 235), 255, 3)
    sample = {"image": np.dstack([mask] * 3), "boxes": np.array([[18.0, 18, 238, 238]]), "masks": mask[None]}
    recipe = YOLO(size=256, mosaic=0, rotation=180, translate=0, scale_range=(0.8, 0.8))
    assert all(len(recipe.training_step(sample, context(seed))["boxes"]) == 1 for seed in range(100))
