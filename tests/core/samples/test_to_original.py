"""The truth of a batch, fed back as the prediction, must land on the file's own labels."""

import json

import numpy as np
import pytest
import torch
from torch.nn import functional as F
from torchvision.transforms import v2

from tests.helpers import cases
from tests.helpers.refusals import bad_argument, misuse
from visionfeed import DetectionDataModule, SegmentationDataModule, StereoDataModule
from visionfeed.detection import DETR, SSD, YOLO, to_targets
from visionfeed.imaging import Window
from visionfeed.models import PredictionWriter
from visionfeed.segmentation import DFN, DeepLab, MMSeg, VOCSegmentation
from visionfeed.stereo import Monodepth, Monodepth2, RAFTStereo


class Letterboxing:
    def evaluation_step(self, sample):
        return self.cropped(self.resized(sample, (72, 96)), Window(-14, -2, 100, 100))


class CentreCropping:
    def evaluation_step(self, sample):
        return self.cropped(self.resized(sample, (96, 128)), Window(8, 16, 80, 96))


class Slicing:
    """Crops without saying so."""

    def evaluation_step(self, sample):
        sample = dict(sample)
        for key in sample.keys() & {"image", "mask"}:
            sample[key] = sample[key][4:-2, 6:-3]
        if "boxes" in sample:
            sample["boxes"] = sample["boxes"] - (6, 4, 6, 4)
        return sample


def own(step, base, **options):
    return type("Own", (step, base), {})(**options)


def letterbox_by_hand(sample):
    """It does not use torchvision's types, and it must work without labels."""
    moved = {"image": F.pad(sample["image"], (3, 5, 10, 20), value=114)}
    if "mask" in sample:
        moved["mask"] = F.pad(sample["mask"], (3, 5, 10, 20), value=255)
    if "boxes" in sample:
        moved["boxes"] = sample["boxes"] + torch.tensor([3, 10, 3, 10])
    return sample | moved


MOVING = {
    "letterbox": v2.Compose([v2.Pad((0, 8, 0, 9), fill={"others": 255}), v2.Resize((128, 128))]),
    "letterbox by hand": letterbox_by_hand,
    "centre crop": v2.CenterCrop((40, 50)),
    "random crop": v2.RandomCrop((40, 50)),
    "pad, then crop": v2.Compose([v2.Pad(7, fill={"others": 255}), v2.CenterCrop((58, 56))]),
    "flip": v2.RandomHorizontalFlip(1),
    "some flipped": v2.RandomVerticalFlip(0.5),
    "one pixel": v2.Pad((0, 0, 1, 0), fill={"others": 255}),
}
UNMOVING = {
    "resize": v2.Resize((96, 100)),
    "shrink": v2.Resize((24, 30)),
    "nearest": v2.Resize((37, 41), v2.InterpolationMode.NEAREST),
    "erasing": v2.RandomErasing(1, scale=(0.3, 0.3)),
    "jitter": v2.ColorJitter(0.5, 0.5, 0.5, 0.3),
    "blur": v2.GaussianBlur(5, 1.5),
    "invert, resize": v2.Compose([v2.RandomInvert(1), v2.Resize(70), v2.Grayscale(3)]),
    "solarize": v2.RandomSolarize(128, 1),
    "equalize": v2.RandomEqualize(1),
    "noise": v2.Compose([v2.ToDtype(torch.float32, True), v2.GaussianNoise(sigma=0.1), v2.ToDtype(torch.uint8, True)]),
    "blank": lambda sample: sample | {"image": sample["image"] * 0},
}
UNFOLLOWABLE = {
    "rotation": v2.RandomRotation((4, 4)),
    "quarter turn": v2.RandomRotation((90, 90)),
    "shear": v2.RandomAffine(0, shear=(8, 8)),
    "crop and colours": v2.Compose([v2.CenterCrop((40, 50)), v2.ColorJitter(brightness=(0.7, 0.7))]),
    "reflection": lambda sample: sample | {"image": v2.Pad(12, padding_mode="reflect")(sample["image"])},
}
WHOLE_IMAGES = DETR(size=48, max_size=200)


