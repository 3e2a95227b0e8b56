"""Show that each reference model learns from real images: python -m benchmarks.verify [SAMPLES] [--only TASK ...]

SAMPLES holds small subsets in their official layouts, as cub/, cityscapes/, voc/ and kitti_raw/. Each check runs a
shipped config through the real command line, with a ResNet-18 and small images.
"""

import argparse
import json
import logging
import os
import sys
import tempfile
import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from statistics import mean
from typing import Any, NamedTuple

import torch
from lightning.pytorch import Callback, LightningModule, Trainer

from benchmarks.verify_bands import fifth_band
from benchmarks.verify_detr import pretrained_detr
from benchmarks.verify_labels import joined, multi_label
from benchmarks.verify_shapes import mask_rcnn
from benchmarks.verify_tiles import tiles
from visionfeed.cli.training import TrainingCLI
from visionfeed.stereo.metric import depth_errors

ROOT = Path(__file__).parents[1]
SAMPLES = Path(os.environ.get("VISIONFEED_SHARED", ROOT.parent / "shared")) / "samples"


class Result(NamedTuple):
    name: str
    value: float
    bound: float
    higher_is_better: bool = True

    @property
    def holds(self) -> bool:
        return self.value >= self.bound if self.higher_is_better else self.value < self.bound


class History(Callback):
    """What was logged at each training step."""

    def __init__(self) -> None:
        self.steps: list[dict[str, float]] = []

    def on_train_batch_end(self, trainer: Trainer, pl_module: LightningModule, *_: Any) -> None:
        self.steps.append({name: float(value) for name, value in trainer.callback_metrics.items()})


def fit(config: str, root: Path, steps: int, rate: float, options: dict[str, Any]) -> TrainingCLI:
    """Train for one epoch of so many steps, and validate once, at its end."""
    with tempfile.TemporaryDirectory() as folder:
        options = {
            "config": str(ROOT / f"configs/{config}.yaml"),
            "data.dataset.root": str(root),
            "data.steps_per_epoch": steps,
            "data.num_workers": 0,
            "data.cache": f"{folder}/cache",
            "model.backbone": "resnet18.a1_in1k",
            "model.pretrained": True,
            "optimizer": {"class_path": "torch.optim.AdamW", "init_args": {"lr": rate, "fused": True}},
            "schedule": {"decay": "cosine", "warmup": 0.1},
            "trainer": {
                "max_epochs": 1,
                "max_steps": steps,
                "devices": 1,
                "default_root_dir": folder,
                "logger": False,
                "callbacks": [f"{__name__}.History"],
                "num_sanity_val_steps": 0,
                "enable_checkpointing": False,
                "enable_progress_bar": False,
                "enable_model_summary": False,
            },
        } | options
        texts = {flag: value if isinstance(value, str) else json.dumps(value) for flag, value in options.items()}
        return TrainingCLI(["fit", *(f"--{flag}={text}" for flag, text in texts.items())])


def logged(cli: TrainingCLI, name: str) -> float:
    return float(cli.trainer.callback_metrics[name])


def classification(samples: Path) -> Iterator[Result]:
    """A linear probe, scored on the test split."""
    cli = fit("classification/cub_finegrained", samples / "cub", 40, 1e-2, {"model.frozen": True})
    yield Result(f"top-1 on {len(cli.datamodule.val_sets[0])} test images", logged(cli, "test/top1"), 0.9)


def deit(samples: Path) -> Iterator[Result]:
    """A linear probe on mixed images and soft targets, scored on the test split."""
    options = {"data.dataset": "visionfeed.classification.CUB", "data.dataset.val": "test", "data.batch_size": 16}
    options |= {"model.frozen": True, "model.backbone_args": {"drop_path_rate": 0}}
    cli = fit("classification/folders_deit", samples / "cub", 60, 1e-2, options)
    yield Result(f"top-1 on {len(cli.datamodule.val_sets[0])} test images", logged(cli, "test/top1"), 0.9)


def segmentation(samples: Path) -> Iterator[Result]:
    """Trained on whole images at a quarter of their size, and scored against their masks at full size."""
    options = {"data.dataset.val": "train", "data.val_fraction": 0, "data.batch_size": 2, "data.recipe.edges": True}
    options |= {"data.recipe.base_size": 256, "data.recipe.crop": [256, 512], "data.recipe.scale_range": [1, 1]}
    options |= {"model.width": 64, "model.backbone_args": {"output_stride": 32}}
    cli = fit("segmentation/cityscapes_deeplab", samples / "cityscapes", 100, 3e-3, options)
    yield Result("pixel accuracy on the training images", logged(cli, "train/pixel_accuracy"), 0.9)
    history = next(callback for callback in cli.trainer.callbacks if isinstance(callback, History))
    edge = [step["train_edge_loss"] for step in history.steps]
    yield Result("edge loss, last 20 steps against first 20", mean(edge[-20:]), mean(edge[:20]), False)


