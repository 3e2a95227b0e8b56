"""A program made with a release gets the same samples, in the same order, with the same random choices.

Each release's `streams.json` sums up what it yielded in the cases below, in numbers that a changed draw moves by far
more than a library's rounding does. A recorded case is never changed; a new recipe or option gets a new one.

To record the new cases of a release, check it out and run
`python -m tests.test_released_streams > tests/releases/<version>/streams.json`.
"""

import json
import random
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest
import torch
from torchvision.transforms.v2.functional import horizontal_flip

import visionfeed as vf
from tests import stream_data
from visionfeed.classification import ClassificationRecipe, DeiT, FineGrained
from visionfeed.detection import DETR, SSD, YOLO, DetectionRecipe, Priors
from visionfeed.segmentation import DFN, DeepLab, MMSeg, SegmentationRecipe
from visionfeed.stereo import Monodepth, Monodepth2, RAFTStereo, StereoRecipe

RELEASES = Path(__file__).parent / "releases"
MODULES = {
    "segmentation": vf.SegmentationDataModule,
    "detection": vf.DetectionDataModule,
    "stereo": vf.StereoDataModule,
    "classification": vf.ClassificationDataModule,
}
PRIORS = Priors(size=32, maps=(4, 1), strides=(8, 32), min_sizes=(8, 20), max_sizes=(20, 32), ratios=((2,), (2,)))

IMAGES = ("image", "left", "right", "left_augmented", "right_augmented")
# In grey levels, in counted pixels, or in the key's own unit. Every other key must be equal.
TOLERANCES = {
    **dict.fromkeys(IMAGES, 2),
    **dict.fromkeys(("mask", "edge"), 2),
    **dict.fromkeys(("boxes", "prior_offsets", "intrinsics", "baseline", "disparity", "target", "original_box"), 0.02),
}


