"""Masks, keypoints and oriented boxes from each format, as `read` gives them, and what is refused."""

import json
import pickle

import numpy as np
import pytest
import torch
from PIL import Image
from pycocotools import mask as rle

from tests.helpers.files import HEIGHT, WIDTH, coco, photo, read_all, write, xml
from tests.helpers.formats import files_in
from visionfeed import DatasetError, DatasetWarning, DetectionDataModule
from visionfeed.core.lightning.description import arguments_from, describe
from visionfeed.detection import SSD, COCODetection, DetectionRecord, DetectionSource, InstanceMasks
from visionfeed.formats.keypoints import pairs_by_name
from visionfeed.tools import check

pytestmark = pytest.mark.filterwarnings("error::visionfeed.DatasetWarning", "ignore:__array__ implementation")

TRIANGLE = [6, 4, 30, 4, 6, 28]
SQUARE = [36, 8, 48, 8, 48, 20, 36, 20]
TILTED = [18, 4, 30, 16, 24, 22, 12, 10]


def _module(dataset, **options):
    return DetectionDataModule(dataset, recipe=SSD(size=64, matching=False), val_fraction=0, num_workers=0, **options)


def _sample(root, files, **options):
    return _module(write(root, {"a.jpg": ...} | files), **options).train_set.read(0)


def _filled(*polygons, size=(HEIGHT, WIDTH)):
    return rle.decode(rle.merge(rle.frPyObjects(list(polygons), *size))) > 0


def _pairs(flat):
    return np.reshape(flat, (-1, 2)).tolist()


def _fractions(flat):
    return " ".join(map(str, (np.reshape(flat, (-1, 2)) / (WIDTH, HEIGHT)).ravel()))


def _labelme(*shapes):
    listed = [{"label": it[0], "shape_type": it[1], "points": _pairs(it[2]), "group_id": it[3]} for it in shapes]
    return {"a.json": {"shapes": listed, "imagePath": "a.jpg", "imageHeight": HEIGHT, "imageWidth": WIDTH}}


def _cvat(elements, labels=""):
    image = f'<image id="0" name="a.jpg" width="{WIDTH}" height="{HEIGHT}">{elements}</image>'
    return {"annotations.xml": f"<annotations><meta><task><labels>{labels}</labels></task></meta>{image}</annotations>"}


def _label_studio(kind, **value):
    result = {"type": kind, "value": value | {kind: ["cat"]}, "original_width": WIDTH, "original_height": HEIGHT}
    return {"project.json": [{"data": {"image": "a.jpg"}, "annotations": [{"result": [result]}]}]}


def _coco(*objects, keypoints=None):
    document = coco({"a.jpg": [("cat", fields) for fields in objects]}, ["cat"])
    document["categories"][0]["keypoints"] = keypoints
    return {"labels.json": document}


def _via(flat):
    shape = {"name": "polygon", "all_points_x": flat[::2], "all_points_y": flat[1::2]}
    return {"via.json": {"a": {"filename": "a.jpg", "regions": [{"shape_attributes": shape, "region_attributes": {}}]}}}


def _rle(*polygons):
    return {"size": [HEIGHT, WIDTH], "counts": rle.encode(np.asfortranarray(_filled(*polygons)))["counts"].decode()}


CVAT_TRIANGLE = '<polygon label="cat" points="6,4;30,4;6,28" group_id="1"/>'
CVAT_SQUARE = '<mask label="cat" rle="0, 144" left="36" top="8" width="12" height="12" group_id="1"/>'
MASKS = {
    "COCO polygons": (_coco({"bbox": [6, 4, 42, 24], "segmentation": [TRIANGLE, SQUARE]}), [TRIANGLE, SQUARE]),
    "COCO RLE without a bbox": (_coco({"segmentation": _rle(TRIANGLE, SQUARE)}), [TRIANGLE, SQUARE]),
    "YOLO": ({"a.txt": f"0 {_fractions(TRIANGLE)}", "classes.txt": "cat"}, [TRIANGLE]),
    "YOLO, four points": ({"a.txt": f"0 {_fractions(TILTED)}", "classes.txt": "cat"}, [TILTED]),
    "LabelMe": (_labelme(("cat", "polygon", TRIANGLE, 1), ("cat", "polygon", SQUARE, 1)), [TRIANGLE, SQUARE]),
    "CVAT": (_cvat(CVAT_TRIANGLE + CVAT_SQUARE), [TRIANGLE, SQUARE]),
    "VIA": (_via(TRIANGLE), [TRIANGLE]),
    "Label Studio": (_label_studio("polygonlabels", points=[[10, 10], [50, 10], [10, 70]]), [TRIANGLE]),
}


