"""Real exports, against their known counts."""

import shutil
from collections import Counter

import pytest

from tests.helpers.files import boxes, read_all, write
from visionfeed import DetectionDataModule, SegmentationDataModule
from visionfeed.formats.annotated import Labels
from visionfeed.formats.files import Files
from visionfeed.formats.readers import COCO

pytestmark = pytest.mark.filterwarnings("error::visionfeed.DatasetWarning")

EXPORTS = {  # the images of each split, and the objects that are not difficult
    "dota": ([2], {"ship": 525, "harbor": 5, "large-vehicle": 50, "small-vehicle": 14}),
    "exports/createml_boxes": ([6], {"person": 7, "dog": 2}),
    "exports/huggingface_metadata": ([6], {"0": 5, "1": 10}),
    "exports/kitti_object": ([2], {"Car": 2, "Van": 1, "Truck": 1, "Tram": 1, "Cyclist": 1}),
    "exports/labelstudio_json": ([4, 2], {"aberta": 3, "fechada": 3}),
    "exports/via_boxes": ([4], {"book": 7, "pen": 6, "pencil": 4, "ruler": 2}),
    "exports/via_polygons": ([4, 2], {"mug": 14}),
    "exports/yolo_obb": ([5], {"Diamonds": 19}),
    "exports/yolo_pose": ([4, 2], {"salmon": 16}),
}


def sets_of(module, root):
    data = module(root, val_fraction=0)
    return data.test_sets if (root / "test").is_dir() else [data.train_set, *data.val_sets]


@pytest.mark.parametrize("export", EXPORTS)
def test_boxes(samples, export):
    sets = sets_of(DetectionDataModule, samples / export)
    found = Counter(name for dataset in sets for objects in boxes(dataset).values() for name, *_ in objects)
    assert (list(map(len, sets)), found) == EXPORTS[export]


@pytest.mark.parametrize("export", ["dota", "exports/labelstudio_json", "exports/via_boxes", "exports/via_polygons"])
def test_masks(samples, export):
    sizes, objects = EXPORTS[export]
    sets = sets_of(SegmentationDataModule, samples / export)
    drawn = {it.classes[label] for it in sets for sample in read_all(it).values() for label in sample["mask"].unique()}
    assert (list(map(len, sets)), drawn) == (sizes, {"background", *objects})


def test_cocos_keypoint_files(samples, tmp_path):
    for split in ("train2017", "val2017"):
        file = f"annotations/person_keypoints_{split}.json"
        write(tmp_path, {file: (samples / "coco" / file).read_bytes()})
        shutil.copytree(samples / "coco" / split, tmp_path / split)
    train, val = sets_of(DetectionDataModule, tmp_path)
    assert [sum(map(len, boxes(dataset).values())) for dataset in (train, val)] == [28 - 2, 44]  # two are crowds
    items = COCO(Files(tmp_path), COCO.options_type(), Labels.KEYPOINTS, {}).every_item()
    flags = Counter(flag for item in items for it in item.objects if it.keypoints for flag in it.keypoints.values[2::3])
    assert (flags[2], flags[1]) == (90 + 148, 16 + 12)
