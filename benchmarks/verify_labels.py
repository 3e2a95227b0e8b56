"""Learning checks on generated images: python -m benchmarks.verify --only multi_label joined"""

import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import cv2
import numpy as np
import torch
from lightning.pytorch import Callback, LightningModule, Trainer, seed_everything

from visionfeed import ClassificationDataModule, DetectionDataModule, SegmentationDataModule
from visionfeed.classification import DeiT, ImageList
from visionfeed.detection import YOLO, BoxList
from visionfeed.models import ClassificationModel, DetectionModel, SegmentationModel
from visionfeed.segmentation import DFN, MaskList

if TYPE_CHECKING:
    from benchmarks.verify import Result

COLORS = {"red": (40, 40, 230), "blue": (230, 60, 40), "green": (40, 200, 40), "white": (245, 245, 245)}  # as BGR
SIDE = 64
SURE = 0.7  # a model that is told both yes and no about an object settles near 0.5
LOADING: dict[str, Any] = {"num_workers": 0, "batch_size": 16, "eval_batch_size": 32, "seed": 0}


def generate(root: Path, count: int, shown: Sequence[str], labelled: Sequence[str], chance: float) -> Path:
    """Squares on noise, each in a quarter of its own, with tags.csv, boxes.csv and masks.csv for the labelled ones."""
    rng = np.random.default_rng(list(root.name.encode()))
    root.mkdir()
    tags, boxes, masks = (
        [f"image,{','.join(labelled)}"],
        ["image,xmin,ymin,xmax,ymax,label"],
        ["image,mask"],
    )
    for number in range(count):
        image = rng.integers(70, 150, (SIDE, SIDE, 3), np.uint8)
        mask = np.zeros((SIDE, SIDE), np.uint8)
        present = [name for name in shown if rng.random() < chance]
        for name, quarter in zip(present, rng.permutation(4), strict=False):
            side = rng.integers(18, 28)
            top, left = np.multiply(divmod(quarter, 2), SIDE // 2) + rng.integers(SIDE // 2 - side, size=2)
            image[top : top + side, left : left + side] = COLORS[name]
            if name in labelled:
                mask[top : top + side, left : left + side] = labelled.index(name) + 1
                boxes.append(f"{number}.png,{left},{top},{left + side},{top + side},{name}")
        cv2.imwrite(str(root / f"{number}.png"), image)
        cv2.imwrite(str(root / f"{number}_mask.png"), mask)
        tags.append(",".join([f"{number}.png", *(str(int(name in present)) for name in labelled)]))
        masks.append(f"{number}.png,{number}_mask.png")
    for name, rows in {"tags": tags, "boxes": boxes, "masks": masks}.items():
        (root / f"{name}.csv").write_text("\n".join(rows))
    return root


class WithoutLabelled(Callback):
    def on_train_batch_start(self, trainer: Trainer, pl_module: LightningModule, batch: Any, batch_idx: int) -> None:
        del batch["labelled"]


def trained(model: Any, dm: Any, steps: int, callbacks: Sequence[Callback] = ()) -> Trainer:
    """For one epoch of so many steps, which ends with a validation."""
    quiet: Any = dict.fromkeys(("logger", "enable_checkpointing", "enable_progress_bar", "enable_model_summary"), False)
    trainer = Trainer(devices=1, max_epochs=1, num_sanity_val_steps=0, callbacks=list(callbacks), **quiet)
    model.learning_rate, dm.steps_per_epoch = 3e-3, steps
    trainer.fit(model, dm)
    return trainer


def multi_label(samples: Path) -> Iterator["Result"]:
    """Four classes, each in 40% of the images, learnt from scratch through mixup and CutMix."""
    from benchmarks.verify import Result

    seed_everything(0)
    with tempfile.TemporaryDirectory() as folder:
        root = generate(Path(folder, "tags"), 400, list(COLORS), list(COLORS), chance=0.4)
        recipe = DeiT(size=32, crop_area=(0.8, 1), randaugment=0, erasing=0)
        dm = ClassificationDataModule(ImageList(root, train="tags.csv"), recipe=recipe, val_fraction=0.25, **LOADING)
        scores = trained(ClassificationModel(dm.num_classes, "test_resnet"), dm, 300).callback_metrics
    yield Result("mAP on the held-out images", float(scores["holdout/map"]), 0.95)
    yield Result("F1 on the held-out images", float(scores["holdout/f1"]), 0.9)


def joined(samples: Path) -> Iterator["Result"]:
    """Two datasets show red and blue squares in every image, and each labels one colour. A third labels both."""
    from benchmarks.verify import Result

    both = ["red", "blue"]
    with tempfile.TemporaryDirectory() as folder:
        labels = {"red": ["red"], "blue": ["blue"], "both": both}
        roots = {generate(Path(folder, name), 64, both, own, chance=1): own for name, own in labels.items()}
        for measure, name in (_boxes_found, "AP of sure boxes"), (_pixels_found, "IoU of sure pixels"):
            yield Result(f"the worse class's {name}", measure(roots, []), 0.9)
            yield Result("the same without `labelled`", measure(roots, [WithoutLabelled()]), 0.6, False)


def _boxes_found(roots: dict[Path, list[str]], callbacks: list[Callback]) -> float:
    """By average precision over the sure boxes, after training on mosaics."""
    seed_everything(0)
    *sources, scored = (BoxList(root, train="boxes.csv") for root in roots)
    recipe = YOLO(size=SIDE, matching=True)
    dm = DetectionDataModule(list(sources), val_dataset=scored, join_classes=True, recipe=recipe, **LOADING)
    model = DetectionModel(dm.num_classes, dm.prior_settings, "test_resnet", width=32, score_threshold=SURE)
    scores = trained(model, dm, 250, callbacks).callback_metrics
    return min(float(scores[f"{dm.val_sets[0].name}/ap/{name}"]) for name in dm.classes[1:])


def _pixels_found(roots: dict[Path, list[str]], callbacks: list[Callback]) -> float:
    """By the IoU of the pixels that the model is sure of."""
    seed_everything(0)
    *sources, scored = (MaskList(root, train="masks.csv", classes=["background", *own]) for root, own in roots.items())
    recipe = DFN(crop=SIDE, scales=(1,))
    dm = SegmentationDataModule(list(sources), val_dataset=scored, join_classes=True, recipe=recipe, **LOADING)
    model = SegmentationModel(dm.num_classes, "test_resnet", width=16)
    trained(model, dm, 300, callbacks)
    metric = dm.metric(dm.val_sets[0])
    with torch.no_grad():
        for batch in dm.val_dataloader():
            best, labels = model.eval()(batch["image"])[0].softmax(dim=1).max(dim=1)
            metric.update([{"mask": mask} for mask in labels * (best > SURE)], batch)
    return min(float(metric.compute()[f"iou/{name}"]) for name in dm.classes[1:])