@pytest.mark.parametrize("name", MASKS)
def test_masks_equal_pycocotools(tmp_path, name):
    files, polygons = MASKS[name]
    (mask,) = _sample(tmp_path, files, masks=True)["masks"]
    assert np.array_equal(mask, _filled(*polygons))


@pytest.mark.parametrize("name", ["COCO polygons", "COCO RLE without a bbox", "CVAT"])
def test_masks_follow_a_resized_image(tmp_path, name):
    files, polygons = MASKS[name]
    (mask,) = _sample(tmp_path, files | {"a.jpg": photo(size=(2 * HEIGHT, 2 * WIDTH))}, masks=True)["masks"].numpy()
    expected = _filled(*([2 * value for value in it] for it in polygons), size=mask.shape)
    assert (mask & expected).sum() > 0.95 * (mask | expected).sum()


@pytest.mark.parametrize("files", [MASKS["COCO polygons"][0], MASKS["LabelMe"][0]])
def test_records_have_no_shapes_unless_they_are_asked_for(tmp_path, files):
    (record,) = _module(write(tmp_path, files | {"a.jpg": ...})).train_set.records
    assert record.masks == record.keypoints == record.oriented_boxes == ()


def test_one_source_serves_modules_with_and_without_masks(tmp_path):
    source = COCODetection(write(tmp_path, MASKS["COCO polygons"][0] | {"a.jpg": ...}))
    with_masks, without = _module(source, masks=True), _module(source)
    assert with_masks.classes == without.classes
    assert not without.train_set.records[0].masks
    assert pickle.loads(pickle.dumps(with_masks)).train_set.read(0)["masks"].any()


@pytest.mark.parametrize("option", ["masks", "keypoints", "oriented"])
@pytest.mark.parametrize("name", ["VOC", "KITTI", "CreateML", "box table"])
def test_a_shape_that_the_data_lacks_is_an_error(tmp_path, name, option):
    write(tmp_path, files_in(name, "ab"))
    with pytest.raises(DatasetError, match=f"Leave out {option}=True") as caught:
        _module(tmp_path, **{option: True}).setup("fit")
    assert caught.value.path == str(tmp_path)


@pytest.mark.parametrize(
    "files",
    [
        _coco({"bbox": [6, 4, 24, 24], "segmentation": [TRIANGLE]}, {"bbox": [36, 8, 12, 12]}),
        _coco({"segmentation": [TRIANGLE]}, {"bbox": [36, 8, 12, 12], "segmentation": [[36, 8, 48, 20]]}),
        _cvat(CVAT_TRIANGLE + '<box label="cat" xtl="36" ytl="8" xbr="48" ybr="20"/>'),
        _labelme(("cat", "polygon", TRIANGLE, None), ("cat", "rectangle", [36, 8, 48, 20], None)),
    ],
)
def test_a_box_among_masks_keeps_its_row_and_gets_no_mask(tmp_path, files):
    with pytest.warns(DatasetWarning, match="no mask"):
        sample = _sample(tmp_path, files, masks=True)
    assert sample["boxes"][1].tolist() == [36, 8, 48, 20]
    assert sample["masks"].any(dim=(1, 2)).tolist() == [True, False]


def _numbered(first, second, dtype=np.uint8, border=0):
    pixels = np.zeros((HEIGHT, WIDTH, *np.shape(first)), dtype)
    pixels[_filled(TRIANGLE)], pixels[_filled(SQUARE)], pixels[-1] = first, second, border
    return pixels


