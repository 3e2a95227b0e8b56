"""Resumes from random points, over all recipes, shapes and places. VISIONFEED_RESUMES=200 tries that many."""

import os
import random
from functools import cache

import pytest
from lightning.pytorch.callbacks import ModelCheckpoint

from benchmarks.verify_shapes import write_shapes
from tests.helpers import bands, rows
from tests.helpers.archives import pack
from tests.helpers.harness import RECIPES, TASKS, fit, make
from visionfeed.classification import DeiT
from visionfeed.detection import DETR, YOLO
from visionfeed.segmentation import DeepLab

SHAPES = {"masks": True, "keypoints": True, "oriented": True}
MOSAIC = YOLO(size=64, mixup=0.5, rotation=20)
# Each has its task, its data and its arguments.
CASES = {
    **{task: (task, task, {}) for task in TASKS},
    **{name: (task, task, {"recipe": recipe}) for name, (task, recipe) in RECIPES.items()},
    "RAFTStereo": ("stereo", "disparity", {"recipe": RECIPES["RAFTStereo"][1]}),
    "DeepLab, balanced": ("segmentation", "segmentation", {"recipe": DeepLab(crop=33), "balanced": True}),
    "shapes, SSD": ("detection", "shapes", SHAPES),
    "shapes, YOLO": ("detection", "shapes", SHAPES | {"recipe": MOSAIC}),
    "shapes, DETR": ("detection", "shapes", SHAPES | {"recipe": DETR(size=48, max_size=80), "group_by_aspect": True}),
    "shapes, tiles": ("detection", "shapes", SHAPES | {"recipe": MOSAIC, "tile": 48}),
    "segmentation, tiles": ("segmentation", "segmentation", {"tile": 32}),
    "bands": ("classification", "bands", {"recipe": DeiT(size=24), "bands": (4, 0, 2)}),
    "list": ("detection", "list", {}),
    "Hugging Face": ("classification", "Hugging Face", {}),
}
PLACES = "folder", "zip", "tar", "tar.gz", "s3"
STEPS = 8


@pytest.fixture(scope="module")
def data(generated, tmp_path_factory):
    return generated | {
        "shapes": write_shapes(tmp_path_factory.mktemp("shapes"), train=8, val=2),
        "bands": bands.dataset(tmp_path_factory.mktemp("bands")),
        "list": rows.items("detection"),
        "Hugging Face": rows.as_hugging_face("classification", rows.items("classification")),
    }


def run(case, dataset, checkpoint=None, trainer_options=None, **options):
    task, _, arguments = CASES[case]
    dm = make(task, {task: dataset}, steps_per_epoch=3, global_batch_size=4, **arguments, **options)
    return fit(dm, checkpoint, max_steps=STEPS, limit_val_batches=0, **trainer_options or {}).steps


@pytest.fixture(scope="module")
def unbroken(data, tmp_path_factory):
    """A case's batches, and the folder with a checkpoint after each."""

    @cache
    def of_case(case):
        saver = ModelCheckpoint(tmp_path_factory.mktemp("run"), "{step}", every_n_train_steps=1, save_top_k=-1)
        saving = {"callbacks": [saver], "enable_checkpointing": True}
        return run(case, data[CASES[case][1]], trainer_options=saving, seed=5), saver.dirpath

    return of_case


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("number", range(int(os.environ.get("VISIONFEED_RESUMES", len(CASES)))))
def test_a_run_goes_on_exactly_in_any_place(number, data, unbroken, tmp_path, monkeypatch, request):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    turn, position = divmod(number, len(CASES))
    case = list(CASES)[position]
    rng = random.Random(number)
    options = {"num_workers": rng.choice([0, 0, 2]), "cache": rng.choice([True, False])}
    dataset = data[CASES[case][1]]
    place = PLACES[(turn + position) % len(PLACES)] if isinstance(dataset, os.PathLike) else "memory"
    if place == "s3":
        server = request.getfixturevalue("s3")
        dataset, options["storage_options"] = server.upload(dataset), server.options
    elif place not in ("folder", "memory"):
        dataset = pack(dataset, tmp_path / f"packed/data.{place}", top=dataset.name)

    stream, checkpoints = unbroken(case)
    done = rng.randrange(1, STEPS)
    assert run(case, dataset, f"{checkpoints}/step={done}.ckpt", **options) == stream[done:]