def detection(generated, recipe=WHOLE_IMAGES, **options):
    return DetectionDataModule(generated["detection"], recipe=recipe, eval_batch_size=3, num_workers=0, **options)


def segmentation(generated, recipe=None, **options):
    source = VOCSegmentation(generated["detection"])
    return SegmentationDataModule(source, recipe=recipe, eval_batch_size=3, num_workers=0, **options)


def true_boxes(batch):
    return [target | {"scores": torch.ones(len(target["boxes"]))} for target in to_targets(batch)]


def seen_part(batch, position):
    """The corners of the part of the file's image that the sample shows, from the sample's own four."""
    whole = torch.tensor([[0.0, 0, *batch["size"][position].flip(0)]])
    return [{"boxes": whole, "labels": torch.ones(1), "scores": torch.ones(1)}] * len(batch["index"])


def check_boxes(dm, crops=False):
    (dataset,) = dm.test_sets
    metric = dm.metric(dataset)
    for batch in dm.test_dataloader():
        predictions = dm.to_original(true_boxes(batch), batch)
        metric.update(predictions, batch)
        for position, index in enumerate(batch["index"].tolist()):
            expected = dataset.read(index)["boxes"]
            if crops:
                seen = dm.to_original(seen_part(batch, position), batch)[position]["boxes"][0]
                expected = expected.clamp(seen[:2].repeat(2), seen[2:].repeat(2))
            torch.testing.assert_close(predictions[position]["boxes"], expected, atol=0.15, rtol=0)
    if not crops:
        assert [metric.compute()[name] for name in ("voc_map", "coco_map")] == pytest.approx([1, 1])


def check_masks(dm, least=0.97):
    """Where the sample shows the file's pixel, by mask and by logits."""
    (dataset,) = dm.test_sets
    for batch in dm.test_dataloader():
        logits = F.one_hot(batch["mask"], 256)[..., :21].permute(0, 3, 1, 2).float()
        for key, values in (("mask", batch["mask"]), ("logits", logits)):
            predictions = dm.to_original([{key: value} for value in values], batch)
            for prediction, index in zip(predictions, batch["index"].tolist(), strict=True):
                truth = dataset.read(index)["mask"]
                assert prediction["mask"].shape == truth.shape
                middle = slice(9, -9), slice(20, -20)
                is_right = (prediction["mask"] == truth)[middle][truth[middle] != 255]
                assert is_right.double().mean() >= least


@pytest.mark.parametrize("multiple", [None, 32])
@pytest.mark.parametrize(
    "recipe",
    [SSD(), DETR(size=70, max_size=100), YOLO(size=96), YOLO(size=40), own(Letterboxing, SSD)],
    ids=["SSD", "DETR", "YOLO", "small YOLO", "letterbox"],
)
def test_boxes_through_recipes(generated, recipe, multiple):
    check_boxes(detection(generated, recipe, pad_to_multiple=multiple))


@pytest.mark.parametrize("step", [CentreCropping, Slicing])
def test_boxes_through_recipes_that_crop(generated, step):
    check_boxes(detection(generated, own(step, SSD)), crops=True)


@pytest.mark.parametrize("multiple", [None, 32])
@pytest.mark.parametrize(
    ("recipe", "least"),
    [
        (DFN(), 1),
        (MMSeg(short_side=200), 0.99),
        (DeepLab(base_size=101), 0.97),
        (own(Letterboxing, DFN), 0.93),
        (own(CentreCropping, DFN), 0.97),
    ],
    ids=["DFN", "MMSeg", "DeepLab", "letterbox", "centre crop"],
)
def test_masks_through_recipes(generated, recipe, least, multiple):
    check_masks(segmentation(generated, recipe, pad_to_multiple=multiple), least)