def mmseg(samples: Path) -> Iterator[Result]:
    """Trained on random scales, crops and colours, and scored against the masks at full size."""
    options = {"data.dataset.val": "train", "data.val_fraction": 0, "data.batch_size": 2}
    options |= {"data.recipe.short_side": 256, "data.recipe.crop": [192, 384]}
    options |= {"model.width": 64, "model.backbone_args": {"output_stride": 32}}
    cli = fit("segmentation/cityscapes_mmseg", samples / "cityscapes", 150, 3e-3, options)
    yield Result("pixel accuracy on the training images", logged(cli, "train/pixel_accuracy"), 0.8)


def detection(samples: Path) -> Iterator[Result]:
    """SSD300, flipped but not cropped or recoloured."""
    options = {"data.recipe.color": 0, "data.recipe.zoom_out": 0, "data.recipe.crop_ious": []}
    yield _on_eight_voc_images("detection/voc_ssd300", samples, 60, options)


def yolo(samples: Path) -> Iterator[Result]:
    """With mosaics and every other augmentation, and scored on letterboxed images."""
    options = {"data.dataset": "visionfeed.detection.VOCDetection", "data.recipe.size": 192}
    yield _on_eight_voc_images("detection/coco_yolo", samples, 300, options)


def _on_eight_voc_images(config: str, samples: Path, steps: int, options: dict[str, Any]) -> Result:
    """Trained and scored on the first 8 images of VOC 2012's training list."""
    listed = next((samples / "voc").rglob("VOC2012/ImageSets/Main/train.txt"))
    with tempfile.NamedTemporaryFile("w", suffix=".txt") as eight:
        print(*listed.read_text().split()[:8], sep="\n", file=eight, flush=True)
        options = options | {"data.dataset.train": eight.name, "data.dataset.val": eight.name, "data.batch_size": 4}
        cli = fit(config, samples / "voc", steps, 1e-3, options)
    (dataset,) = cli.datamodule.val_sets
    return Result(f"mAP@0.5 on the {len(dataset)} training images", logged(cli, f"{dataset.name}/voc_map"), 0.8)


def stereo(samples: Path) -> Iterator[Result]:
    """Trained on the pairs alone, and scored against the lidar of those frames that have a scan."""
    options = {"data.dataset.val": "all", "data.val_fraction": 0, "data.batch_size": 2, "data.recipe.size": [64, 192]}
    cli = fit("stereo/kitti_raw_monodepth", samples / "kitti_raw", 150, 1e-3, options)
    (dataset,) = cli.datamodule.val_sets
    depths = [depth for index in range(len(dataset)) if (depth := dataset.read(index)["depth"]).any()]
    best_constant = min(
        mean(float(depth_errors(torch.full_like(depth, metres), depth)["abs_rel"]) for depth in depths)
        for metres in torch.arange(2, 40, 0.25).tolist()
    )
    yield Result("abs rel against the best constant depth's", logged(cli, "all/abs_rel"), best_constant, False)


def main() -> None:
    checks = {
        check.__name__: check
        for check in (classification, deit, segmentation, mmseg, detection, yolo, stereo, mask_rcnn, pretrained_detr)
    }
    checks |= {"multi_label": multi_label, "joined": joined, "fifth_band": fifth_band, "tiles": tiles}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("samples", nargs="?", type=Path, default=SAMPLES)
    parser.add_argument("--only", nargs="+", choices=checks, default=list(checks))
    arguments = parser.parse_args()
    if not arguments.samples.is_dir():
        parser.error(f"{arguments.samples} does not exist; give a folder of real samples")
    logging.disable(logging.INFO)
    warnings.simplefilter("ignore")
    results = []
    for task in arguments.only:
        start = time.perf_counter()
        for result in checks[task](arguments.samples):
            results.append(result)
            wanted = f"{'at least' if result.higher_is_better else 'below'} {result.bound:.4f}"
            verdict = "ok" if result.holds else "FAILED"
            seconds = time.perf_counter() - start
            print(f"{verdict:6} {task}: {result.name}: {result.value:.4f}, {wanted} ({seconds:.0f} s)", flush=True)
    sys.exit(not all(result.holds for result in results))


if __name__ == "__main__":
    main()
