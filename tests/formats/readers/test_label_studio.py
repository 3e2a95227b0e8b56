"""Label Studio's JSON."""

from itertools import groupby

import numpy as np
import pytest

from tests.helpers.files import HEIGHT, WIDTH, boxes, labels, stems, write
from tests.helpers.readers import pixels, refusal, source_in, trained
from visionfeed import ClassificationDataModule, DetectionDataModule, SegmentationDataModule
from visionfeed.classification import LabelStudioClassification
from visionfeed.detection import LabelStudioDetection

pytestmark = pytest.mark.filterwarnings("error::visionfeed.DatasetWarning")

RECT, BOX = {"x": 10, "y": 25, "width": 40, "height": 20}, (6, 10, 30, 18)


def result(kind, names, value=(), **more):
    sizes = {"original_width": WIDTH, "original_height": HEIGHT}
    return {"type": kind, "from_name": kind, "value": dict(value) | ({kind: names} if names else {})} | sizes | more


def task(image, *results, **more):
    return {"annotations": [{"result": list(results)}], "data": {"image": image}} | more


def only(root, *results):
    return write(root, {"x.json": [task("a.jpg", *results)], "a.jpg": ...})


CAT = result("rectanglelabels", ["cat"], RECT)


def packed(mask):
    """Each pixel's colour is spelt out where it is inside, so that both kinds of run occur."""
    bits = f"{mask.size * 4:032b}{7:05b}{2:04b}{3:04b}{7:04b}{15:04b}"
    for is_inside, run in groupby(mask.ravel()):
        count = len(list(run))
        values = "".join(f"{value:08b}" for value in (0, 200, 0, 90) * count) if is_inside else f"{0:08b}"
        bits += f"{int(not is_inside)}11{count * 4 - 1:016b}{values}"
    return [int(bits[start : start + 8].ljust(8, "0"), 2) for start in range(0, len(bits), 8)]


@pytest.mark.parametrize(
    ("results", "box"),
    [
        ([CAT], BOX),
        ([CAT | {"original_width": None}], BOX),
        ([result("rectanglelabels", ["cat"], RECT | {"x": 50, "rotation": 90})], (22, 10, 30, 34)),
        ([result("polygonlabels", ["cat"], {"points": [[10, 25], [50, 30], [20, 45]]})], BOX),
        ([result("ellipselabels", ["cat"], {"x": 30, "y": 35, "radiusX": 20, "radiusY": 10})], BOX),
        ([result("rectangle", [], RECT, id="r"), result("labels", ["cat"], RECT, id="r")], BOX),
        ([CAT | {"id": "r"}, result("choices", ["blurred"], RECT, id="r"), result("choices", ["day"])], BOX),
        ([CAT, {"type": "relation", "from_id": "r", "to_id": "s"}], BOX),
    ],
    ids=["box", "no size", "rotated", "polygon", "ellipse", "label apart", "remarks", "relation"],
)
def test_regions_are_in_percent(tmp_path, results, box):
    assert boxes(trained(DetectionDataModule, only(tmp_path, *results))) == {"a": [("cat", *box)]}
    rows, columns = np.nonzero(pixels(trained(SegmentationDataModule, tmp_path), "a", "cat"))
    np.testing.assert_allclose((columns.min(), rows.min(), columns.max() + 1, rows.max() + 1), box, atol=2)


@pytest.mark.parametrize("window", [np.s_[5:30, 7:41], np.s_[:3, :], np.s_[30:, 50:]])
def test_a_brush_mask_is_exact(tmp_path, window):
    mask = np.zeros((HEIGHT, WIDTH), bool)
    mask[window] = np.random.default_rng(0).random(mask[window].shape) < 0.8
    strokes = (result("brushlabels", ["cat"], {"format": "rle", "rle": packed(it)}) for it in (mask, mask & False))
    only(tmp_path, *strokes)
    np.testing.assert_array_equal(pixels(trained(SegmentationDataModule, tmp_path), "a", "cat"), mask)
    rows, columns = np.nonzero(mask)
    box = columns.min(), rows.min(), columns.max() + 1, rows.max() + 1
    assert boxes(trained(DetectionDataModule, tmp_path)) == {"a": [("cat", *box)]}


def test_points_under_a_region_or_inside_it_are_its_keypoints(tmp_path):
    tail = result("keypointlabels", ["tail"], {"x": 20, "y": 30, "width": 1}, parentID="r")
    nose = result("keypointlabels", ["nose"], {"x": 90, "y": 90, "width": 1})
    dog = result("rectanglelabels", ["dog"], {"x": 80, "y": 80, "width": 20, "height": 20})
    dataset = trained(DetectionDataModule, only(tmp_path, tail, CAT | {"id": "r"}, nose, dog), keypoints=True)
    assert (dataset.classes, dataset.shapes.keypoint_names) == (["background", "cat", "dog"], ("nose", "tail"))
    assert dataset.read(0)["keypoints"].tolist() == [[[0, 0, 0], [12, 12, 2]], [[54, 36, 2], [0, 0, 0]]]


