"""`sliding_window` returns each object once."""

import numpy as np
import pytest
import shapely
import torch
from numpy.testing import assert_allclose, assert_array_equal
from torchvision.ops import box_iou

import visionfeed as vf
from tests.helpers.refusals import bad_argument, misuse
from visionfeed.detection import DETR, DOTADetection, sliding_window
from visionfeed.detection.oriented import oriented_iou


def places(height, width):
    """An image whose pixels hold their own x and y, from 1."""
    return torch.tensor(np.indices((height, width))[::-1] + 1.0).float()[None]


def frame_of(window):
    row, column = window.shape[1] // 2, window.shape[2] // 2
    left, top = window[:, row, column].numpy() - 1 - (column, row)
    return np.array([left, top, left + window.shape[2], top + window.shape[1]])


def around(corners):
    return np.hstack([corners.min(axis=1), corners.max(axis=1)])


def perfect(corners, labels, kind, noise=0):
    """It finds whatever a window shows any part of. The kind says what it gives for an object that is cut."""
    rng = np.random.default_rng(0)
    outlines = shapely.polygons(corners)

    def detect(window):
        frame = frame_of(window)
        corner = np.tile(frame[:2], 2)
        parts = shapely.intersection(outlines, shapely.box(*frame))
        is_seen = shapely.area(parts) > 0
        found = {"labels": labels[is_seen], "scores": rng.uniform(0.5, 1, is_seen.sum()), "id": np.flatnonzero(is_seen)}
        if kind == "oriented":
            rectangles = [np.array(shapely.oriented_envelope(part).exterior.coords[:4]) for part in parts[is_seen]]
            is_whole = shapely.area(parts[is_seen]) > shapely.area(outlines[is_seen]) - 1e-6
            chosen = np.where(is_whole[:, None, None], corners[is_seen], np.reshape(rectangles, (-1, 4, 2)))
            return found | {"oriented_boxes": chosen - frame[:2]}
        boxes = shapely.bounds(parts[is_seen]) if kind == "tight" else around(corners[is_seen])
        boxes = boxes + rng.uniform(-noise, noise, boxes.shape)
        return found | {"boxes": (boxes if kind == "whole" else boxes.clip(corner, np.tile(frame[2:], 2))) - corner}

    return lambda windows: [detect(window) for window in windows]


def dota(samples, **options):
    return vf.DetectionDataModule(DOTADetection(samples / "dota", train=[], test="all"), oriented=True, **options)


def assert_each_once(found, corners, size, least_iou):
    assert sorted(found["id"].tolist()) == list(range(len(corners)))
    truth = corners[found["id"]]
    if "oriented_boxes" in found:
        ious = oriented_iou(found["oriented_boxes"].numpy(), truth).diagonal()
    else:
        ious = box_iou(found["boxes"], torch.tensor(around(truth).clip(0, size[::-1] * 2))).diagonal()
    assert ious.min() > least_iou
    assert (found["scores"].diff() <= 0).all()


@pytest.mark.parametrize(
    ("kind", "side"),
    [("clipped", 640), ("clipped", 320), ("tight", 640), ("whole", 512), ("oriented", 640), ("oriented", 256)],
)
def test_each_object_of_the_dota_scenes_comes_back_once(samples, kind, side):
    """The first has five slanted harbours side by side, each with a box of 430 pixels."""
    dm = dota(samples)
    counts = []
    for index in range(2):
        scene = dm.test_sets[0].read(index)
        size, corners = tuple(scene["image"].shape[1:]), scene["oriented_boxes"].double().numpy()
        (found,) = sliding_window(perfect(corners, scene["labels"].numpy(), kind), places(*size), side)
        assert_each_once(found, corners, size, least_iou=0.7 if kind == "oriented" else 0.9)
        counts.append(len(found["boxes"]))
    assert counts == [536, 64]


def marina(seed):
    """Slanted ships side by side, whose upright boxes overlap by more than a half, and two piers across all seams."""
    rng = np.random.default_rng(seed)
    ship = np.array([[0, 3], [3, 0], [27, 24], [24, 27]])
    starts = [(x + rng.random(), y + rng.random()) for y in range(20, 200, 40) for x in range(4, 260, 7)]
    piers = [[[5, 5], [290, 5], [290, 12], [5, 12]], [[10, 8], [16, 2], [236, 222], [230, 228]]]
    return np.concatenate([ship + np.array(starts)[:, None], piers])


