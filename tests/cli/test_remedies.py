"""On the command line a remedy is a flag, and following it gives a dataset that loads."""

import json
import re
import shlex

import pytest

from tests.helpers.files import coco, halves, photo, write, xml
from visionfeed.cli import main
from visionfeed.cli.remedies import as_flags


@pytest.mark.parametrize(
    ("python", "flags"),
    [
        ("Write values={0: 0, 255: 1}; or not", "Write --data.dataset.values '{0: 0, 255: 1}'; or not"),
        ("as in values={0: 0, ...}", "as in --data.dataset.values '{0: 0, ...}'"),
        ("Use val=... or test=[].", "Use --data.dataset.val ... or --data.dataset.test '[]'."),
        ("pass download=True, or val_fraction=0.25", "pass --data.download true, or --data.val_fraction 0.25"),
        ("Write recipe=YOLO(size=640), or not", "Write --data.recipe YOLO --data.recipe.size 640, or not"),
        ("Give pixel_range=(0, 4095)", "Give --data.pixel_range '[0, 4095]'"),
        ("class_map={'no': None, 'a=b': '7'}", "--data.class_map " + shlex.quote("{'no': null, a=b: '7'}")),
        (r"group_by=r'(.+)\.rf'", r"--data.group_by '(.+)\.rf'"),
        (
            "Write MaskFolders('/my data/x=1', classes=['background', ...]), or add a file",
            "Write --data.dataset visionfeed.segmentation.MaskFolders --data.dataset.root '/my data/x=1'"
            " --data.dataset.classes '[background, ...]', or add a file",
        ),
        (
            "Write ClassFolders('/a'), val_dataset=ImageList('/a', val='x.csv'); or not",
            "Write --data.dataset visionfeed.classification.ClassFolders --data.dataset.root /a --data.val_dataset"
            " visionfeed.classification.ImageList --data.val_dataset.root /a --data.val_dataset.val x.csv; or not",
        ),
        ("as in train=pandas.read_parquet('a')", "as in train=pandas.read_parquet('a')"),
        ("Add a line `names = ...` to /data/a=b.txt", "Add a line `names = ...` to /data/a=b.txt"),
    ],
)
def test_python_becomes_flags(python, flags):
    assert as_flags(python) == flags


BOX = "0 0.5 0.5 0.2 0.2\n"
TWO_NAMES = {"class_names.txt": "background\nthing"}
CAT = [("cat", {"bbox": [1, 1, 9, 9]})]

# The task, the files, the flag that the remedy must name, and what a user writes for each `...` in it.
CASES = {
    "colour masks": (
        "segmentation",
        {"images/a.png": ..., "masks/a.png": halves((0, 0, 0), (9, 0, 0))} | TWO_NAMES,
        "colors",
        ["[9, 0, 0]"],
    ),
    "masks without names": ("segmentation", {"images/a.png": ..., "masks/a.png": halves(0, 1)}, "classes", ["thing"]),
    "YOLO without names": ("detection", {"images/a.png": ..., "labels/a.txt": BOX}, "classes", ["cat"]),
    "YOLO's absent val": (
        "detection",
        {"images/a.png": ..., "labels/a.txt": BOX, "data.yaml": "train: images\nval: gone\nnames: [cat]"},
        "val",
        [],
    ),
    "YOLO labels elsewhere": (
        "detection",
        {"images/a.png": ..., "boxes/a.txt": BOX, "data.yaml": "train: images\nnames: [cat]"},
        "labels",
        [],
    ),
    "two layouts": (
        "detection",
        {"a.png": ..., "a.xml": xml(("cat", 1, 1, 9, 9)), "b.json": coco({"a.png": CAT}, ["cat"])},
        "root",
        [],
    ),
    "two COCO files": (
        "detection",
        {"a.png": ..., "one.json": coco({"a.png": CAT}, ["cat"]), "two.json": coco({"a.png": CAT}, ["cat"])},
        "train",
        [],
    ),
    "unclear box column": (
        "detection",
        {"a.png": ..., "train.csv": 'image,label,bbox\na.png,cat,"[1, 1, 9, 9]"'},
        "columns",
        [],
    ),
    "unused split lists": (
        "classification",
        {f"images/{name}.png": photo(shade) for shade, name in enumerate(["a/1", "a/2", "b/3", "b/4"])}
        | {"lists/TrainImages.txt": "a/1\nb/3\n", "lists/TestImages.txt": "a/2\nb/4\n"},
        "train",
        [],
    ),
    "similar classes": (
        "classification",
        {"r2d2/1.png": photo(1), "r2-d2/2.png": photo(2), "b/3.png": photo(3)},
        "class_map",
        [],
    ),
    "disparity that cannot be read": (
        "stereo",
        {"left/1.png": ..., "right/1.png": ..., "disparity/1.exr": b"x"},
        "disparity",
        [],
    ),
}


