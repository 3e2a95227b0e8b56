"""Predicted shapes find their way back to the file's pixels, and are drawn."""

import numpy as np
import pytest
import torch
from torchvision.transforms import v2

from benchmarks.verify_shapes import write_shapes
from visionfeed import DetectionDataModule
from visionfeed.detection import DETR, SSD, YOLO, overlay, to_targets

SHAPES = {"masks": True, "keypoints": True, "oriented": True}
MAIN = "coco_map", "coco_mask_map", "coco_keypoint_map", "oriented_map"


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return write_shapes(tmp_path_factory.mktemp("shapes") / "data", train=2, val=3, size=(120, 170))


def _module(dataset, recipe=None, **options):
    return DetectionDataModule(dataset, recipe=recipe or YOLO(size=256), num_workers=0, **options)


def _truth_as_predictions(batch):
    """Crowds, and people without a labelled point, come last."""
    predictions = [target | {"scores": 1.0 - target["iscrowd"]} for target in to_targets(batch)]
    for prediction in predictions if "keypoints" in batch else ():
        prediction["scores"] *= prediction["keypoints"].any(dim=(1, 2))
    return predictions


def _scores_of_truth(dm):
    metric = dm.metric(dm.val_sets[0])
    for batch in dm.val_dataloader():
        metric.update(dm.to_original(_truth_as_predictions(batch), batch), batch)
    return metric.compute()


@pytest.mark.parametrize(
    "options",
    [
        {"recipe": SSD(size=300, matching=False)},
        {"recipe": YOLO(size=320)},
        {"recipe": DETR(size=250), "pad_to_multiple": 32},
        {"recipe": DETR(size=501), "mask_stride": 2},
        {"recipe": YOLO(size=320), "eval_transform": v2.RandomHorizontalFlip(1)},
    ],
)
def test_the_ground_truth_scores_1_through_each_recipe(data, options):
    scores = _scores_of_truth(_module(data, **SHAPES, **options))
    assert [scores[name] for name in MAIN] == pytest.approx([1] * 4, abs=0.03)


@pytest.mark.filterwarnings("ignore::visionfeed.DatasetWarning")
@pytest.mark.parametrize(("option", "name"), list(zip(SHAPES, ("coco_mask_map75", *MAIN[2:]), strict=True)))
def test_cocos_ground_truth_scores_1(samples, option, name):
    assert _scores_of_truth(_module(samples / "coco", YOLO(size=640), **{option: True}))[name] > 0.95


def test_points_and_corners_are_in_their_own_order_again_after_a_flip(data):
    dm = _module(data, **SHAPES, eval_transform=v2.RandomHorizontalFlip(1))
    batch = next(iter(dm.val_dataloader()))
    found, truth = dm.to_original(_truth_as_predictions(batch), batch)[0], dm.val_sets[0].read(0)
    for key in ("keypoints", "oriented_boxes"):
        torch.testing.assert_close(found[key], truth[key], atol=0.5, rtol=0)


def test_masks_as_torchvision_gives_them(data):
    dm = _module(data, masks=True)
    batch = next(iter(dm.val_dataloader()))
    truth = _truth_as_predictions(batch)
    expected = dm.to_original(truth, batch)[0]["masks"]
    assert (expected.dtype, expected.shape) == (torch.bool, (2, 120, 170))
    probabilities = [it | {"masks": 0.1 + 0.8 * it["masks"][:, None]} for it in truth]
    assert (dm.to_original(probabilities, batch)[0]["masks"] != expected).sum() < 5
    for wrong in (truth[0]["masks"] * 8.0 - 4, torch.ones(2, 20, 70), truth[0]["masks"][:1]):
        with pytest.raises(ValueError, match="'masks'"):
            dm.to_original([truth[0] | {"masks": wrong}, *truth[1:]], batch)
    with pytest.raises(ValueError, match="to_original"):
        dm.metric(dm.val_sets[0]).update(truth, batch)


def test_no_mask_reaches_into_what_a_crop_has_hidden(data):
    dm = _module(data, DETR(size=120), masks=True, eval_transform=v2.CenterCrop(100))
    batch = next(iter(dm.val_dataloader()))
    full = {"boxes": torch.zeros(1, 4), "labels": torch.ones(1), "scores": torch.ones(1)}
    (mask,) = dm.to_original([full | {"masks": torch.ones(1, 100, 100)}] * 3, batch)[0]["masks"]
    assert mask.sum() == mask[10:110, 35:135].sum() == 100 * 100


@pytest.mark.parametrize("options", [{}, {"mask_stride": 4, "compact": True}])
def test_a_drawn_batch_has_its_shapes_in_their_places(data, options):
    dm, plain = (_module(data, DETR(size=121), **it) for it in (SHAPES | options, {}))
    axes, plain_axes = (it.draw(next(iter(it.val_dataloader()))).axes[0] for it in (dm, plain))
    is_tinted = (axes.images[0].get_array() != plain_axes.images[0].get_array()).any(axis=-1)
    truth = next(iter(_module(data, DETR(size=121), **SHAPES).val_dataloader()))
    inside = truth["masks"][0].any(dim=0).numpy()
    assert (is_tinted & inside).sum() > 0.8 * (is_tinted | inside).sum()
    dots = np.concatenate([it.get_offsets() for it in axes.collections])
    assert sorted(dots.ravel()) == pytest.approx(sorted(truth["keypoints"][0, ..., :2].ravel().tolist()))
    corners = np.concatenate([line.get_xydata()[:4] for line in axes.lines])
    assert sorted(corners.ravel()) == pytest.approx(sorted(truth["oriented_boxes"][0].ravel().tolist()))


def test_predicted_shapes_are_drawn_on_their_photo():
    masks = np.zeros((1, 320, 320), bool)
    masks[0, 200:220, 100:120] = True
    prediction = {"boxes": np.float32([[50, 50, 250, 250]]), "labels": np.ones(1), "scores": np.ones(1), "masks": masks}
    prediction["keypoints"] = np.float32([[[150, 150, 1], [170, 170, 0], [np.nan, 1e30, 1]]])
    prediction["oriented_boxes"] = np.float32([[[150, 50], [250, 150], [150, 250], [50, 150]]])
    is_drawn = overlay.draw(np.zeros((320, 320, 3), np.uint8), prediction, ["background", "cat"], 0.5).any(axis=-1)
    assert is_drawn[(218, 150, 200), (102, 150, 200)].all()
    assert not is_drawn[(170, 250), (170, 250)].any()
