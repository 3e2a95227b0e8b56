"""What all formats share: the items that readers yield, their projections, and the sources that are made of both."""

import io
import json
import pickle

import numpy as np
import pytest
from PIL import Image

import visionfeed.classification
from tests.formats.test_cvat import cvat, image
from tests.formats.test_labelme import labelme
from tests.helpers.files import boxes, coco, halves, labels, photo, sides, stems, write, xml
from visionfeed import (
    ClassificationDataModule,
    DatasetError,
    DetectionDataModule,
    SegmentationDataModule,
    StereoDataModule,
)
from visionfeed.classification.projection import ClassificationFormat
from visionfeed.core.listing.format_source import sources_for
from visionfeed.core.listing.recognition.layouts import recognize
from visionfeed.detection import COCODetection, YOLODetection
from visionfeed.detection.projection import DetectionFormat
from visionfeed.formats.annotated import Annotated, Instance, Labels
from visionfeed.formats.arrangements import FileOfImages
from visionfeed.formats.files import Files
from visionfeed.formats.readers import COCO, CVAT, YOLO
from visionfeed.formats.shapes import Polygons, corners
from visionfeed.formats.views import Views
from visionfeed.segmentation import MaskFolders
from visionfeed.segmentation.projection import SegmentationWithLines
from visionfeed.stereo.projection import StereoFormat

pytestmark = pytest.mark.filterwarnings("error::visionfeed.DatasetWarning")

CAT, CAT_ROW = ("cat", 6, 10, 30, 20), "0 0.3 0.375 0.4 0.25"
CAT_BOX = "cat", {"bbox": [6, 10, 24, 10]}


def trained(module, dataset):
    return module(dataset, val_fraction=0).train_set


class Toy(FileOfImages):
    """A format that has labels for every task."""

    holds = Labels.BOXES | Labels.SHAPES | Labels.CLASSES | Labels.VIEWS
    suffixes = (".toy",)
    signature = '"kind"'

    def read(self, path):
        for name, row in json.loads(self.files.text(path)).items():
            box = tuple(row["box"])
            cat = Instance("cat", box, Polygons([corners(box)]))
            views = Views(right=str(path.parent / row["right"]))
            yield None, Annotated(image=name, objects=[cat], classes=[row["kind"]], views=views)


def test_one_reader_serves_every_task(tmp_path):
    rows = {"C:\\me\\a.jpg": {"box": [0, 0, 30, 40], "kind": "day", "right": "r.jpg"}}
    write(tmp_path, {"train.toy": rows, "images/a.jpg": ..., "r.jpg": photo(7)})

    def load(module, projection):
        return trained(module, recognize(tmp_path, sources_for(projection, [Toy], "tests.toy")))

    assert boxes(load(DetectionDataModule, DetectionFormat)) == {"a": [("cat", 0, 0, 30, 40)]}
    assert sides(load(SegmentationDataModule, SegmentationWithLines)) == {"a": ("cat", "background")}
    assert labels(load(ClassificationDataModule, ClassificationFormat)) == {"a": "day"}
    assert load(StereoDataModule, StereoFormat).read(0)["right"].max() == 7


@pytest.mark.parametrize(
    ("name", "files"),
    [
        ("CVATClassification", {"x.xml": cvat(*(image(f"{it}.jpg", f'<tag label="{it * 2}"/>') for it in "ab"))}),
        ("LabelMeClassification", {f"{it}.json": labelme(f"{it}.jpg") | {"flags": {it * 2: True}} for it in "ab"}),
    ],
)
def test_a_source_that_is_not_declared_is_found_by_path_and_by_name(tmp_path, name, files):
    source = getattr(visionfeed.classification, name)(write(tmp_path, files | {"a.jpg": ..., "b.jpg": ...}))
    for dataset in (tmp_path, pickle.loads(pickle.dumps(source))):
        assert labels(trained(ClassificationDataModule, dataset)) == {"a": "aa", "b": "bb"}


def test_remarks_beside_shapes_do_not_hide_class_folders(tmp_path):
    polygon = {"label": "eye", "points": [[1, 1], [9, 1], [9, 9]]}
    write(
        tmp_path, {"cat/a.jpg": ..., "dog/b.jpg": ..., "cat/a.json": labelme("a.jpg", polygon) | {"flags": {"x": True}}}
    )
    assert labels(trained(ClassificationDataModule, tmp_path)) == {"a": "cat", "b": "dog"}


SKELETON = '<points points="6,8" outside="0" occluded="1"/><points points="1,1" outside="1"/>'


@pytest.mark.parametrize(
    ("reader", "files", "keypoints"),
    [
        (COCO, {"x.json": coco({"a.jpg": [("cat", CAT_BOX[1] | {"keypoints": [6, 8, 1, 0, 0, 0]})]})}, [6, 8, 1]),
        (CVAT, {"x.xml": cvat(image("a.jpg", f'<skeleton label="cat">{SKELETON}</skeleton>'))}, [6, 8, 1]),
        (YOLO, {"data.yaml": "names: [cat]\nkpt_shape: [2, 2]", "a.txt": CAT_ROW + " 0.1 0.2 0 0"}, [0.1, 0.2, 2]),
    ],
)
def test_items_carry_keypoints(tmp_path, reader, files, keypoints):
    (item,) = reader(
        Files(write(tmp_path, files | {"a.jpg": ...})), reader.options_type(), Labels.KEYPOINTS, {}
    ).every_item()
    points = item.objects[0].keypoints
    assert list(getattr(points, "values", points)) == [*keypoints, 0, 0, 0]