def test_logits_are_resampled_before_a_class_is_chosen(generated):
    """Between a pixel of class 1 and one of class 2, class 0 wins, though it wins on neither."""
    dm = segmentation(generated, eval_transform=v2.Resize((16, 16)))
    batch = next(iter(dm.test_dataloader()))
    for side in (16, 4):  # at the image's size, and at a network's stride
        logits = torch.zeros(21, side, side)
        logits[0], logits[1, :, ::2], logits[2, :, 1::2] = 0.8, 1, 1
        (prediction, *_) = dm.to_original([{"logits": logits}] * 3, batch)
        assert prediction["mask"].unique().tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    ("recipe", "scale"),
    [
        (Monodepth(size=(32, 64)), 0.5),
        (Monodepth2(size=(96, 256)), 2),
        (RAFTStereo(), 1),
        (own(Letterboxing, Monodepth), 0.75),
        (own(CentreCropping, Monodepth), 1),
    ],
    ids=["Monodepth", "Monodepth2", "RAFTStereo", "letterbox", "centre crop"],
)
def test_disparity_and_depth_through_recipes(generated, recipe, scale):
    """Each pixel predicts a brightness that it shows, which must land on the file's pixel of that brightness."""
    dm = StereoDataModule(generated["stereo"], recipe=recipe, pad_to_multiple=48, num_workers=0)
    batch = next(iter(dm.test_dataloader()))
    predictions = [{"depth": view[1], "disparity": torch.full_like(view[1], 6)} for view in batch["left"]]
    for prediction, index in zip(dm.to_original(predictions, batch), batch["index"].tolist(), strict=True):
        assert prediction["disparity"].numpy() == pytest.approx(np.full((48, 128), 6 / scale), rel=1e-5)
        green = dm.test_sets[0].read(index)["left"][1] / 255
        errors = {
            shift: (prediction["depth"] - green.roll(shift, (0, 1)))[6:-6, 20:-20].abs().mean()
            for shift in [(0, 0), (0, 1), (0, -1), (1, 0), (-1, 0)]
        }
        assert min(errors, key=errors.get) == (0, 0)


@pytest.mark.parametrize("name", MOVING)
def test_a_transform_that_moves_the_image_is_followed(generated, name):
    check_boxes(detection(generated, eval_transform=MOVING[name]), crops="crop" in name)
    check_masks(segmentation(generated, eval_transform=MOVING[name]))


def test_a_transform_is_followed_after_a_recipes_own_letterbox(generated):
    check_boxes(detection(generated, YOLO(size=96), eval_transform=MOVING["letterbox"]))


@pytest.mark.parametrize("name", UNMOVING)
@pytest.mark.filterwarnings("ignore:RandomErasing")
def test_a_transform_that_leaves_the_image_in_place_adds_no_key(generated, name):
    dm = detection(generated, eval_transform=UNMOVING[name])
    for batch, plain in zip(dm.test_dataloader(), detection(generated).test_dataloader(), strict=True):
        assert batch.keys() == plain.keys()
    check_boxes(dm)


@pytest.mark.parametrize("name", UNFOLLOWABLE)
def test_any_other_transform_loads_and_is_refused_on_the_way_back(generated, name):
    dm = detection(generated, eval_transform=UNFOLLOWABLE[name])
    for batch in dm.test_dataloader():
        with misuse("eval_transform", "`cropped`"):
            dm.to_original(true_boxes(batch), batch)


def test_the_segmentation_model_scores_against_the_batchs_mask_after_any_transform(generated):
    dm = segmentation(generated, eval_transform=v2.RandomRotation((30, 30), fill={"others": 255}))
    model = cases.model("segmentation", dm)
    masks = iter([sample["mask"].long() for sample in dm.test_sets[0]])
    model.forward = lambda image: (F.one_hot(next(masks), 256)[None, ..., :21].permute(0, 3, 1, 2).float(), None)
    (figures,) = cases.trainer().test(model, dm, verbose=False)
    assert figures["2007_val/miou"] == 1


