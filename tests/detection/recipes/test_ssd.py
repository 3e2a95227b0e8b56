"""SSD against its step-by-step twin and the published priors, matches and statistics."""

import json

import numpy as np
import pytest
import torch
from numpy.random import default_rng
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from torchvision.ops import box_iou
from torchvision.transforms import v2

from benchmarks import plain
from tests.helpers.files import xml
from tests.helpers.harness import PRIORS, make
from tests.helpers.pictures import WARP_LEVELS, difference, picture
from tests.helpers.refusals import bad_argument
from visionfeed import DetectionDataModule
from visionfeed.detection import SSD, VOCDetection, decode_boxes, to_targets
from visionfeed.detection.recipes.priors import PRESETS
from visionfeed.imaging.placement import Placement

MATCHER = SSD()._matcher


def random_boxes(rng, size, count):
    corners = np.sort(rng.random((count, 2, 2)), axis=1) * 0.9 + [[0], [0.1]]
    return (corners * size[::-1]).reshape(-1, 4)


def cases(recipe, count):
    for seed in range(count):
        rng = default_rng(seed)
        image = picture(rng, (300, 420) if seed % 10 == 0 else None)
        boxes = random_boxes(rng, image.shape[:2], seed % 4)
        plan = recipe._plan(image.shape[:2], boxes, default_rng(seed))
        yield (
            boxes,
            plan,
            recipe.augment(image, boxes, default_rng(seed)),
            plain.ssd(recipe, image, boxes, plan, recipe.size),
        )


def test_geometry_equals_the_plain_twin():
    for _, _, (image, boxes, _), (expected, expected_boxes) in cases(SSD(color=0, size=96, matching=False), 300):
        assert difference(image, expected).max() <= 2 + WARP_LEVELS
        assert_allclose(boxes, expected_boxes, atol=1e-9)


def test_colour_is_the_float_one_but_for_rounding_and_spares_the_fill():
    recipe = SSD(size=96, matching=False, zoom_out=1)
    for _, _, (image, _, _), (expected, _) in cases(recipe, 150):
        errors = difference(image, expected)
        assert errors.mean() < 2
        assert np.quantile(errors, 0.99) <= 9  # contrast and saturation multiply the rounding of earlier steps
        assert (errors[(expected == recipe.fill).all(axis=2)] <= 2).all()


def test_crops_follow_the_published_rules():
    recipe, cropped = SSD(zoom_out=0, crop_ious=(0.7,)), 0
    for seed in range(200):
        rng = default_rng(seed)
        boxes = random_boxes(rng, (200, 300), 3)
        top, left, height, width = (plan := recipe._plan((200, 300), boxes, rng)).window
        if (height, width) != (200, 300):
            cropped += 1
            assert (
                box_iou(torch.tensor(boxes), torch.tensor([[left, top, left + width, top + height]]).double()).max()
                >= 0.7
            )
            assert 59 <= height <= 200 - top
            assert 89 <= width <= 300 - left
            assert 0.49 < height / width < 2.03
        centers = (boxes[:, :2] + boxes[:, 2:]) / 2
        assert plan.kept.tolist() == [
            n for n, (x, y) in enumerate(centers) if left < x < left + width and top < y < top + height
        ]
    assert cropped > 20


def test_one_good_box_is_enough_for_a_strict_crop():
    boxes, recipe = np.array([[10.0, 10, 190, 190], [95, 95, 99, 99]]), SSD(zoom_out=0, crop_ious=(0.9,))
    plans = [recipe._plan((200, 200), boxes, default_rng(seed)) for seed in range(200)]
    assert any(plan.window[2:] != (200, 200) and len(plan.kept) == 2 for plan in plans)


def matched(boxes, labels):
    return [targets[0] for targets in MATCHER(boxes[None], labels[None])]


def test_matching_equals_the_plain_twin_and_decodes_back():
    priors = torch.from_numpy(PRESETS["ssd300_voc"].boxes)
    for seed in range(40):
        rng = default_rng(seed)
        boxes = np.repeat(random_boxes(rng, (1, 1), seed % 6), 1 + seed % 2, axis=0).astype(np.float32)  # twins tie
        labels = np.arange(1, len(boxes) + 1)
        prior_labels, offsets = matched(boxes, labels)
        expected_labels, expected_offsets = plain.match(torch.from_numpy(boxes), torch.from_numpy(labels), priors)
        assert_array_equal(prior_labels, expected_labels)
        assert_allclose(offsets, expected_offsets, atol=1e-5)
        positive = prior_labels > 0
        assert_allclose(
            decode_boxes(torch.from_numpy(offsets), priors)[positive], boxes[prior_labels[positive] - 1], atol=1e-5
        )


def test_priors_worked_by_hand():
    assert [len(priors.boxes) for priors in PRESETS.values()] == [8732, 8732, 24564, 24564]
    sides = [[30, 30], [1800**0.5] * 2, [30 * 2**0.5, 30 / 2**0.5], [30 / 2**0.5, 30 * 2**0.5]]
    assert_allclose(PRESETS["ssd300_voc"].boxes[4:8] * 300, [[12, 4, *side] for side in sides], rtol=1e-6)