def tint(sample):
    """A user's transform that shows a draw from each global generator in a channel of its own."""
    shifts = [int(torch.randint(120, ())), np.random.randint(120), random.randrange(120)]
    shifts = torch.tensor(shifts, dtype=torch.uint8)[:, None, None]
    return sample | {key: sample[key] // 2 + shifts for key in IMAGES if key in sample}


def flip_and_tint(sample):
    """A user's transform that moves the labels too."""
    if torch.rand(()) < 0.5:
        sample = sample | {key: horizontal_flip(sample[key]) for key in ("image", "mask", "boxes") if key in sample}
    return tint(sample)


class OwnSegmentation(SegmentationRecipe):
    edges = True

    def augment(self, image, mask, rng):
        top, left = rng.integers(12, size=2)
        return image[top:, left:], mask[top:, left:]

    def eval_size(self, size):
        return size[0] // 2, size[1] // 2


class OwnDetection(DetectionRecipe):
    def augment(self, image, boxes, rng):
        kept = rng.permutation(len(boxes))
        return image[: rng.integers(20, 33)], boxes[kept], kept


class OwnStereo(StereoRecipe):
    size = (20, 24)

    def augment(self, left, right, camera, rng):
        cut = int(rng.integers(8))
        return left[:, cut:], right[:, cut:], camera._replace(cx=camera.cx - cut)


class OwnClassification(ClassificationRecipe):
    def prepare(self, image, training):
        return image[:32, :32] if training else image[:16, :16]

    def augment(self, image, rng):
        return np.rot90(image, rng.integers(4))


# The DataModule's arguments, by task and name. Their seeds differ, so that they show many different draws.
CASES = {
    "segmentation/DFN": {"recipe": DFN(crop=32)},
    "segmentation/DFN options": {
        "recipe": DFN(crop=(24, 40), scales=(0.6, 1.3), mirror=0.7, edge_width=3, ignore_aware_edges=True),
        "seed": 1,
        "split_seed": 1,
    },
    "segmentation/DFN transform": {"recipe": DFN(crop=32), "transform": flip_and_tint, "seed": 2},
    "segmentation/DeepLab": {"recipe": DeepLab(crop=32, base_size=34), "seed": 3},
    "segmentation/DeepLab jitter": {"recipe": DeepLab(crop=32, base_size=34, jitter=True), "seed": 4},
    "segmentation/DeepLab rotation": {"recipe": DeepLab(crop=32, base_size=34, rotation=10, edges=True), "seed": 5},
    # Mean colours hide the noise, but the transform's draws come after it, and show how much of it was drawn.
    "segmentation/DeepLab noise": {
        "recipe": DeepLab(crop=32, base_size=34, jitter=True, noise=10, rotation=10),
        "transform": tint,
        "seed": 6,
    },
    "segmentation/own recipe": {"recipe": OwnSegmentation(), "seed": 7},
    "detection/SSD": {"recipe": SSD(priors=PRIORS)},
    "detection/SSD options": {
        "recipe": SSD(size=40, matching=False, color=0.9, swap_channels=False, max_zoom=2, crop_ious=(0.2, 0.5)),
        "seed": 8,
        "split_seed": 2,
    },
    "detection/SSD transform": {"recipe": SSD(priors=PRIORS), "transform": flip_and_tint, "seed": 9},
    "detection/keep_classes": {"recipe": SSD(priors=PRIORS), "keep_classes": ["cat", "ant"], "seed": 10},
    "detection/own recipe": {"recipe": OwnDetection(), "seed": 11},
    "stereo/Monodepth": {"recipe": Monodepth(size=(16, 32))},
    "stereo/Monodepth options": {
        "recipe": Monodepth(size=(24, 24), mirror=0.3, color=0.9, gamma=(0.5, 2.0), brightness=(0.7, 1.0)),
        "transform": tint,
        "seed": 12,
        "split_seed": 3,
    },
    "stereo/own recipe": {"recipe": OwnStereo(), "seed": 13},
    "classification/FineGrained": {"recipe": FineGrained(crop=28)},
    "classification/random_resized_crop": {"recipe": FineGrained(crop=24, random_resized_crop=True), "seed": 14},
    "classification/transform": {
        "recipe": FineGrained(crop=24, resize=40),
        "transform": flip_and_tint,
        "eval_transform": tint,
        "seed": 15,
        "split_seed": 4,
    },
    "classification/balanced": {"recipe": FineGrained(crop=28), "balanced": True, "seed": 16},
    "classification/short epochs": {"recipe": FineGrained(crop=28), "steps_per_epoch": 1, "seed": 17},
    "classification/long epochs": {"recipe": FineGrained(crop=28), "steps_per_epoch": 4, "seed": 18},
    "classification/filled last batch": {"recipe": FineGrained(crop=28), "drop_last": False, "seed": 19},
    "classification/own recipe": {"recipe": OwnClassification(), "seed": 20},
    # From 0.2.0.
    "segmentation/MMSeg": {"recipe": MMSeg(crop=32, short_side=34, edges=True), "seed": 21},
    "segmentation/RandAugment": {"recipe": DeepLab(crop=32, base_size=34, randaugment=2), "seed": 22},
    "segmentation/balanced": {"recipe": DFN(crop=32), "balanced": True, "pad_to_multiple": 5, "seed": 23},
    "detection/YOLO": {"recipe": YOLO(size=48, mixup=0.5, mosaic_epochs=1, matching=True), "seed": 24},
    "detection/DETR": {
        "recipe": DETR(size=40, max_size=60, train_sizes=(32, 40), crop_from=(30, 40), crop_sides=(20, 30)),
        "seed": 25,
    },
    "detection/folds": {"recipe": SSD(priors=PRIORS), "folds": 3, "fold": 1, "balanced": True, "seed": 26},
    "stereo/Monodepth2": {"recipe": Monodepth2(size=(16, 32), frames=()), "seed": 27},
    "stereo/RAFTStereo": {"recipe": RAFTStereo(crop=(24, 28)), "seed": 31},
    "classification/DeiT": {"recipe": DeiT(size=28), "seed": 28},
    "classification/shots": {"recipe": FineGrained(crop=28), "shots": 2, "group_by": r"(\d)\.", "seed": 29},
    "classification/train_fraction": {"recipe": FineGrained(crop=28), "train_fraction": 0.7, "seed": 30},
}


def quarter_means(image, std):
    """The mean colour of each quarter of a finished image, in grey levels above the recipe's mean."""
    levels = image * 255 * torch.tensor(std)[:, None, None]
    return torch.nn.functional.adaptive_avg_pool2d(levels, 2).round().long()


def digest(key, value, recipe):
    """A few numbers that stand for one sample's tensor."""
    if key in IMAGES:
        return quarter_means(value, recipe.std)
    if key in ("mask", "edge"):
        return torch.bincount(value.flatten(), minlength=256)[[0, 1, 2, 255]]
    if key == "prior_labels":
        return torch.bincount(value, minlength=4)
    if key == "intrinsics":
        return value[[0, 1, 0, 1], [0, 1, 2, 2]]
    if key == "prior_offsets":
        return value.sum(0)
    if key == "disparity":
        return value.mean()
    return value


def as_list(numbers):
    if numbers.is_floating_point():
        return numbers.double().round(decimals=2).flatten().tolist()
    return numbers.long().flatten().tolist()


def summarize(batches, recipe):
    """For each key, the digest of each sample in turn."""
    columns = defaultdict(list)
    for batch in batches:
        for key, tensor in batch.items():
            columns[key] += [as_list(digest(key, value, recipe)) for value in tensor]
    return dict(sorted(columns.items()))


def stream(case, sources, **options):
    """Two epochs of training, and the evaluation of the held-out samples."""
    task = case.split("/")[0]
    common = {"batch_size": 3, "eval_batch_size": 2, "val_fraction": 0.3, "num_workers": 0}
    dm = MODULES[task](sources[task], **common, **CASES[case], **options)
    loader = dm.train_dataloader()
    held_out = dm.val_sets[0]
    return {
        "held out": {"file": [[int(held_out.path(index).stem)] for index in range(len(held_out))]},
        "train": summarize([*loader, *loader], dm.recipe),
        "val": summarize(dm.val_dataloader(), dm.recipe),
    }


def recorded_streams():
    for path in sorted(RELEASES.glob("*/streams.json")):
        for case, recorded in json.loads(path.read_text() or "{}").items():  # empty while it is being recorded
            yield pytest.param(case, recorded, id=f"{path.parent.name}/{case}")


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    return stream_data.write_all(tmp_path_factory.mktemp("streams"))


@pytest.mark.parametrize("cached", [False, True], ids=["uncached", "cached"])
@pytest.mark.parametrize(("case", "recorded"), list(recorded_streams()))
def test_a_released_stream_is_unchanged(case, recorded, cached, sources, tmp_path):
    current = stream(case, sources, cache=tmp_path if cached else None)
    for part, columns in recorded.items():
        assert current[part].keys() == columns.keys(), part
        for key, samples in columns.items():
            expected = [pytest.approx(sample, abs=TOLERANCES.get(key, 0)) for sample in samples]
            assert current[part][key] == expected, f"{part}: {key}"


def to_json(streams):
    """One case to a line."""
    lines = [f"{json.dumps(case)}: {json.dumps(parts, separators=(',', ':'))}" for case, parts in streams.items()]
    return "{\n" + ",\n".join(lines) + "\n}"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        written = stream_data.write_all(Path(folder))
        recorded_cases = {param.values[0] for param in recorded_streams()}
        print(to_json({case: stream(case, written) for case in CASES if case not in recorded_cases}))