def test_the_writer_gets_the_right_boxes_without_labels(generated, tmp_path):
    """The model finds the part of its input that is not padding, which is the file's whole image."""
    dm = detection(generated, eval_transform=letterbox_by_hand, compact=True)
    model = cases.model("detection", dm)

    def predict(batch):
        assert "boxes" not in batch
        boxes = [torch.tensor([[3.0 + 6, 10 + 6, width - 5, height - 20]]) for height, width in batch["size"]]
        return dm.to_original([{"boxes": it, "labels": torch.ones(1), "scores": torch.ones(1)} for it in boxes], batch)

    model._predict, model.setup = predict, lambda stage: None
    cases.trainer(callbacks=[PredictionWriter(tmp_path)]).predict(model, dm)
    for index, row in enumerate(json.loads((tmp_path / "2007_test.json").read_text())):
        height, width = dm.predict_sets[0].read(index)["image"].shape[1:]
        assert row["bbox"] == pytest.approx([6, 6, width - 6, height - 6], abs=0.15)


def _boxes(count=1, **changes):
    return {"boxes": torch.zeros(count, 4), "labels": torch.ones(count), "scores": torch.ones(count)} | changes


@pytest.mark.parametrize(
    ("task", "prediction", "mentions"),
    [
        ("segmentation", {"masks": torch.zeros(48, 64)}, ["'mask'", ["masks"]]),
        ("segmentation", {"mask": torch.zeros(5, 6)}, [[48, 64], [5, 6]]),
        ("segmentation", {"mask": torch.full((48, 64), 21)}, ["'mask'", 20, 21]),
        ("segmentation", {"mask": torch.full((48, 64), 0.5)}, ["'mask'", "whole numbers"]),
        ("detection", {"boxes": torch.zeros(1, 4)}, ["'labels'", "'scores'", ["boxes"]]),
        ("detection", _boxes(boxes=torch.zeros(1, 5)), [[1, 4], [1, 5]]),
        ("detection", _boxes(2, scores=torch.ones(3)), ["'scores'", [2], [3]]),
        ("detection", _boxes(labels=torch.zeros(1)), ["'labels'", 1, 20, "background"]),
        ("stereo", {"flow": torch.zeros(32, 64)}, ["'disparity'", "'depth'", ["flow"]]),
        ("stereo", {"depth": torch.zeros(1, 32, 64)}, ["'depth'", [1, 32, 64]]),
        ("classification", {"logits": torch.zeros(3)}, ["'probabilities'", ["logits"]]),
        ("classification", {"probabilities": torch.zeros(4)}, [[3], [4]]),
    ],
)
def test_a_wrong_prediction_is_told_what_was_expected(generated, task, prediction, mentions):
    options = {"eval_transform": v2.Resize((48, 64))} if task == "segmentation" else {}
    dm = cases.datamodule(task, generated, **options)
    batch = next(iter(dm.test_dataloader()))
    batch["original_size"] = torch.tensor([[48, 64]] * 2)
    for function in (dm.to_original, dm.metric(dm.test_sets[0]).update):
        with misuse(*mentions):
            function([prediction] * 2, batch)
        with bad_argument("predictions", 2, 1):
            function([prediction], batch)


def test_the_writer_refuses_a_mask_that_was_not_mapped_back(generated, tmp_path):
    dm = segmentation(generated, DeepLab(base_size=32))
    model = cases.model("segmentation", dm)
    model._predict = lambda batch: [{"mask": image[0].long() * 0} for image in batch["image"]]
    with misuse("dm.to_original"):
        cases.trainer(callbacks=[PredictionWriter(tmp_path)]).predict(model, dm)
