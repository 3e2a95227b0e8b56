import math

import pytest
import torch
from torchmetrics.detection import MeanAveragePrecision
from torchmetrics.functional.classification import multiclass_jaccard_index

from visionfeed.models.average_precision import AveragePrecision
from visionfeed.models.metrics import ImageMeans, Overlap, depth_errors, disparity_errors


def test_overlap_by_hand():
    metric = Overlap(["a", "b", "absent", "imagined"])
    metric.update(torch.tensor([0, 0, 1, 2]), torch.tensor([0, 0, 0, 255]))
    metric.update(torch.tensor([1, 3]), torch.tensor([1, 1]))
    expected = {"miou": 1 / 3, "pixel_accuracy": 3 / 5, "iou/a": 2 / 3, "iou/b": 1 / 3, "iou/imagined": 0}
    assert metric.compute() == pytest.approx(expected)


def test_overlap_equals_torchmetrics():
    predicted, mask = torch.randint(19, (2, 40, 50))
    mask[:7] = 255
    metric = Overlap([str(n) for n in range(19)])
    metric.update(predicted, mask)
    assert metric.compute()["miou"] == pytest.approx(
        multiclass_jaccard_index(predicted, mask, 19, ignore_index=255).item()
    )


def test_image_means_pass_over_what_is_unknown_but_not_over_nan():
    metric = ImageMeans(["a", "b", "c", "never"])
    for image in ({"a": 1, "b": 5}, {"a": 2, "c": math.nan}, {"c": 1}):
        metric.update({name: torch.tensor(value) for name, value in image.items()})
    assert metric.compute() == pytest.approx({"a": 1.5, "b": 5, "c": math.nan}, nan_ok=True)


def test_depth_errors_by_hand():
    truth, predicted = torch.zeros(375, 1242), torch.full((375, 1242), 7.0)
    truth[152, 600] = truth[371, 600] = truth[200, 43] = truth[200, 1197] = 30  # just outside the crop
    truth[200, 600] = 85  # too far
    for place, true, guess in (((153, 44), 10, 12), ((370, 1196), 20, 14), ((200, 200), 50, 500), ((200, 201), 8, 2)):
        truth[place], predicted[place] = true, guess
    expected = {
        "abs_rel": (0.2 + 0.3 + 0.6 + 0.75) / 4,  # 500 counts as 80
        "sq_rel": (0.4 + 1.8 + 18 + 4.5) / 4,
        "rmse": math.sqrt((4 + 36 + 900 + 36) / 4),
        "rmse_log": math.sqrt(sum(math.log(ratio) ** 2 for ratio in (1.2, 0.7, 1.6, 0.25)) / 4),
        "delta1": 0.25,
        "delta2": 0.5,
        "delta3": 0.75,
    }
    assert {name: float(it) for name, it in depth_errors(predicted, truth).items()} == pytest.approx(expected, rel=1e-5)
    assert depth_errors(predicted, 0 * truth) == {}


def test_d1_needs_both_three_pixels_and_five_percent():
    errors = disparity_errors(torch.tensor([12.0, 104, 14, 94, 50]), torch.tensor([10.0, 100, 10, 100, 0]))
    assert errors == {"d1": 0.5, "epe": 4}


def _boxes(rows, last):
    table = torch.tensor(rows, dtype=torch.float32).reshape(-1, 6)
    return {"boxes": table[:, :4], "labels": table[:, 4].long(), last: table[:, 5]}


def _scored(images):
    metric = AveragePrecision(["background", "cat", "dog", "cow"])
    for number, (found, true) in enumerate(images):
        metric.update(number, _boxes(found, "scores"), _boxes(true, "iscrowd"))
    return metric.compute()


def test_voc_precision_by_hand():
    a, b, c = (0, 0, 9, 9), (20, 20, 39, 39), (50, 50, 69, 69)
    first = (
        [(*a, 1, 0.9), (*a, 1, 0.8), (*c, 1, 0.75), (*c, 1, 0.72), (*a, 3, 0.9)],
        [(*a, 1, 0), (*c, 1, 1), (*b, 2, 0)],
    )
    half_of_a = 0, 0, 4, 9  # exactly half, when both corners count
    second = [(*b, 1, 0.7), (*half_of_a, 1, 0.6), (*c, 1, 0.5)], [(*a, 1, 0), (*c, 1, 0), (80, 80, 90, 90, 1, 0)]
    # Cats, by score: hit, repeat, (two on a difficult box), miss, hit, hit. Precision 1, then 3/5, up to recall 3/4.
    metrics = _scored([first, second, ([], [])])
    assert metrics["ap/cat"] == pytest.approx((1 + 0.6 + 0.6) / 4)
    assert metrics["ap/dog"] == 0
    assert "ap/cow" not in metrics
    assert metrics["voc_map"] == pytest.approx(0.55 / 2)
    assert metrics["voc_map11"] == pytest.approx((3 * 1 + 5 * 0.6) / 11 / 2)


def test_precision_without_detections_is_zero_and_without_truth_is_absent():
    assert set(_scored([([], [(0, 0, 9, 9, 1, 0)])]).values()) == {0}
    assert _scored([([(0, 0, 9, 9, 1, 0.5)], [])]) == {}


def test_coco_precision_equals_torchmetrics():
    torch.manual_seed(0)
    ours, theirs = AveragePrecision("_abc"), MeanAveragePrecision()
    for image in range(12):
        corners = 100 * torch.rand(8, 2)
        boxes, labels = torch.cat([corners, corners + 10 + 150 * torch.rand(8, 1)], dim=1), torch.randint(1, 4, (8,))
        target = {"boxes": boxes, "labels": labels, "iscrowd": (torch.rand(8) < 0.15).long()}
        found = {
            "boxes": boxes.repeat(2, 1) + 8 * torch.rand(16, 4),
            "labels": labels.repeat(2),
            "scores": torch.rand(16),
        }
        ours.update(image, found, target)
        theirs.update([found], [target])
    ours, theirs = ours.compute(), theirs.compute()
    for name in ("map", "map_50", "map_75", "map_small", "map_medium", "map_large"):
        assert 0 < theirs[name] < 1
        assert ours[f"coco_{name.replace('_50', '50').replace('_75', '75')}"] == pytest.approx(
            theirs[name].item(), abs=1e-6
        )