@pytest.mark.parametrize(
    ("kind", "noise", "overlap"),
    [("clipped", 0, 0.2), ("clipped", 0.7, 0.2), ("oriented", 0, 0.2), ("tight", 0.7, 0.3), ("whole", 0, 0.1)],
)
def test_close_and_long_objects_come_back_once(kind, noise, overlap):
    for seed in range(3):
        corners = marina(seed)
        detector = perfect(corners, np.ones(len(corners), int), kind, noise)
        (found,) = sliding_window(detector, places(230, 300), (100, 110 + seed), overlap, batch_size=5)
        assert_each_once(found, corners, (230, 300), least_iou=0.7)


@pytest.mark.parametrize("overlap", [0, 0.2])
@pytest.mark.parametrize("size", [(90, 130), (30, 130), (20, 24)])
def test_masks_and_keypoints_are_pieced_together(size, overlap):
    numbers = torch.zeros(size)
    numbers[2:6, 3:-3], numbers[9:-2, 10:15], numbers[10:16, -9:-4] = 1, 2, 3
    numbers[2:4, 3:8] = 0
    masks = numbers == torch.arange(1, 4)[:, None, None]
    ends = torch.stack([mask.nonzero()[[0, -1]].flip(1) + 0.5 for mask in masks])

    def detect(window):
        seen = [number for number in range(3) if (window[2] == number + 1).any()]
        shown = window[2] == torch.tensor(seen)[:, None, None] + 1
        boxes = [[*pixels.amin(0).flip(0), *pixels.amax(0).flip(0) + 1] for pixels in map(torch.nonzero, shown)]
        points = ends[seen] - torch.tensor(frame_of(window[:2])[:2])
        is_inside = ((points > 0) & (points < 40)).all(dim=2, keepdim=True)
        keypoints = torch.cat([points, torch.ones(len(seen), 2, 1)], dim=2) * is_inside
        shapes = {"boxes": torch.tensor(boxes), "masks": 0.9 * shown[:, None], "keypoints": keypoints}
        return shapes | {"labels": torch.ones(len(seen)), "scores": 1 - torch.tensor(seen) / 10}

    images = torch.cat([places(*size), numbers[None, None]], dim=1).expand(2, -1, -1, -1)
    for found in sliding_window(lambda windows: [detect(window) for window in windows], images, 40, overlap):
        assert_array_equal(found["masks"], masks)
        assert_allclose(found["keypoints"], torch.cat([ends, torch.ones(3, 2, 1)], dim=2))
        assert found["boxes"][0].tolist() == [3, 2, size[1] - 3, 6]


def test_a_weak_copy_leaves_no_strong_duplicate():
    def detector(windows):
        first = {"boxes": [[84, 10, 96, 22]], "scores": [0.9]}
        second = {"boxes": [[5, 11, 17, 23], [4, 10, 16, 21]], "scores": [0.8, 0.02]}
        both = [it | {"labels": [1] * len(it["boxes"])} for it in (first, second)]
        return [{key: torch.tensor(rows) for key, rows in each.items()} for each in both]

    (found,) = sliding_window(detector, torch.zeros(1, 3, 100, 180), 100)
    assert found["scores"].tolist() == pytest.approx([0.9, 0.02])


def test_nothing_found_is_an_empty_prediction_and_misuse_is_named():
    def detector(windows):
        return [dict.fromkeys(["boxes", "labels", "scores", "masks"], torch.zeros(0)) for _ in windows]

    images = torch.zeros(1, 3, 50, 70)
    (found,) = sliding_window(detector, images, torch.tensor([32, 32]))
    assert (found["boxes"].shape, found["masks"].shape) == ((0, 4), (0, 50, 70))
    with bad_argument("overlap"):
        sliding_window(detector, images, 32, overlap=16)
    with misuse("list"):
        sliding_window(lambda windows: windows, images, 32)


def test_scores_count_all_objects_of_a_crowded_scene(samples):
    dm = dota(samples, recipe=DETR(size=320), tile=640, num_workers=0)
    metric = dm.metric(dm.test_sets[0])
    for batch in dm.test_dataloader():
        detector = perfect(batch["oriented_boxes"][0].double().numpy(), batch["labels"][0].numpy(), "oriented")
        found = sliding_window(detector, places(*batch["size"][0]), batch["tile_size"][0])
        metric.update(dm.to_original(found, batch), batch)
    scores = metric.compute()
    assert min(scores["voc_map"], scores["oriented_map"], scores["coco_map50"]) > 0.99