@pytest.mark.parametrize(
    "bad",
    [
        result("rectanglelabels", [], RECT),
        result("rectanglelabels", ["cat", "dog"], RECT),
        result("rectanglelabels", ["cat"], {"x": 1, "y": 1, "width": 9}),
        result("rectanglelabels", ["cat"], RECT | {"rotation": 5}, original_width=None),
        result("brushlabels", ["cat"], {"rle": packed(np.ones((HEIGHT, WIDTH), bool))[:99]}),
        result("brushlabels", ["cat"], {"rle": packed(np.ones((4, 4), bool))}),
        result("vectorlabels", ["cat"], {"vertices": []}),
    ],
)
def test_a_bad_region_is_refused_or_skipped(tmp_path, bad):
    write(tmp_path, {"x.json": [task("a.jpg", CAT), task("b.jpg", bad)], "a.jpg": ..., "b.jpg": ...})
    assert refusal(DetectionDataModule, tmp_path).path == str(tmp_path / "x.json")
    with pytest.warns(UserWarning, match="skipped"):
        assert stems(trained(DetectionDataModule, tmp_path, on_error="skip")) == ["a"]


def test_the_ground_truth_is_read_or_else_the_latest_annotation(tmp_path):
    def annotation(name, day, **flags):
        return {"result": [result("rectanglelabels", [name], RECT)], "updated_at": f"2024-01-0{day}"} | flags

    annotations = {
        "a": [annotation("cat", 1, ground_truth=True), annotation("dog", 2)],
        "b": [annotation("cat", 2), annotation("dog", 1), annotation("dog", 3, was_cancelled=True)],
        "c": [annotation("dog", 1, was_cancelled=True)],
    }
    cat = [("cat", *BOX)]
    tasks = [task(f"{name}.jpg", annotations=listed) for name, listed in annotations.items()]
    write(tmp_path, {"x.json": tasks} | {f"{name}.jpg": ... for name in annotations})
    with pytest.warns(UserWarning, match=r"[bc]\.jpg") as caught:
        assert boxes(trained(DetectionDataModule, tmp_path, keep_empty=True)) == {"a": cat, "b": cat}
    assert len(caught) == 2


@pytest.mark.parametrize(
    ("listed", "file"),
    [
        ("/data/upload/3/0a1b2c3d-my_cat_2.jpg", "photos/my cat (2).jpg"),
        ("/data/upload/3/0a1b2c3d-cat.jpg", "images/0a1b2c3d-cat.jpg"),
        ("/data/local-files/?d=home/me/photos/my%20cat.jpg", "photos/my cat.jpg"),
        ("s3://bucket/photos/cat.jpg", "photos/cat.jpg"),
    ],
)
def test_the_image_is_found_under_any_key(tmp_path, listed, file):
    write(tmp_path, {"x.json": [task("", CAT, data={"photo": listed, "note": "x"})], file: ...})
    assert trained(DetectionDataModule, tmp_path).path(0) == tmp_path / file


def test_the_images_folders_are_the_splits(tmp_path):
    write(
        tmp_path, {"x.json": [task("train/a.jpg", CAT), task("val/b.jpg", CAT)], "train/a.jpg": ..., "val/b.jpg": ...}
    )
    data = DetectionDataModule(tmp_path)
    assert (stems(data.train_set), stems(data.val_sets[0])) == (["a"], ["b"])
    write(tmp_path, {"x.json": [task("train/a.jpg", CAT), task("val/b.jpg", CAT), {"data": {}}]})
    with pytest.warns(UserWarning, match="task 3"):
        DetectionDataModule(tmp_path, on_error="skip").setup("fit")


def test_choices_are_classes_and_one_of_two_questions_is_asked_for(tmp_path):
    def export(*more):
        return [task(f"{name}.jpg", result("choices", [name * 2], from_name="animal"), *more) for name in "ab"]

    write(tmp_path, {"x.json": export(), "a.jpg": ..., "b.jpg": ...})
    assert labels(trained(ClassificationDataModule, tmp_path)) == {"a": "aa", "b": "bb"}
    write(tmp_path, {"x.json": export(result("choices", ["sharp"], from_name="quality"))})
    source = source_in(refusal(ClassificationDataModule, tmp_path), LabelStudioClassification)
    assert labels(trained(ClassificationDataModule, source)) == {"a": "aa", "b": "bb"}


def test_a_region_with_two_classes_is_given_the_line_for_one_control(tmp_path):
    size = result("rectanglelabels", ["big"], RECT, from_name="size", id="one")
    error = refusal(DetectionDataModule, only(tmp_path, CAT | {"id": "one"}, size))
    assert trained(DetectionDataModule, source_in(error, LabelStudioDetection)).classes == ["background", "cat"]
