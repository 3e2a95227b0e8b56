import json
import shutil
from collections import Counter
from xml.etree import ElementTree

import numpy as np
import pytest
import torch
from PIL import Image
from torch.utils.data import DataLoader, TensorDataset
from torchvision.ops import box_convert, box_iou

from tests.helpers.refusals import refused, warned
from visionfeed import (
    ClassificationDataModule,
    DetectionDataModule,
    SegmentationDataModule,
    StereoDataModule,
    class_weights,
    mean_and_std,
)
from visionfeed.detection import SSD
from visionfeed.segmentation import VOCSegmentation
from visionfeed.tools import stats, synthetic


def plain_mean_and_std(paths):
    pixels = np.concatenate([np.array(Image.open(path)).reshape(-1, 3) for path in paths]) / 255
    return np.array([pixels.mean(axis=0), pixels.std(axis=0, ddof=1)])


def plain_weights(labels, classes):
    return [len(labels) / (classes * count) if count else 0 for count in np.bincount(labels, minlength=classes)]


def test_cityscapes_agrees_with_the_reference(samples, golden):
    expected = json.loads((golden / "values.json").read_text())["cityscapes_train"]
    dm = SegmentationDataModule(samples / "cityscapes")
    measured = stats(dm)
    assert (measured.samples, measured.class_counts) == (expected["images"], expected["pixels_per_class"])
    for pair in ((measured.mean, measured.std), mean_and_std(dm)):
        np.testing.assert_allclose(pair, (expected["mean"], expected["std"]), rtol=0, atol=1e-8)
    np.testing.assert_allclose(measured.class_weights, expected["class_weights"], rtol=0, atol=1e-6)
    np.testing.assert_allclose(class_weights(dm), expected["class_weights"], rtol=1e-6, atol=1e-6)


def test_a_datamodule_and_a_padded_loader_give_the_numbers_of_the_files(generated):
    source = VOCSegmentation(generated["detection"], val="2007/train")
    dm = SegmentationDataModule(source, val_fraction=0, eval_batch_size=5, compact=True, num_workers=0)
    images, masks = (sorted(generated["detection"].rglob(pattern))[:14] for pattern in ("*.jpg", "*.png"))
    labels = np.concatenate([np.array(Image.open(mask)).ravel() for mask in masks])
    assert len({Image.open(image).size for image in images[:5]}) == 5
    for data in (dm, dm.val_dataloader()):
        np.testing.assert_allclose(mean_and_std(data), plain_mean_and_std(images), rtol=1e-10)
        np.testing.assert_allclose(class_weights(data), plain_weights(labels, 21), rtol=1e-6)
    np.testing.assert_allclose(mean_and_std(dm.val_dataloader(), 7), plain_mean_and_std(images[:7]), rtol=1e-10)


def test_stereo_counts_both_views_in_a_worker(generated):
    dm = StereoDataModule(generated["stereo"], val_fraction=0, num_workers=1)
    measured = stats(dm)
    expected = plain_mean_and_std(generated["stereo"].rglob("*.png"))
    np.testing.assert_allclose((measured.mean, measured.std), expected, rtol=1e-10)
    assert (measured.image_sizes, measured.class_weights) == ({(48, 128): 21}, [])
    with pytest.raises(ValueError, match="class labels"):
        class_weights(dm, limit=1)


def test_any_loader_will_do():
    generator = torch.Generator().manual_seed(0)
    images = 1000 + torch.rand(10, 3, 4, 5, generator=generator)  # float32 sums of squares would lose the spread
    masks, labels = torch.randint(3, (10, 4, 5), generator=generator), torch.tensor([0] * 7 + [2] * 3)
    masks[:, 0], masks[:, 1] = 255, -100
    expected = images.double().mean((0, 2, 3)), images.double().std((0, 2, 3))
    for loader in (DataLoader(TensorDataset(images, labels), 4), DataLoader(images, 3), [{"image": images}]):
        np.testing.assert_allclose(mean_and_std(loader), np.array(expected), rtol=1e-10)
    np.testing.assert_allclose(class_weights(DataLoader(TensorDataset(images, labels), 4)), [10 / 21, 0, 10 / 9], 1e-6)
    np.testing.assert_allclose(class_weights([(images, masks)], 4), plain_weights(masks[:, 2:].ravel(), 4), 1e-6)
    with pytest.raises(ValueError, match="highest label"):
        class_weights([(images, labels)], 2)