def test_priors_and_matches_equal_the_published_ones(golden):
    for name, expected in np.load(golden / "ssd_priors.npz").items():
        assert_allclose(PRESETS[name].boxes, expected, atol=1e-6, rtol=0)
    reference = np.load(golden / "ssd_matches.npz")
    images = {key.split("/")[0] for key in reference}
    assert len(images) == 73
    for image in images:
        labels, offsets = matched(reference[f"{image}/boxes"].astype(np.float32), reference[f"{image}/labels"])
        assert_array_equal(np.flatnonzero(labels), reference[f"{image}/positives"])
        assert_array_equal(labels[labels > 0], reference[f"{image}/prior_labels"])
        assert_allclose(offsets[labels > 0], reference[f"{image}/prior_offsets"], atol=1e-4)


def test_statistics_equal_the_published_ones(samples, golden):
    expected = json.loads((golden / "values.json").read_text())["ssd_geometry"]
    dataset = DetectionDataModule(VOCDetection(samples / "voc", train="2012/trainval"), val_fraction=0).train_set
    recipe, rng, areas, positives, fills = SSD(), default_rng(0), [], [], []
    for record in dataset.records:
        objects = dataset._objects(record, record.size)
        for _ in range(100):
            plan = recipe._plan(record.size, objects["boxes"], rng)
            placement = Placement.of(record.size, plan.window, (1, 1), plan.mirror)
            boxes = placement.matrix.boxes(objects["boxes"][plan.kept]).clip(0, 1).astype(np.float32)
            seen = plan.window.clip(record.size)
            areas += np.prod(boxes[:, 2:] - boxes[:, :2], axis=1).tolist()
            positives.append(np.count_nonzero(matched(boxes, objects["labels"][plan.kept])[0]))
            fills.append(1 - seen.height * seen.width / plan.window.height / plan.window.width)
    means = {
        "boxes_per_image": len(areas) / 6000,
        "positive_priors_per_image": np.mean(positives),
        "fill_fraction": np.mean(fills),
    }
    assert means == pytest.approx({key: expected[key] for key in means}, rel=0.04)
    assert np.quantile(areas, [0.1, 0.5, 0.9]) == pytest.approx(expected["box_area_fraction_q10_q50_q90"], rel=0.1)


def test_evaluation_scales_boxes_and_subtracts_the_mean(generated):
    dm = make("detection", generated)
    batch, original = next(iter(dm.test_dataloader())), dm.test_sets[0].read(1)
    assert_allclose(to_targets(batch)[1]["boxes"], original["boxes"] * torch.tensor([32 / 65, 32 / 48] * 2), atol=1e-4)
    assert [len(target["labels"]) for target in to_targets(batch)] == [1, 2]
    expected = torch.nn.functional.interpolate(original["image"][None].float(), (32, 32), mode="bilinear")[0]
    assert_allclose(batch["image"][1], expected - torch.tensor([123, 117, 104])[:, None, None], atol=1.01 + WARP_LEVELS)


def test_boxes_stay_on_their_objects_through_a_transform(tmp_path):
    image = np.zeros((60, 90, 3), np.uint8)
    image[10:30, 20:60] = 255
    Image.fromarray(image).save(tmp_path / "a.png")
    (tmp_path / "a.xml").write_text(xml(("x", 21, 11, 61, 31), size=image.shape[1::-1]))
    transform = v2.Compose([v2.RandomVerticalFlip(), v2.RandomCrop(200), v2.SanitizeBoundingBoxes()])
    dm = DetectionDataModule(
        tmp_path, recipe=SSD(color=0), transform=transform, steps_per_epoch=1, num_workers=0, compact=True
    )
    (batch,) = dm.train_dataloader()
    for pixels, target, labels, offsets in zip(
        batch["image"], to_targets(batch), batch["prior_labels"], batch["prior_offsets"], strict=True
    ):
        for box in target["boxes"]:
            rows, columns = torch.where(pixels[0] > 190)
            assert_allclose(box, [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1], atol=5)
            assert_allclose(decode_boxes(offsets, dm.priors)[labels > 0][0] * 200, box, atol=1e-3)
    assert batch["labels"].sum() > 20


def test_matching_can_be_switched_off_and_sizes_must_fit_the_priors(generated):
    batch = next(iter(make("detection", generated, recipe=SSD(size=20, matching=False)).train_dataloader()))
    assert (batch["image"].shape[2:], "prior_labels" in batch) == ((20, 20), False)
    with bad_argument("size", 32, "matching=False"):
        SSD(priors=PRIORS, size=20)


def test_a_large_photo_is_decoded_at_half_size_and_keeps_its_boxes(tmp_path):
    image = np.zeros((2001, 2403, 3), np.uint8)
    image[500:1000, 600:1800] = 255
    Image.fromarray(image).save(tmp_path / "a.jpg")
    (tmp_path / "a.xml").write_text(xml(("x", 601, 501, 1801, 1001), size=image.shape[1::-1]))
    dataset = DetectionDataModule(tmp_path, recipe=SSD(color=0, zoom_out=0, mirror=0)).train_set
    assert dataset._load(0, rng=None)["image"].shape == (1001, 1202, 3)
    for sample in (dataset[0] for _ in range(5)):
        rows, columns = torch.where(sample["image"][0] > 127)
        assert_allclose(sample["boxes"][0], [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1], atol=1.1)
        assert sample["original_size"].tolist() == [2001, 2403]
