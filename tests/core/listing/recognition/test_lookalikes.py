"""Users' datasets that resemble another layout: each is read rightly, or gets a remedy that works."""

import pytest

from tests.helpers.files import HEIGHT, WIDTH, halves, write
from tests.helpers.guesses import follow, guess, photos, records, review, stems
from tests.helpers.refusals import refused
from visionfeed import DatasetError
from visionfeed.classification import ImageList
from visionfeed.detection import BoxList
from visionfeed.segmentation import MaskFolders, MaskList

pytestmark = pytest.mark.filterwarnings("error::visionfeed.DatasetWarning")

FOUR = photos("images/1.jpg", "images/2.jpg", "images/3.jpg", "images/4.jpg")
PETS = photos("cat/1.jpg", "dog/2.jpg", "cat/3.jpg", "dog/4.jpg")
TRAIN_PETS = photos(*(f"train/{name}" for name in PETS))
LABELS = {"labels.csv": "image,label\n1.jpg,a\n2.jpg,b\n3.jpg,a\n4.jpg,b\n"}


def classified(root, files):
    return guess("classification", write(root, files))


def labels(source, stage):
    return [record.label for record in records(source, stage)]


@pytest.mark.parametrize("names", [["cat_images", "dog_images"], ["bad_part", "good_part"]])
def test_class_folders_named_like_storage_come_before_a_table(tmp_path, names):
    first, second = (f"{name}/{number}.jpg" for number, name in enumerate(names))
    files = photos(first, second) | {"credits.csv": f"file,author\n{first},ann\n{second},bob\n"}
    assert classified(tmp_path, files).class_names() == names


@pytest.mark.parametrize("table", ["image,label\n1.jpg,1\n2.jpg,2\n", "image,caption\ntrain/cat/1.jpg,on a mat\n"])
def test_class_folders_come_before_a_table_that_describes_them(tmp_path, table):
    assert classified(tmp_path, TRAIN_PETS | {"train.csv": table}).class_names() == ["cat", "dog"]


@pytest.mark.parametrize("extra", [["ground_truth/cat/1_mask.png"], [f"copy/{name}" for name in TRAIN_PETS]])
def test_masks_and_a_nested_copy_are_no_loss(tmp_path, extra):
    files = dict.fromkeys([*TRAIN_PETS, "test/cat/5.jpg", *extra], b"the same bytes")
    assert review(classified(tmp_path, files)) == []


def test_masks_in_class_folders_are_no_samples(tmp_path):
    source = classified(tmp_path, photos("a/images/1.png", "a/masks/1.png", "b/images/2.png", "b/masks/2.png"))
    assert [record.id for record in records(source, "train")] == ["a/images/1", "b/images/2"]
    assert review(source) == []


def test_folders_that_are_hardly_classes(tmp_path):
    (error,) = review(classified(tmp_path, TRAIN_PETS | photos("val/0/5.jpg", "val/1/6.jpg")))
    assert follow(error, "classification").class_names() == ["cat", "dog"]


@pytest.mark.parametrize(
    "lists",
    [
        {"trainlist.txt": "cat/1.jpg\ndog/2.jpg\n", "vallist.txt": "cat/3.jpg\ndog/4.jpg\n"},
        {"train.lst": "0\t0\tcat/1.jpg\n1\t1\tdog/2.jpg\n", "val.lst": "2\t0\tcat/3.jpg\n3\t1\tdog/4.jpg\n"},
        {"splits.yaml": "train: [cat/1.jpg, dog/2.jpg]\nval: [cat/3.jpg, dog/4.jpg]\n"},
        {"splits.json": dict(zip(PETS, ["train", "train", "val", "val"], strict=True))},
    ],
)
def test_other_files_of_splits_are_noticed(tmp_path, lists):
    source = follow(review(classified(tmp_path, PETS | lists))[0], "classification")
    assert (stems(source, "train"), stems(source, "val")) == (["1", "2"], ["3", "4"])


@pytest.mark.parametrize(("heading", "no", "yes"), [("is_test", 0, 1), ("train_test", "train", "test")])
def test_other_split_columns(tmp_path, heading, no, yes):
    table = f"image,label,{heading}\n1.jpg,a,{no}\n2.jpg,b,{no}\n3.jpg,a,{yes}\n"
    source = classified(tmp_path, FOUR | {"labels.csv": table})
    assert (stems(source, "train"), stems(source, "test")) == (["1", "2"], ["3"])


def test_numbered_partitions_must_be_named(tmp_path):
    source = classified(tmp_path, FOUR | {"labels.csv": "image,label,partition\n1.jpg,a,0\n2.jpg,b,1\n3.jpg,a,2\n"})
    with refused("layout", tmp_path / "labels.csv"):
        source.splits("train")
    named = ImageList(tmp_path, val=1, test=2)
    assert [stems(named, stage) for stage in ("train", "val", "test")] == [["1"], ["2"], ["3"]]


@pytest.mark.parametrize("cells", [("a", "b", "a|b"), ("a", "b", "a b")])
def test_several_labels_in_a_cell(tmp_path, cells):
    table = "image,labels\n1.jpg,{}\n2.jpg,{}\n3.jpg,{}\n".format(*cells)
    with refused("similar classes", tmp_path / "train.csv"):
        classified(tmp_path, FOUR | {"train.csv": table}).class_names()