@pytest.mark.parametrize(
    "files",
    [
        {"PNGImages/a.png": ..., "PedMasks/a_mask.png": _numbered(1, 2), "Annotation/a.txt": "# PASCAL 1.00"},
        {"a_img.tif": ..., "a_masks.tif": _numbered(300, 60000, np.uint16)},
        {"images/train/a.jpg": ..., "labels/train/a.tif": _numbered(7, 70000, np.int32)},
        {"images/a.jpg": ..., "instances/a.png": _numbered((0, 0, 255), (9, 0, 0)), "masks/a.png": _numbered(1, 1)},
        {"JPEGImages/a.jpg": ..., "SegmentationObject/a.png": _numbered(1, 2, border=255)},
    ],
)
def test_mask_files_with_a_number_for_each_object(tmp_path, files):
    sample = _module(write(tmp_path, files), masks=True).train_set.read(0)
    assert np.array_equal(sample["masks"], [_filled(TRIANGLE), _filled(SQUARE)])
    assert sample["boxes"][1].tolist() == [36, 8, 48, 20]


def test_mask_files_need_the_argument(tmp_path):
    with pytest.raises(DatasetError, match="masks=True"):
        _module(write(tmp_path, {"images/a.jpg": ..., "masks/a.png": _numbered(1, 2)})).setup("fit")


def test_semantic_masks_are_not_taken_for_objects(tmp_path):
    write(tmp_path, {"images/a.jpg": ..., "masks/a.png": _numbered(1, 1)})
    with pytest.raises(DatasetError, match="InstanceMasks"):
        _module(tmp_path, masks=True).setup("fit")
    dm = _module(InstanceMasks(tmp_path, classes=["pair"]), masks=True)
    assert (dm.classes[1:], len(dm.train_set.read(0)["masks"])) == (["pair"], 1)


def test_real_microscopy_masks(samples):
    cells = read_all(_module(samples / "microscopy_16bit", masks=True).train_set)
    assert [len(sample["masks"]) for sample in cells.values()] == [21, 63, 159]
    numbers = np.array(Image.open(samples / "microscopy_16bit/masks/caulo_15_cp_masks.tif"))
    assert np.array_equal(cells["caulo_15"]["masks"], numbers == np.unique(numbers)[1:, None, None])


def test_vocs_object_masks_join_their_xml_objects(tmp_path):
    objects = xml(("dog", 37, 9, 49, 21), ("cat", 7, 5, 31, 29))
    files = {"ImageSets/Main/trainval.txt": "a\nb", "ImageSets/Segmentation/trainval.txt": "a"}
    files |= {
        "JPEGImages/a.jpg": ...,
        "JPEGImages/b.jpg": ...,
        "Annotations/a.xml": objects,
        "Annotations/b.xml": objects,
    }
    write(tmp_path / "VOC2012", files | {"SegmentationObject/a.png": _numbered(1, 2, border=255)})
    (sample,) = read_all(_module(tmp_path, masks=True).train_set).values()
    assert np.array_equal(sample["masks"], [_filled(SQUARE), _filled(TRIANGLE)])
    assert len(_module(tmp_path).train_set) == 2


NAMES = ["eye_l", "eye_r", "nose"]
POINTS = [12, 8, 2, 24, 8, 1, 0, 0, 0]
YOLO_ROW = "0 0.3 0.4 0.4 0.6 0.2 0.2 2 0.4 0.2 1 0 0 0"
SKELETON = (
    '<skeleton label="face" group_id="1"><points label="eye_r" points="24,8" occluded="1"/>'
    '<points label="nose" points="3,3" outside="1"/><points label="eye_l" points="12,8"/></skeleton>'
)
SUBLABELS = "".join(f"<label><name>{name}</name><parent>face</parent></label>" for name in NAMES)
CVAT_LABELS = f"<label><name>cat</name></label><label><name>face</name><type>skeleton</type></label>{SUBLABELS}"
KEYPOINTS = {
    "COCO": _coco({"bbox": [6, 4, 24, 24], "keypoints": POINTS}, keypoints=NAMES),
    "YOLO": {"a.txt": YOLO_ROW, "data.yaml": f"names: [cat]\nkpt_shape: [3, 3]\nkpt_names: {{0: {NAMES}}}"},
    "CVAT": _cvat('<box label="cat" xtl="6" ytl="4" xbr="30" ybr="28" group_id="1"/>' + SKELETON, CVAT_LABELS),
}


