"""Time and memory of set-up on generated datasets of real size: python -m benchmarks.setup_time

The image files are empty, so a set-up that decoded one would fail. Each measurement has a process of its own, and
starts after the imports.
"""

import argparse
import contextlib
import json
import multiprocessing
import random
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import psutil
from pycocotools.coco import COCO

from visionfeed import ClassificationDataModule, DetectionDataModule, SegmentationDataModule
from visionfeed.formats.voc import VOC_CLASSES

COCO_FILE = "annotations/instances_train2017.json"


def make_coco(root: Path, scale: float) -> None:
    """As train2017: 118,000 images and 860,000 polygons of about 25 points, in 450 MB."""
    rng, images, objects = random.Random(0), round(118_000 * scale), round(860_000 * scale)

    def numbers(count: int, low: float, high: float) -> str:
        return ",".join(f"{rng.uniform(low, high):.2f}" for _ in range(count))

    outlines = [numbers(2 * rng.randint(6, 46), 1, 480) for _ in range(997)]
    boxes = [numbers(4, 5, 240) for _ in range(991)]
    entries = [{"id": n, "file_name": f"{n:012}.jpg", "height": 480, "width": 640, "license": 1} for n in range(images)]
    for entry in entries:
        entry["coco_url"] = entry["flickr_url"] = f"http://images.example.org/train2017/{entry['file_name']}"
        entry["date_captured"] = "2013-11-14 11:18:45"
    touch(root / "train2017", (entry["file_name"] for entry in entries))
    touch(root / "annotations", ())
    with open(root / COCO_FILE, "w") as file:
        file.write(f'{{"images": {json.dumps(entries)},"annotations": [')
        for n in range(objects):
            file.write(
                f'{"," * bool(n)}{{"segmentation": [[{outlines[n % 997]}]],"area": {rng.uniform(9, 9999)},"iscrowd": 0,'
                f'"image_id": {rng.randrange(images)},"bbox": [{boxes[n % 991]}],"category_id": {n % 80},"id": {n}}}'
            )
        file.write(f'],"categories": {json.dumps([{"id": n, "name": f"class {n}"} for n in range(80)])}}}')


def make_voc(root: Path, scale: float) -> None:
    """As 07+12 trainval: 16,551 files with three objects each on average."""
    head = (
        "<folder>VOC</folder><filename>x.jpg</filename><source><database>VOC</database><annotation>VOC</annotation>"
        "<image>flickr</image></source><size><width>500</width><height>375</height><depth>3</depth></size>"
    )
    item = (
        "<object><name>{}</name><pose>Left</pose><truncated>0</truncated><difficult>0</difficult>"
        "<bndbox><xmin>48</xmin><ymin>24</ymin><xmax>195</xmax><ymax>371</ymax></bndbox></object>"
    )
    for year, count in (("2007", 5011), ("2012", 11540)):
        folder, names = root / f"VOC{year}", [f"{year}_{n:06}" for n in range(round(count * scale))]
        touch(folder / "JPEGImages", (f"{name}.jpg" for name in names))
        touch(folder / "Annotations", ())
        touch(folder / "ImageSets/Main", ())
        (folder / "ImageSets/Main/trainval.txt").write_text("\n".join(names))
        for n, name in enumerate(names):
            objects = "".join(item.format(VOC_CLASSES[(n + k) % 20]) for k in range(1 + n % 5))
            text = f"<annotation>{head}{objects}</annotation>".replace("><", ">\n\t<")
            (folder / f"Annotations/{name}.xml").write_text(text)


def make_birds(root: Path, scale: float) -> None:
    """As Birds-525: 90,000 files."""
    touch(root, ["birds.csv"])
    for split, count in (("train", round(162 * scale)), ("valid", 5), ("test", 5)):
        for bird in range(525):
            touch(root / split / f"BIRD {bird}", (f"{n:03}.jpg" for n in range(count)))


def make_label_table(root: Path, scale: float) -> None:
    """As Kaggle's tables: 100,000 ids without a suffix, in a folder that the table does not name."""
    names = [f"{n:08x}" for n in range(round(100_000 * scale))]
    touch(root / "train_images", (f"{name}.jpg" for name in names))
    rows = [f"{name},breed {n % 120},{n % 15}\n" for n, name in enumerate(names)]
    (root / "train.csv").write_text("id,breed,age\n" + "".join(rows))


def make_box_table(root: Path, scale: float) -> None:
    """As a TensorFlow CSV: 100,000 images with three boxes each."""
    names = [f"{n:08}.jpg" for n in range(round(100_000 * scale))]
    touch(root / "train", names)
    rows = [f"{name},500,375,{VOC_CLASSES[n % 20]},48,24,195,371\n" for n, name in enumerate(names * 3)]
    (root / "train/_annotations.csv").write_text("filename,width,height,class,xmin,ymin,xmax,ymax\n" + "".join(rows))


def touch(folder: Path, names) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name in names:
        open(folder / name, "x").close()


def set_up(module: type, root: Path) -> int:
    data = module(root)
    data.setup()
    return sum(map(len, [data.train_set, *dict.fromkeys([*data.val_sets, *data.test_sets])]))


def load_with_pycocotools(root: Path) -> int:
    global kept  # so that freeing it is not timed
    with contextlib.redirect_stdout(None):
        kept = COCO(root / COCO_FILE)
    return len(kept.imgs)


def measure(function, *arguments) -> str:
    before, wall, cpu = psutil.Process().memory_info().rss, time.perf_counter(), time.process_time()
    samples = function(*arguments)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 - before
    return f"{samples:,} | {wall:.2f} | {cpu:.2f} | {peak / 1e6:,.0f}"


CASES = {
    "coco": (
        make_coco,
        {
            "pycocotools": (load_with_pycocotools,),
            "detection": (set_up, DetectionDataModule),
            "segmentation": (set_up, SegmentationDataModule),
        },
    ),
    "voc": (make_voc, {"detection": (set_up, DetectionDataModule)}),
    "birds": (make_birds, {"classification": (set_up, ClassificationDataModule)}),
    "label-table": (make_label_table, {"classification": (set_up, ClassificationDataModule)}),
    "box-table": (make_box_table, {"detection": (set_up, DetectionDataModule)}),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--datasets", nargs="+", choices=list(CASES), default=list(CASES))
    parser.add_argument("--scale", type=float, default=1, help="a share of the real sizes")
    options = parser.parse_args()
    print("| Dataset | Reader | Samples | Wall (s) | CPU (s) | Peak memory (MB) |\n|---|---|---|---|---|---|")
    for dataset in options.datasets:
        make, readers = CASES[dataset]
        with tempfile.TemporaryDirectory() as folder:
            _alone(make, Path(folder), options.scale)
            for reader, call in readers.items():
                print(f"| {dataset} | {reader} | {_alone(measure, *call, Path(folder))} |", flush=True)


def _alone(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as process:
        return process.submit(function, *arguments).result()


if __name__ == "__main__":
    main()
