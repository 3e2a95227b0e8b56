"""Time and memory of set-up on generated datasets of real size: python -m benchmarks.setup_time

Each measurement has a process of its own, and starts after the imports.
"""

import argparse
import contextlib
import multiprocessing
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import psutil
from pycocotools.coco import COCO

from benchmarks import datasets
from visionfeed import ClassificationDataModule, DetectionDataModule, SegmentationDataModule


def set_up(module: type, root: Path) -> int:
    data = module(root)
    data.setup()
    return sum(map(len, [data.train_set, *dict.fromkeys([*data.val_sets, *data.test_sets])]))


def load_with_pycocotools(root: Path) -> int:
    global kept  # so that freeing it is not timed
    with contextlib.redirect_stdout(None):
        kept = COCO(root / datasets.COCO_FILE)
    return len(kept.imgs)


def measure(function, *arguments) -> str:
    before, wall, cpu = psutil.Process().memory_info().rss, time.perf_counter(), time.process_time()
    samples = function(*arguments)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 - before
    return f"{samples:,} | {wall:.2f} | {cpu:.2f} | {peak / 1e6:,.0f}"


BOXES_AND_MASKS = {"detection": (set_up, DetectionDataModule), "segmentation": (set_up, SegmentationDataModule)}
CASES = {
    "coco": (datasets.make_coco, {"pycocotools": (load_with_pycocotools,), **BOXES_AND_MASKS}),
    "voc": (datasets.make_voc, {"detection": (set_up, DetectionDataModule)}),
    "birds": (datasets.make_birds, {"classification": (set_up, ClassificationDataModule)}),
    "label-table": (datasets.make_label_table, {"classification": (set_up, ClassificationDataModule)}),
    "box-table": (datasets.make_box_table, {"detection": (set_up, DetectionDataModule)}),
    "labelme": (datasets.make_labelme, BOXES_AND_MASKS),
    "cvat": (datasets.make_cvat, BOXES_AND_MASKS),
    "yolo": (datasets.make_yolo, BOXES_AND_MASKS),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--datasets", nargs="+", choices=list(CASES), default=list(CASES))
    parser.add_argument("--scale", type=float, default=1, help="a fraction of the real sizes")
    options = parser.parse_args()
    print("| Dataset | Reader | Samples | Wall (s) | CPU (s) | Peak memory (MB) |\n|---|---|---|---|---|---|")
    for dataset in options.datasets:
        make, readers = CASES[dataset]
        with tempfile.TemporaryDirectory() as folder:
            alone(make, Path(folder), options.scale)
            for reader, call in readers.items():
                print(f"| {dataset} | {reader} | {alone(measure, *call, Path(folder))} |", flush=True)


def alone(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as process:
        return process.submit(function, *arguments).result()


if __name__ == "__main__":
    main()