@pytest.mark.parametrize("name", KEYPOINTS)
def test_keypoints_with_their_names(tmp_path, name):
    dm = _module(write(tmp_path, KEYPOINTS[name] | {"a.jpg": ...}), keypoints=True)
    assert (dm.classes[1:], dm.keypoint_names, dm.flip_order) == (["cat"], NAMES, [1, 0, 2])
    sample = dm.train_set.read(0)
    assert sample["keypoints"].ravel().tolist() == pytest.approx(POINTS)
    assert sample["boxes"].ravel().tolist() == pytest.approx([6, 4, 30, 28])


def test_a_skeleton_alone_is_an_object(tmp_path):
    sample = _sample(tmp_path, _cvat(SKELETON, CVAT_LABELS), keypoints=True)
    assert (sample["keypoints"].ravel().tolist(), sample["boxes"].tolist()) == (POINTS, [[12, 8, 24, 9]])


def test_labelmes_points_go_by_their_group_or_else_their_place(tmp_path):
    boxes = ("cat", "rectangle", [6, 4, 30, 28], 1), ("cat", "rectangle", [20, 4, 50, 28], 2)
    points = ("p10", "point", [25, 9], 2), ("p2", "point", [10, 8], None)
    files = _labelme(*boxes, *points) | {"a.jpg": ..., "labels.txt": "cat\np2\np10"}
    dm = _module(write(tmp_path, files), keypoints=True)
    assert (dm.classes[1:], dm.keypoint_names, dm.flip_order) == (["cat"], ["p2", "p10"], None)
    assert dm.train_set.read(0)["keypoints"].tolist() == [[[10, 8, 2], [0, 0, 0]], [[0, 0, 0], [25, 9, 2]]]
    with pytest.raises(DatasetError) as caught:
        _sample(tmp_path, _labelme(*boxes, points[0], ("p2", "point", [25, 8], None)), keypoints=True)
    assert caught.value.path == str(tmp_path / "a.json")


def test_flip_pairs_from_the_data_or_the_argument(tmp_path):
    write(tmp_path, {"a.jpg": ..., "a.txt": YOLO_ROW, "data.yaml": "names: [cat]\nkpt_shape: [3, 3]"})
    assert _module(tmp_path, keypoints=True).flip_order is None
    assert _module(tmp_path, keypoints=True, flip_pairs=[(0, 1)]).flip_order == [1, 0, 2]
    assert _module(tmp_path, keypoints=True, flip_pairs=[]).flip_order == [0, 1, 2]
    with pytest.raises(ValueError, match="flip_pairs"):
        _module(tmp_path, keypoints=True, flip_pairs=[(0, 1), (1, 2)]).setup()
    write(tmp_path, {"data.yaml": "names: [cat]\nkpt_shape: [3, 3]\nflip_idx: [0, 2, 1]"})
    assert _module(tmp_path, keypoints=True).flip_order == [0, 2, 1]
    write(tmp_path, {"data.yaml": "names: [cat]\nkpt_shape: [3, 3]\nflip_idx: [1, 2, 0]"})
    with pytest.raises(DatasetError, match="flip_idx"):
        _module(tmp_path, keypoints=True).setup()


@pytest.mark.parametrize(
    ("names", "pairs"),
    [
        ("LWrist RWrist Neck", [("LWrist", "RWrist")]),
        ("top-left top-right leftear rightear", [("top-left", "top-right"), ("leftear", "rightear")]),
        ("L_F_Paw R_F_Paw tail", [("L_F_Paw", "R_F_Paw")]),
        ("left_eye right_eye left_ear", None),
        ("head tail", None),
    ],
)
def test_flip_pairs_from_names(names, pairs):
    assert pairs_by_name(names.split()) == pairs


def test_other_data_is_matched_by_the_points_names_also_from_a_checkpoint(tmp_path):
    trained = _module(write(tmp_path / "train", KEYPOINTS["COCO"] | {"a.jpg": ...}), keypoints=True, mask_stride=2)
    other = _coco({"bbox": [6, 4, 24, 24], "keypoints": POINTS[3:6] + POINTS[:3]}, keypoints=["eye_r", "eye_l"])
    torch.save(describe(trained), checkpoint := tmp_path / "last.ckpt")
    arguments = arguments_from(torch.load(checkpoint, weights_only=True), trained.task_description, checkpoint)
    dm = DetectionDataModule(**arguments, test_dataset=write(tmp_path / "test", other | {"a.jpg": photo(9)}))
    assert (dm.keypoint_names, dm.flip_order, dm.mask_stride) == (NAMES, [1, 0, 2], 2)
    assert dm.test_sets[0].read(0)["keypoints"].ravel().tolist() == POINTS