@pytest.mark.parametrize("key", ["label", "labels", "target"])
def test_the_shape_of_a_dicts_labels_says_what_they_are(key):
    images, labels = torch.zeros(4, 3, 2, 2), torch.tensor([0, 0, 0, 1])
    masks, multi_hot = labels.view(4, 1, 1).expand(4, 2, 2), torch.eye(2)[labels]
    for given, weights in ((labels, [2 / 3, 2]), (masks, [2 / 3, 2]), (multi_hot, [1 / 3, 3])):
        assert class_weights([{"image": images, key: given}]).tolist() == pytest.approx(weights)
    objects = {"boxes": torch.zeros(4, 2, 4), "labels": torch.tensor([[1, 0], [1, 2], [1, 0], [0, 0]])}
    assert class_weights([{"image": images} | objects]).tolist() == pytest.approx([1, 2 / 3, 2])


def test_a_target_of_one_class_is_multi_label():
    batch = {"image": torch.zeros(4, 3, 2, 2), "target": torch.tensor([[0.0], [0], [0], [1]])}
    assert class_weights([batch]).tolist() == [3]


def test_classes_are_counted_and_a_limit_is_kept(generated):
    dm = ClassificationDataModule(generated["classification"], val_fraction=0, num_workers=0)
    np.testing.assert_allclose(class_weights(dm), [14 / 15, 14 / 15, 14 / 12], rtol=1e-6)
    assert stats(dm).class_counts == [5, 5, 4]
    some = stats(dm, limit=6)
    assert some.samples == sum(some.class_counts) == 6
    np.testing.assert_allclose(class_weights(dm, limit=6), some.class_weights, rtol=1e-6)


def test_boxes_without_a_prior_are_those_that_torchvision_finds(tmp_path):
    root = synthetic.voc(tmp_path / "voc", train=20, test=1, size=(48, 120))
    dm = DetectionDataModule(root, recipe=SSD(iou_threshold=0.65), val_fraction=0, num_workers=0)
    boxes, names = [], Counter()
    for xml in map(ElementTree.parse, sorted(root.rglob("*.xml"))[:20]):
        size = [int(xml.findtext(f"size/{side}")) for side in ("width", "height")] * 2
        boxes += [np.divide([int(corner.text) - 1 for corner in box], size) for box in xml.iter("bndbox")]
        names.update(name.text for name in xml.iter("name"))
    boxes = torch.tensor(np.array(boxes))
    unmatched = box_iou(boxes, box_convert(dm.priors.double(), "cxcywh", "xyxy")).amax(1) < 0.65
    sizes = ((boxes[:, 2:] - boxes[:, :2]).prod(1).sqrt() * 300).round().long()

    measured = stats(dm, output=tmp_path / "charts/boxes.png")

    assert 0 < measured.unmatched_share == unmatched.sum().item() / len(boxes) < 1
    assert measured.box_sizes == Counter(sizes.tolist())
    assert measured.unmatched_box_sizes == Counter(sizes[unmatched].tolist())
    assert measured.class_counts == [names[name] for name in dm.classes]
    weights = dict(zip(dm.classes, class_weights(dm).tolist(), strict=True))
    assert [weights[name] for name in ("background", "cat", "bus")] == pytest.approx([1, 0, 30 / 20 / names["bus"]])
    assert Image.open(tmp_path / "charts/boxes.png").format == "PNG"


def test_an_unreadable_sample_stops_the_count_unless_it_is_to_be_skipped(generated, tmp_path):
    root = shutil.copytree(generated["segmentation"], tmp_path / "copy")
    damaged, *others = sorted(root.glob("leftImg8bit/train/*/*"))
    damaged.write_bytes(b"no image")
    with refused("unreadable image", damaged):
        mean_and_std(SegmentationDataModule(root, num_workers=0))
    with warned("unreadable image", damaged):
        measured = mean_and_std(SegmentationDataModule(root, num_workers=0, on_error="skip"))
    np.testing.assert_allclose(measured, plain_mean_and_std(others), rtol=1e-10)