def test_unknown_headings_above_numeric_ids(tmp_path):
    source = classified(tmp_path, FOUR | {"train.csv": "Bild;Klasse\n1;Katze\n2;Hund\n"})
    assert labels(source, "train") == ["Katze", "Hund"]


def test_lists_of_names_divide_a_table(tmp_path):
    source = classified(tmp_path, FOUR | LABELS | {"train.txt": "2.jpg\n1.jpg\n", "val.txt": "images/3.jpg\n"})
    assert (labels(source, "train"), labels(source, "val")) == (["b", "a"], ["a"])
    assert review(source) == []


def test_lists_of_names_divide_tables_of_boxes_and_masks(tmp_path):
    boxes = "image,xmin,ymin,xmax,ymax,label\n1.jpg,1,1,9,9,a\n2.jpg,1,1,9,9,a\n2.jpg,2,2,8,8,b\n"
    files = {"boxes.csv": boxes, "pairs.csv": "image,mask\n1.jpg,x.png\n2.jpg,y.png\n", "few.txt": "2\n"}
    write(tmp_path, FOUR | files | {"masks/x.png": halves(0, 1), "masks/y.png": halves(1, 0)})
    assert [record.labels for record in records(BoxList(tmp_path, train="few.txt"), "train")] == [["a", "b"]]
    masked = records(MaskList(tmp_path, train="few.txt", classes=["a", "b"]), "train")
    assert [record.mask for record in masked] == [str(tmp_path / "masks/y.png")]


def test_a_list_of_names_reports_unknown_names(tmp_path):
    write(tmp_path, FOUR | LABELS | {"few.txt": "1.jpg\n9.jpg\n"})
    unknown, record = ImageList(tmp_path, val="few.txt").records("few.txt")
    assert (unknown.path, "9.jpg" in unknown.cause) == (str(tmp_path / "few.txt"), True)
    assert record.label == "a"


def test_a_test_folder_does_not_borrow_the_labels_of_its_namesakes(tmp_path):
    files = photos("train/1.jpg", "test/1.jpg") | {"labels.csv": "image,label\n1.jpg,a\n", "test.txt": "1.jpg\n"}
    assert labels(ImageList(write(tmp_path, files)), "test") == [None]


def test_the_masks_show_that_label_is_a_class(tmp_path):
    write(tmp_path, {"images/1.jpg": ..., "masks/1.png": halves(1, 2), "classes.txt": "label\ncap\nbottle\n"})
    assert MaskFolders(tmp_path).class_names() == ["label", "cap", "bottle"]


def test_classes_may_add_the_background_to_a_legend(tmp_path):
    write(tmp_path, {"images/1.jpg": ..., "masks/1.png": halves(0, 2), "classes.txt": "1 cat\n2 dog\n"})
    (record,) = records(MaskFolders(tmp_path, classes=["background", "cat", "dog"]), "train")
    assert record.values is None


def test_yolo_labels_from_zero_beside_lines_numbered_from_one(tmp_path):
    files = {"images/1.jpg": ..., "labels/1.TXT": "0 .5 .5 .2 .2\n", "classes.txt": "1 mite\n2 moth\n"}
    (record,) = records(guess("detection", write(tmp_path, files)), "train")
    assert list(record.labels) == ["1 mite"]


@pytest.mark.parametrize(
    ("task", "files", "message"),
    [
        ("classification", FOUR | {"folds.csv": "image,fold\n1.jpg,0\n2.jpg,1\n"}, "no column of labels"),
        ("classification", photos("a/train/1.jpg", "a/test/2.jpg", "b/train/3.jpg", "b/test/4.jpg"), "splits inside"),
        ("classification", {"train.zip": b"PK", "labels.csv": "id,label\n1,a\n2,b\n"}, "Unpack it"),
        ("detection", FOUR | {"train.csv": f"label,x,y,image,width,height\na,3,4,1.jpg,{WIDTH},{HEIGHT}\n"}, "points"),
        ("segmentation", {"1_sat.jpg": ..., "1_mask.png": halves(0, 1)}, "patterns with {id}"),
    ],
)
def test_errors_name_the_cause(tmp_path, task, files, message):
    with pytest.raises(DatasetError, match=message):
        records(guess(task, write(tmp_path, files)), "train")


def test_the_path_of_a_table_gets_the_line_to_write(tmp_path):
    with pytest.raises(DatasetError) as raised:
        guess("classification", write(tmp_path, FOUR | LABELS) / "labels.csv")
    assert labels(follow(raised.value, "classification"), "train") == ["a", "b", "a", "b"]


def test_class_folders_train_beside_a_table_for_validation(tmp_path):
    files = TRAIN_PETS | {"val/images/5.jpg": ..., "val/val_annotations.txt": "5.jpg\tdog\t0\t3\t44\t32\n"}
    (error,) = review(classified(tmp_path, files))
    assert stems(follow(error, "classification"), "train") == ["1", "2", "3", "4"]
    assert "val='val/val_annotations.txt', columns={'label': 1})" in error.remedy
    assert labels(ImageList(tmp_path, val="val/val_annotations.txt", columns={"label": 1}), "val") == ["dog"]