def remedies(capsys, *arguments):
    try:
        main(["check", *arguments, "--json", "--data.num_workers=0", "--data.val_fraction=0"])
    except SystemExit as stop:
        if stop.code != 1:
            return [stop.code]
    report = json.loads(capsys.readouterr().out)
    return [problem["remedy"] for problem in report["errors"] + report["warnings"]]


@pytest.mark.parametrize("case", CASES)
def test_following_a_remedy_gives_a_dataset_that_loads(case, tmp_path, capsys):
    task, files, flag, own_words = CASES[case]
    root = str(write(tmp_path / "my data", files))
    remedy = next(remedy for remedy in remedies(capsys, task, root) if f".{flag} " in remedy)
    first_advice = re.search(r"(--data\S* ('[^']*'|[^\s,;]+) ?)+", remedy)[0]
    for word in own_words:
        first_advice = first_advice.replace("...", word, 1)
    assert remedies(capsys, task, root, *shlex.split(first_advice)) == []


@pytest.mark.parametrize("argument", ["val_dataset", "test_dataset"])
def test_a_remedy_has_the_flags_of_the_dataset_that_needs_it(argument, tmp_path, capsys):
    root = write(tmp_path / "a", {"images/a.png": photo(1), "labels/a.txt": BOX, "classes.txt": "cat"})
    other = write(tmp_path / "b", {"images/b.png": photo(2), "labels/b.txt": BOX})
    (remedy,) = remedies(capsys, "detection", str(root), f"--data.{argument}", str(other))
    advice = re.search(r"(--data\S* ('[^']*'|[^\s,;]+) ?)+", remedy)[0].replace("...", "cat")
    assert advice.startswith(f"--data.{argument} ")
    assert remedies(capsys, "detection", str(root), *shlex.split(advice)) == []


def test_a_remedy_names_the_source_and_so_needs_no_path(tmp_path, capsys):
    files = {"a.png": ..., "masks/a_cp_masks.png": halves(0, 1)}
    (remedy,) = remedies(capsys, "segmentation", str(write(tmp_path / "data", files)))
    advice = re.search(r"(--data\S* ('[^']*'|[^\s,;]+) ?)+", remedy)[0]
    advice = advice.replace("...", "'{id}.png'", 1).replace("...", "'masks/{id}_cp_masks.png'")
    assert remedies(capsys, "segmentation", *shlex.split(advice), "--data.dataset.classes=[a, b]") == []


@pytest.mark.parametrize(
    ("task", "files", "flag"),
    [
        ("segmentation", {"images/b.png": photo(2), "masks/a.png": halves(0, 1)} | TWO_NAMES, "dataset.masks ..."),
        ("detection", {"masks/a.png": halves(0, 1)}, "masks true"),
    ],
)
def test_an_argument_is_the_datamodules_only_in_a_task_that_has_it(task, files, flag, tmp_path, capsys):
    root = write(tmp_path / "data", {"images/a.png": photo(1)} | files)
    assert f"--data.{flag}" in remedies(capsys, task, str(root))[0]
