"""A task whose only signal is in the low bits of a fifth band: python -m benchmarks.verify --only fifth_band"""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import tifffile
from lightning.pytorch import seed_everything

from benchmarks.verify_labels import LOADING, trained
from visionfeed import ClassificationDataModule
from visionfeed.classification import FineGrained
from visionfeed.models import ClassificationModel

if TYPE_CHECKING:
    from benchmarks.verify import Result

SIDE = 32
LEVEL = 30_080  # whose high byte stays the same


def generate(root: Path) -> Path:
    """Four bands of noise in all 16 bits. The fifth has noise in its lowest bit, and stripes in the next."""
    rng = np.random.default_rng(0)
    for split, count in {"train": 1024, "val": 128}.items():
        for number in range(count):
            axis = number % 2
            stripes = (np.indices((SIDE, SIDE))[axis] + rng.integers(8)) // 4 % 2
            image = rng.integers(1 << 16, size=(SIDE, SIDE, 5), dtype=np.uint16)
            image[..., 4] = LEVEL + 2 * stripes + rng.integers(2, size=(SIDE, SIDE))
            folder = root / split / ("rows", "columns")[axis]
            folder.mkdir(parents=True, exist_ok=True)
            tifffile.imwrite(folder / f"{split}{number}.tif", image, planarconfig="contig")
    return root


def fifth_band(samples: Path) -> Iterator["Result"]:
    """With no argument about bands, and then with the first four alone."""
    from benchmarks.verify import Result

    def accuracy(bands: tuple[int, ...] | None) -> float:
        seed_everything(0)
        dm = ClassificationDataModule(root, recipe=FineGrained(crop=SIDE), bands=bands, **LOADING)
        model = ClassificationModel(dm.num_classes, "resnet18.a1_in1k", pretrained=True)
        return float(trained(model, dm, steps=120).callback_metrics["val/top1"])

    with tempfile.TemporaryDirectory() as folder:
        root = generate(Path(folder))
        yield Result("top-1 on 128 other images", accuracy(None), 0.9)
        yield Result("the same without the fifth band", accuracy((0, 1, 2, 3)), 0.7, higher_is_better=False)
