"""Data that a program already holds: our loader beside a stock DataLoader with the same augmentation.

    python -m benchmarks.in_memory [--images 4000] [--workers 2] [--epochs 4] [--only hugging-face ...]

Both sides get the same dataset object, and run FineGrained's steps. The first epoch, in which workers start, is not
timed. Memory is what the workers hold privately (USS), after the first epoch and after the last.
"""

import argparse
import os
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import psutil
import torch
from PIL import Image
from torch.utils.data import DataLoader, Dataset
from torchvision.datasets import ImageFolder
from torchvision.transforms import v2

import visionfeed as vf
from visionfeed.classification import FineGrained

PHOTO, SMALL = (375, 500), (32, 32)
SMALL_PER_PHOTO = 12
BATCH_SIZE = 32
CLASSES = 10


class Photos(Dataset):
    """As users write one: it opens each file itself."""

    def __init__(self, root):
        self.files = sorted(map(str, root.glob("*/*.jpg")))
        self.targets = [int(Path(file).parent.name) for file in self.files]

    def __len__(self):
        return len(self.files)

    def __getitem__(self, index):
        return Image.open(self.files[index]).convert("RGB"), self.targets[index]


class Thumbnails(Dataset):
    """As torchvision's CIFAR10."""

    def __init__(self, count):
        self.data = np.random.default_rng(0).integers(0, 256, (count, *SMALL, 3), np.uint8)
        self.targets = [index % CLASSES for index in range(count)]

    def __len__(self):
        return len(self.data)

    def __getitem__(self, index):
        return Image.fromarray(self.data[index]), self.targets[index]


class Augmented(Dataset):
    def __init__(self, data, steps):
        self.data, self.steps = data, steps

    def __len__(self):
        return len(self.data)

    def __getitem__(self, index):
        item = self.data[index]
        image, label = (item["image"], item["label"]) if isinstance(item, dict) else item
        return {"image": self.steps(image), "label": label}


class Result(NamedTuple):
    rate: float  # samples a second
    cpu: float  # milliseconds a sample, of all processes
    first_memory: float  # MB in each worker
    last_memory: float


def write_photos(root, count):
    rng = np.random.default_rng(0)
    for number in range(count):
        coarse = rng.integers(0, 256, (24, 32, 3), np.uint8)
        pixels = cv2.resize(coarse, PHOTO[::-1], interpolation=cv2.INTER_CUBIC)
        (root / str(number % CLASSES)).mkdir(parents=True, exist_ok=True)
        cv2.imwrite(str(root / str(number % CLASSES) / f"{number}.jpg"), pixels, [cv2.IMWRITE_JPEG_QUALITY, 90])


def hugging_face(root):
    """Mapped from a file, as `load_dataset` gives it."""
    import datasets

    datasets.disable_progress_bars()
    photos = Photos(root)
    images = [{"bytes": Path(file).read_bytes(), "path": None} for file in photos.files]
    features = datasets.Features(image=datasets.Image(), label=datasets.ClassLabel(CLASSES))
    datasets.Dataset.from_dict({"image": images, "label": photos.targets}, features).save_to_disk(root.parent / "arrow")
    return datasets.load_from_disk(root.parent / "arrow")


def as_list(count):
    thumbnails = Thumbnails(count)
    return [(image.copy(), label) for image, label in zip(thumbnails.data, thumbnails.targets, strict=True)]


CASES = {
    "hugging-face": (lambda root, count: hugging_face(root), FineGrained()),
    "image-folder": (lambda root, count: ImageFolder(root), FineGrained()),
    "own-class": (lambda root, count: Photos(root), FineGrained()),
    "cifar-like": (lambda root, count: Thumbnails(SMALL_PER_PHOTO * count), FineGrained(resize=36, crop=32)),
    "list": (lambda root, count: as_list(SMALL_PER_PHOTO * count), FineGrained(resize=36, crop=32)),
}


def stock_loaders(data, recipe, workers):
    """torchvision works on tensors or on PIL images, and either may be the faster."""
    side = recipe.resize or 240
    geometry = [v2.Resize((side, side)), v2.RandomCrop(recipe.crop), v2.RandomHorizontalFlip()]
    finish = [v2.ToDtype(torch.float32, scale=True), v2.Normalize(recipe.mean, recipe.std)]
    pipelines = [[v2.ToImage(), *geometry]]
    if not isinstance(data, list):
        pipelines.append([*geometry, v2.ToImage()])
    options = {"shuffle": True, "drop_last": True, "num_workers": workers, "persistent_workers": workers > 0}
    for steps in pipelines:
        yield DataLoader(Augmented(data, v2.Compose([*steps, *finish, v2.ToPureTensor()])), BATCH_SIZE, **options)


def measure(loader, epochs):
    me = psutil.Process()
    others = set(me.children())
    for _ in loader:
        pass
    workers = set(me.children()) - others

    def cpu():
        return sum(sum(process.cpu_times()[:2]) for process in (me, *workers))

    def memory():
        return sum(worker.memory_full_info().uss for worker in workers) / max(len(workers), 1) / 1e6

    first_memory, first_cpu, start = memory(), cpu(), time.perf_counter()
    samples = sum(len(batch["image"]) for _ in range(epochs - 1) for batch in loader)
    return Result(samples / (time.perf_counter() - start), 1000 * (cpu() - first_cpu) / samples, first_memory, memory())


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--images", type=int, default=4000, help=f"photos; small images are {SMALL_PER_PHOTO}x as many")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--epochs", type=int, default=4)
    parser.add_argument("--only", nargs="+", choices=CASES, default=list(CASES))
    args = parser.parse_args()
    os.environ["HF_HUB_OFFLINE"] = "1"
    print("| Data | Set-up, CPU s | Samples/s | Stock | Ratio | CPU ms a sample | Stock | MB a worker | Stock |")
    print("|---|" + "--:|" * 8)
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder, "photos")
        write_photos(root, args.images)
        for name in args.only:
            make, recipe = CASES[name]
            data = make(root, args.images)
            options = {"batch_size": BATCH_SIZE, "num_workers": args.workers, "val_fraction": 0}
            start = time.process_time()
            loader = vf.ClassificationDataModule(data, recipe=recipe, **options).train_dataloader()
            setup = time.process_time() - start
            ours = measure(loader, args.epochs)
            del loader
            stock = max(measure(loader, args.epochs) for loader in stock_loaders(data, recipe, args.workers))
            rates = f"{ours.rate:,.0f} | {stock.rate:,.0f} | {ours.rate / stock.rate:.2f}"
            memories = " | ".join(f"{it.first_memory:.0f} to {it.last_memory:.0f}" for it in (ours, stock))
            print(f"| {name} | {setup:.1f} | {rates} | {ours.cpu:.2f} | {stock.cpu:.2f} | {memories} |", flush=True)


if __name__ == "__main__":
    main()
