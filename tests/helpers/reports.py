"""Small datasets with predictions in which errors of each kind are planted, and the reports on them."""

import json
from pathlib import Path

import numpy as np
import torch

from tests.helpers.files import HEIGHT, WIDTH, coco, write
from visionfeed import ClassificationDataModule, DetectionDataModule, SegmentationDataModule, StereoDataModule
from visionfeed.classification import FineGrained
from visionfeed.detection import YOLO
from visionfeed.stereo import Monodepth

OPTIONS = {"num_workers": 0, "eval_batch_size": 3}
LEFT, RIGHT = (2, 2, 22, 22), (36, 16, 56, 36)  # two objects' corners


class Planted:
    """A DataModule, and a prediction for each image of its validation set, by the stem of its file."""

    def __init__(self, dm, by_stem):
        self.dm = dm
        self.dataset = dm.val_sets[0]
        self.by_stem = by_stem

    def predictions(self, batch):
        return [self.by_stem[self.dataset.path(index).stem] for index in batch["index"].tolist()]

    def metric(self, **options):
        metric = self.dm.metric(self.dataset, **options)
        for batch in self.dm.val_dataloader():
            metric.update(self.predictions(batch), batch)
        return metric

    def figures(self, folder, **options):
        self.metric(**options).report(folder)
        return figures_in(folder)


def figures_in(folder):
    def refuse(word):
        raise ValueError(f"{word} is not JSON")

    return json.loads(Path(folder, "report.json").read_text(), parse_constant=refuse)


def stems(cases):
    return [Path(case["file"]).stem for case in cases]


def cells(figures):
    return {(cell["truth"], cell["prediction"]): cell["count"] for cell in figures["confusion"]}


def column(figures, name):
    return {row["name"]: row[name] for row in figures["classes"]}


def classifier(root, answers):
    """From each stem to its class, and the probabilities of all classes."""
    names = sorted({name for name, _ in answers.values()})
    rows = [f"{stem}.png,{name},val" for stem, (name, _) in answers.items()]
    rows += [f"train{number}.png,{name},train" for number, name in enumerate(names)]
    write(root, {row.split(",")[0]: ... for row in rows} | {"labels.csv": "\n".join(["file,label,split", *rows])})
    dm = ClassificationDataModule(root, recipe=FineGrained(crop=8), **OPTIONS)
    return Planted(dm, {stem: {"probabilities": torch.tensor(row)} for stem, (_, row) in answers.items()})


def classification(root):
    answers = {f"cat{n}": ("cat", [0.6 + n / 100, 0.2, 0.1]) for n in range(4)}
    answers |= {f"dog{n}": ("dog", [0.1, 0.8, 0.1]) for n in range(2)}
    answers |= {
        "fox0": ("fox", [0.1, 0.1, 0.8]),
        "unsure": ("fox", [0.49, 0.48, 0.001]),
        "leaning": ("cat", [0.4, 0.6, 0]),
        "wrong_label1": ("cat", [0.01, 0.98, 0.01]),
        "wrong_label2": ("dog", [0.03, 0.02, 0.95]),
    }
    return classifier(root, answers)


def multi_label(root):
    answers = {f"right{n}": ((1, 1, 0), [0.875, 0.625, 0.125]) for n in range(5)}
    answers |= {
        "empty": ((0, 0, 0), [0.125, 0.125, 0.125]),
        "fox": ((0, 0, 1), [0.125, 0.125, 0.75]),
        "mixed_up": ((0, 0, 1), [0.6875, 0.125, 0.3125]),
        "wrong_label": ((1, 0, 0), [0.875, 0.96875, 0.125]),
        "wrong_label2": ((1, 0, 1), [0.875, 0.125, 0.0625]),
    }
    rows = [f"{stem}.png,{','.join(map(str, truth))},val" for stem, (truth, _) in answers.items()]
    rows.append("a.png,1,1,1,train")
    table = "\n".join(["file,cat,dog,fox,split", *rows])
    write(root, {row.split(",")[0]: ... for row in rows} | {"labels.csv": table})
    dm = ClassificationDataModule(root, recipe=FineGrained(crop=8), **OPTIONS)
    return Planted(dm, {stem: {"probabilities": torch.tensor(row)} for stem, (_, row) in answers.items()})