@pytest.mark.parametrize(
    "files", [{"x.json": coco({"a.jpg": [CAT_BOX] * 2})}, {"a.xml": xml(*[("cat", 7, 11, 31, 21)] * 2)}]
)
def test_a_repeated_row_is_one_object(tmp_path, files):
    assert boxes(trained(DetectionDataModule, write(tmp_path, files | {"a.jpg": ...}))) == {"a": [CAT]}


def test_two_polygons_in_one_box_are_two_objects(tmp_path):
    rows = "0 0.1 0.25 0.5 0.25 0.5 0.5\n0 0.1 0.25 0.1 0.5 0.5 0.5"
    write(tmp_path, {"a.jpg": ..., "a.txt": rows, "classes.txt": "cat"})
    assert boxes(trained(DetectionDataModule, tmp_path)) == {"a": [CAT, CAT]}


def test_masks_follow_an_image_of_another_scale(tmp_path):
    left_half = "cat", {"bbox": [0, 0, 30, 40], "segmentation": [[30, 0, 30, 40, 0, 40, 0, 0]]}
    write(tmp_path, {"x.json": coco({"a.jpg": [left_half]}), "images/a.jpg": photo(size=(80, 120))})
    write(tmp_path, {"masks/a.png": halves(1, 0)})
    for source in (tmp_path, MaskFolders(tmp_path, classes=["background", "cat"])):
        mask = trained(SegmentationDataModule, source).read(0)["mask"]
        np.testing.assert_array_equal(mask, halves(1, 0).repeat(2, 0).repeat(2, 1))


def test_label_studio_labels_the_upright_photo_and_declares_the_stored_size(tmp_path):
    exif = Image.Exif()
    exif[274] = 6
    Image.fromarray(photo()).save(stored := io.BytesIO(), "JPEG", exif=exif)
    export = coco({"a.jpg": [("cat", {"bbox": [5, 45, 9, 9]})]}) | {"info": {"contributor": "Label Studio"}}
    sample = trained(DetectionDataModule, write(tmp_path, {"a.jpg": stored.getvalue(), "x.json": export})).read(0)
    assert (sample["image"].shape, sample["boxes"].tolist()) == ((3, 60, 40), [[5, 45, 14, 54]])


def test_label_studios_notes_give_the_class_numbers(tmp_path):
    notes = {"categories": [{"id": 1, "name": "cat"}, {"id": 2, "name": "dog"}]}
    write(tmp_path, {"a.jpg": ..., "a.txt": "1" + CAT_ROW[1:], "classes.txt": "cat\ndog", "notes.json": notes})
    assert boxes(trained(DetectionDataModule, tmp_path)) == {"a": [CAT]}


@pytest.mark.parametrize(
    ("files", "blamed"),
    [
        ({"data.yaml": "names:\n  0: cat\n  0: bird\n  1: dog", "a.txt": CAT_ROW}, "data.yaml"),
        ({"data.yaml": "names: [cat]", "a.txt": ""}, "a.txt"),
        ({"x.json": coco({"a.jpg": []}) | {"annotations": [{"image_id": 0, "segments_info": []}]}}, "x.json"),
    ],
    ids=["a number twice", "polygons that were not exported", "panoptic"],
)
def test_what_would_be_read_wrongly_is_refused(tmp_path, files, blamed):
    with pytest.raises(DatasetError) as caught:
        DetectionDataModule(write(tmp_path, files | {"a.jpg": ...}), keep_empty=True, val_fraction=0).setup()
    assert caught.value.path == str(tmp_path / blamed)


def test_a_dataset_of_backgrounds_is_read_if_its_source_is_named(tmp_path):
    source = YOLODetection(write(tmp_path, {"data.yaml": "names: [cat]", "a.txt": "", "a.jpg": ...}))
    assert boxes(DetectionDataModule(source, keep_empty=True, val_fraction=0).train_set) == {"a": []}


@pytest.mark.parametrize("files", [{"a.xml": xml(("cat", 7, 11, 31, 21))}, {"a.txt": CAT_ROW, "classes.txt": "cat"}])
def test_unrelated_xml_and_yaml_files_have_no_effect(tmp_path, files):
    write(tmp_path, files | {"a.jpg": ..., "camera.xml": "<camera/>", "run.yaml": "metric-names: [map]"})
    assert boxes(trained(DetectionDataModule, tmp_path)) == {"a": [CAT]}


def test_keypoint_files_are_read_where_there_are_no_instances(tmp_path):
    files = {"annotations/person_keypoints_train2017.json": coco({"a.jpg": [CAT_BOX]}), "train2017/a.jpg": ...}
    assert boxes(trained(DetectionDataModule, write(tmp_path, files))) == {"a": [CAT]}
    write(tmp_path, {"annotations/instances_train2017.json": coco({"b.jpg": [CAT_BOX]}), "train2017/b.jpg": ...})
    assert stems(trained(DetectionDataModule, COCODetection(tmp_path))) == ["b"]


def test_one_bad_annotation_of_a_coco_file_can_be_skipped(tmp_path):
    objects = [("cat", CAT_BOX[1] | {"area": float("nan")}), ("dog", {"bbox": "none"})]
    data = DetectionDataModule(write(tmp_path, {"x.json": coco({"a.jpg": objects}), "a.jpg": ...}), val_fraction=0)
    data.on_error = "skip"
    with pytest.warns(UserWarning, match="annotation 1"):
        assert boxes(data.train_set) == {"a": [CAT]}