TURNED = [24, 4, 24, 28, 12, 28, 12, 4]  # a box of 24x12 after a quarter turn
ORIENTED = {
    "DOTA": ({"a.txt": f"{' '.join(map(str, TILTED))} cat 0"}, TILTED),
    "crossed corners": ({"a.txt": "18 4 30 16 12 10 24 22 cat 0"}, TILTED),
    "YOLO": ({"a.txt": f"0 {_fractions(TILTED)}", "classes.txt": "cat"}, TILTED),
    "CVAT": (_cvat('<box label="cat" xtl="6" ytl="10" xbr="30" ybr="22" rotation="90"/>'), TURNED),
    "Label Studio": (_label_studio("rectanglelabels", x=40, y=10, width=40, height=30, rotation=90), TURNED),
}


@pytest.mark.parametrize("name", ORIENTED)
def test_oriented_boxes_keep_their_corners_in_order(tmp_path, name):
    files, corners = ORIENTED[name]
    assert _sample(tmp_path, files, oriented=True)["oriented_boxes"].ravel().tolist() == pytest.approx(corners)


@pytest.mark.parametrize(
    ("files", "corners"),
    [
        (_via([*TILTED, 18, 9]), TILTED),
        ({"a.txt": f"0 {_fractions([*TILTED, 18, 9])}", "classes.txt": "cat"}, TILTED),
        (_cvat(CVAT_SQUARE), SQUARE),
    ],
)
def test_the_smallest_rectangle_around_an_outline(tmp_path, files, corners):
    (found,) = _sample(tmp_path, files, oriented=True)["oriented_boxes"]
    assert sorted(found.round().tolist()) == sorted(_pairs(corners))


def test_a_users_source_may_give_arrays(tmp_path):
    class Own(DetectionSource):
        def class_names(self):
            return ["cat"]

        def keypoint_names(self):
            return NAMES

        def default_splits(self, stage):
            return ["all"] if stage == "train" else []

        def records(self, split):
            shapes = {"keypoints": np.reshape(POINTS, (1, 3, 3)), "oriented_boxes": np.reshape(TILTED, (1, 4, 2))}
            yield DetectionRecord(0, str(tmp_path / "a.jpg"), [(6, 4, 30, 28)], ["cat"], masks=[[TRIANGLE]], **shapes)

    sample = _module(Own(write(tmp_path, {"a.jpg": ...})), masks=True, keypoints=True, oriented=True).train_set.read(0)
    assert np.array_equal(sample["masks"][0], _filled(TRIANGLE))
    assert (sample["keypoints"].ravel().tolist(), sample["oriented_boxes"].ravel().tolist()) == (POINTS, TILTED)


@pytest.mark.parametrize(
    ("fault", "kind", "is_error"),
    [
        ({"segmentation": [[6, 4, 30, 28]]}, "no mask", False),
        ({"segmentation": [[*TRIANGLE, 5]]}, "bad mask", True),
        ({"segmentation": {"size": [HEIGHT, WIDTH], "counts": [5, 5]}}, "bad mask", True),
        ({"segmentation": [SQUARE]}, "bad mask", False),
        ({"keypoints": POINTS[:6]}, "bad keypoints", True),
        ({"keypoints": [12, 8, 0.7] * 3}, "bad keypoints", True),
        ({"keypoints": [55, 38, 2] * 3}, "bad keypoints", False),
    ],
)
def test_check_finds_faulty_shapes(tmp_path, fault, kind, is_error):
    sound = {"bbox": [6, 4, 24, 24], "segmentation": [TRIANGLE], "keypoints": POINTS}
    labels = coco({"a.jpg": [("cat", sound)], "b.jpg": [("cat", sound | fault)]}, ["cat"])
    labels["categories"][0]["keypoints"] = NAMES
    write(tmp_path, {"a.jpg": ..., "b.jpg": photo(9), "labels.json": json.dumps(labels)})
    report = check(_module(tmp_path, masks=True, keypoints=True))
    found = [(it.path, it.kind, isinstance(it, DatasetError)) for it in (*report.errors, *report.warnings)]
    assert found == [(str(tmp_path / "b.jpg"), kind, is_error)]