def detector(root, images, classes=("cat", "dog")):
    """From each stem to its objects (class, corners, and perhaps a crowd flag) and boxes (class, corners, score)."""

    def annotation(name, corners, is_crowd=0):
        left, top, right, bottom = corners
        return name, {"bbox": [left, top, right - left, bottom - top], "iscrowd": is_crowd}

    objects = {f"{stem}.png": [annotation(*it) for it in truth] for stem, (truth, _) in images.items()}
    splits = {"valid": objects, "train": {"a.png": [annotation(classes[0], LEFT)]}}
    for split, listed in splits.items():
        write(root / split, dict.fromkeys(listed, ...) | {"_annotations.coco.json": coco(listed, classes)})
    dm = DetectionDataModule(root, recipe=YOLO(size=32), **OPTIONS)
    predictions = {
        stem: {
            "labels": torch.tensor([dm.classes.index(name) for name, _, _ in found]),
            "boxes": torch.tensor([corners for _, corners, _ in found], dtype=torch.float32),
            "scores": torch.tensor([score for _, _, score in found]),
        }
        for stem, (_, found) in images.items()
    }
    return Planted(dm, predictions)


def detection(root):
    both = [("cat", LEFT), ("dog", RIGHT)]
    right = [("cat", LEFT, 0.875), ("dog", RIGHT, 0.5)]
    images = {f"right{n}": (both, right) for n in range(4)}
    images |= {
        "missed": (both, []),
        "faint": (both, [*right, ("cat", (40, 0, 50, 8), 0.125)]),
        "duplicates": (both, [*right, *[("cat", (2, 2, 22, 20), 0.75)] * 4]),
        "badly_placed": (both, [("cat", (12, 2, 32, 22), 0.75), right[1]]),
        "both_classes": (both, [*right, ("dog", LEFT, 0.9921875)]),
        "crowd": ([("cat", (0, 0, 60, 40), 1)], [("cat", LEFT, 0.875), ("cat", RIGHT, 0.875)]),
        "wrong_label": ([("dog", LEFT)], [("cat", LEFT, 0.984375)]),
        "wrong_label2": ([("cat", RIGHT)], [("dog", RIGHT, 0.9375)]),
        "unlabelled": ([], [("dog", RIGHT, 0.96875)]),
    }
    return detector(root, images)


def mask(left=1, right=2, shift=0, zoom=1):
    values = np.zeros((HEIGHT, WIDTH), np.uint8)
    for (x1, y1, x2, y2), label in ((LEFT, left), (RIGHT, right)):
        values[y1:y2, x1 + shift : x2 + shift] = label
    return values.repeat(zoom, 0).repeat(zoom, 1)


def segmenter(root, masks):
    """From each stem to its true and its predicted mask."""
    files = {"classes.txt": "background\ncat\ndog\n", "train/images/a.png": ..., "train/masks/a.png": mask()}
    for stem, (truth, _) in masks.items():
        files |= {f"val/images/{stem}.png": np.full((*truth.shape, 3), 90, np.uint8), f"val/masks/{stem}.png": truth}
    dm = SegmentationDataModule(write(root, files), **OPTIONS)
    return Planted(dm, {stem: {"mask": torch.from_numpy(predicted)} for stem, (_, predicted) in masks.items()})


def segmentation(root):
    masks = {f"edges{n:02}": (mask(), mask(shift=1)) for n in range(14)}
    masks |= {
        "right": (mask(), mask()),
        "ignored": (mask(left=255), mask()),
        "missed": (mask(), mask(0, 0)),
        "wrong_label": (mask(left=2), mask()),
        "unlabelled": (mask(right=0), mask()),
    }
    return segmenter(root, masks)


def stereo(root):
    slope = np.tile(np.linspace(10, 20, WIDTH, dtype=np.float32), (HEIGHT, 1))
    maps = {f"close{n:02}": (slope, slope + 0.5) for n in range(13)}
    maps |= {
        "half_wrong": (slope, slope + 8 * (np.arange(HEIGHT) < HEIGHT / 2)[:, None]),
        "lost": (slope, slope[:, ::-1] + 60),
        "wrong_label": (slope * 4, slope),
    }
    files = {}
    for split, stems in {"train": {"a": (slope, None)}, "val": maps}.items():
        for stem, (truth, _) in stems.items():
            files |= {f"{split}/{view}/{stem}.png": ... for view in ("left", "right")}
            files[f"{split}/disparity/{stem}.png"] = np.rint(256 * truth).astype(np.uint16)
    dm = StereoDataModule(write(root, files), recipe=Monodepth(size=(16, 32)), **OPTIONS)
    return Planted(dm, {stem: {"disparity": torch.tensor(predicted).float()} for stem, (_, predicted) in maps.items()})


PLANTED = {build.__name__: build for build in (classification, multi_label, detection, segmentation, stereo)}
