"""Objects of 16 pixels in scenes of 2000x2000: python -m benchmarks.verify --only tiles"""

import io
import os
import tempfile
from collections.abc import Iterator
from contextlib import chdir, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING
from unittest.mock import patch

import cv2
import numpy as np

from visionfeed.cli import from_folder
from visionfeed.models.checkpoints import Checkpoint

if TYPE_CHECKING:
    from benchmarks.verify import Result

OBJECT = 16  # pixels a side
SHORTER_RUN = {"trainer.max_epochs": 1, "data.steps_per_epoch": 100, "data.batch_size": 4}


def write_scenes(root: Path, counts: dict[str, int], side: int, objects: int, suffix: str = "jpg") -> Path:
    """A YOLO dataset: light discs and dark squares of any colour, on uneven ground."""
    rng = np.random.default_rng(0)
    cells = side // (2 * OBJECT)
    for split, count in counts.items():
        for kind in ("images", "labels"):
            (root / kind / split).mkdir(parents=True)
        for number in range(count):
            image = cv2.resize(rng.integers(80, 150, (side // 50, side // 50, 3), np.uint8), (side, side))
            rows = []
            for cell in rng.choice(cells**2, objects, replace=False):
                top, left = 2 * OBJECT * np.array(divmod(cell, cells)) + rng.integers(OBJECT, size=2)
                label = rng.integers(2)
                is_inside = (np.hypot(*np.indices((OBJECT, OBJECT)) - (OBJECT - 1) / 2) < OBJECT / 2) | (label == 1)
                image[top : top + OBJECT, left : left + OBJECT][is_inside] = rng.integers(60, size=3) + 195 * (
                    1 - label
                )
                box = np.array([left + OBJECT / 2, top + OBJECT / 2, OBJECT, OBJECT]) / side
                rows.append(f"{label} {' '.join(map(str, box))}\n")
            cv2.imwrite(str(root / f"images/{split}/{split}{number}.{suffix}"), image)
            (root / f"labels/{split}/{split}{number}.txt").write_text("".join(rows))
    splits = "".join(f"{split}: images/{split}\n" for split in counts)
    (root / "data.yaml").write_text(f"{splits}names: [disc, square]\n")
    return root


def tiles(samples: Path) -> Iterator["Result"]:
    """`visionfeed fit detection DIR`, with no flags but those that shorten the run."""
    from benchmarks.verify import Result

    with tempfile.TemporaryDirectory() as folder, chdir(folder), redirect_stdout(io.StringIO()):
        root = write_scenes(Path(folder, "scenes"), {"train": 4, "val": 1}, side=2000, objects=500)
        with patch.dict(os.environ, XDG_CACHE_HOME=folder):  # for the cache that the command turns on
            from_folder.fit(["detection", str(root), *(f"--{flag}={value}" for flag, value in SHORTER_RUN.items())])
        callbacks = Checkpoint(next(Path(folder).rglob("best*.ckpt"))).contents["callbacks"].values()
        score = next(state["best_model_score"] for state in callbacks if state.get("monitor"))
    yield Result("mAP@0.5 on another scene of 500 objects", float(score), 0.8)
