"""Tables and lists of images with their labels."""

import pytest

from tests.formats.readers.tables.datasets import (
    AB,
    ABC,
    CAT_DOG,
    classify,
    images,
)
from tests.helpers.files import ids, labels, write
from visionfeed import (
    DatasetError,
)
from visionfeed.classification import ImageList

pytestmark = pytest.mark.filterwarnings("error::visionfeed.DatasetWarning")


@pytest.mark.parametrize(
    "text",
    [
        ",path,label\n0,x/a.jpg,cat\n1,x/b.jpg,dog\n",
        "0,x/a.jpg,cat\n1,x/b.jpg,dog\n",
        "cat,x/a.jpg\ndog,x/b.jpg\n",
        'Label;Note;File Name\ncat;"one; two\nthree";x/a.jpg\ndog;;x/b.jpg\n',
        "sep=|\nimage|label\nx/a.jpg|cat\nx/b.jpg|dog\n",
        "Labels,\n,\nimage,label\nx/a.jpg,cat\n,\nimage,label\nx/b.jpg,dog\nTotal,2\n",
        "My pets\n\n# two of them\nx/a.jpg cat\nx/b.jpg dog\n",
        "Bild,Tier\nx/a.jpg,cat\nx/b.jpg,dog\n",
        "image label\nx/a.jpg cat\nx/b.jpg dog\n",
        "\tid\tbreed\tage\n0\ta\tcat\t3\n1\tb\tdog\t4\n",
        "a,cat\nb,dog\n",
        "0,1\nx/a.jpg,cat\nx/b.jpg,dog\n",
        "```csv\nimage,label,\n-,-,\nx/a.jpg,cat,\nx/b.jpg,dog,\n```\n",
        "id,cat,dog\na,1.000e+00,0.000e+00\nb,0.0,1.0\n",
        "filename, cat, dog\na.jpg, 1, 0\nb.jpg, 0, 1\n",
        "id,cat,dog,note\na,True,False,x\nb,False,True,y\n",
        "x/a.jpg cat 0\nx/b.jpg dog 1\n",
        "x/a.jpg,0,cat\nx/b.jpg,1,dog\n",
        "/home/someone/pets/x/a.jpg cat\n/home/someone/pets/x/b.jpg dog\n",
        "C:\\photos\\a.jpg,cat\nC:\\photos\\b.jpg,dog\n",
        "../input/pets/x/a.jpg,cat\n../input/pets/x/b.jpg,dog\n",
    ],
)
def test_forms_of_one_table(tmp_path, text):
    data = classify(write(tmp_path, AB | {"train.csv": text}))
    assert data.classes == ["cat", "dog"]
    assert labels(data.train_set) == CAT_DOG
    assert ids(data.train_set) == ["x/a", "x/b"]


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"train.txt": "x/a.jpg 1990\nx/b.jpg 90001\n"}, ["1990", "90001"]),
        ({"train.txt": "x/a.jpg class 1\nx/b.jpg class 0\n"}, ["class 0", "class 1"]),
        ({"train.txt": "x/a.jpg dog 1\nx/b.jpg cat 2\n"}, ["dog", "cat"]),
        ({"train.txt": "x/a.jpg None\nx/b.jpg total\n"}, ["None", "total"]),
        ({"train.csv": 'x/a.jpg,"hen, Gallus"\nx/b.jpg,ox\n'}, ["hen, Gallus", "ox"]),
        ({"train.csv": "image,zebra,ant\nx/a.jpg,1,0\nx/b.jpg,0,1\n"}, ["zebra", "ant"]),
    ],
)
def test_class_order(tmp_path, files, expected):
    data = classify(write(tmp_path, AB | files))
    assert data.classes == expected
    assert sorted(labels(data.train_set).values()) == sorted(expected)


def test_given_classes_are_matched_to_the_listed_ones_by_name(tmp_path):
    write(tmp_path, AB | {"train.txt": "x/a.jpg 0\nx/b.jpg 1\n", "classes.txt": "cat\ndog\n"})
    source = ImageList(tmp_path, classes=["dog", "cat"])
    assert labels(classify(source).train_set) == CAT_DOG


@pytest.mark.parametrize(
    ("files", "message", "remedy", "expected"),
    [
        (
            {"train.txt": "x/a.jpg 0\nx/b.jpg 90001\n"},
            r"the label 90001 .* classes=\['0', '90001'\]",
            {"classes": ["0", "90001"]},
            {"a": "0", "b": "90001"},
        ),
        (
            {"train.txt": "x/a.jpg cat\nx/b.jpg NaN\n"},
            "line 2 has the label 'NaN', which marks a missing value.*classes=",
            {"classes": ["cat", "NaN"]},
            {"a": "cat", "b": "NaN"},
        ),
        (
            {"train.txt": "x/a.jpg cat 1\nx/b.jpg dog 1\n"},
            "may be a column of its own.*classes=",
            {"classes": ["cat 1", "dog 1"]},
            {"a": "cat 1", "b": "dog 1"},
        ),
        (
            {"train.csv": "image,kind,place\nx/a.jpg,cat,in\nx/b.jpg,dog,out\n"},
            "its columns are 'image', 'kind', 'place'.*columns={'label': 'kind'}",
            {"columns": {"label": "kind"}},
            CAT_DOG,
        ),
        (
            {"train.csv": "x/a.jpg,cat,in\nx/b.jpg,dog,out\n"},
            "columns={'label': 1}",
            {"columns": {"label": 1}},
            CAT_DOG,
        ),
        (
            {"train.csv": "id,label\na,cat\nb,dog\n"} | images("y/a.jpg", "y/b.jpg"),
            "several files for 'a'.*images='x'",
            {"images": "x"},
            CAT_DOG,
        ),
        (
            dict.fromkeys(["may.csv", "june.csv"], "id,label\na,cat\nb,dog\n"),
            "several tables: june.csv, may.csv.*train='june.csv'",
            {"train": "june.csv"},
            CAT_DOG,
        ),
    ],
)
def test_a_remedy_works(tmp_path, files, message, remedy, expected):
    with pytest.raises(DatasetError, match=message):
        classify(ImageList(write(tmp_path, AB | files))).setup()
    assert labels(classify(ImageList(tmp_path, **remedy)).train_set) == expected


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("id,breed\na,cat\n", {"columns": {"label": "bread"}}, "no column 'bread'; its columns are 'id', 'breed'"),
        ("id,breed\na,cat\n", {"columns": {"group": "who"}}, "no column 'who'"),
        ("id,breed\na,cat\n", {"images": "y"}, "no folder 'y'; it holds train.csv, x/"),
        ("id,breed\np,cat\n", {}, "none of its images is found .*images="),
        ("id,label,age\na,cat, big,3\nb,dog,4\nc,dog,4\n", {}, "line 2"),
        ("id,label,fold\na,cat,0\nb,dog,1\n", {"columns": {"split": "fold"}}, "splits are called '0', '1'.*val='1'"),
        ("x/a.jpg hen, Gallus\nx/b.jpg ox\n", {"classes": ["hen, Gallus", "ox"]}, "line 1"),
        ("ajpg dog\nx/b.jpg dog\n", {}, "ajpg: is listed and does not exist"),
        ("x/a.jp,cat\nx/b.jpg,dog\nx/c.jpg,dog\n", {}, r"a\.jp: is listed and does not exist"),
    ],
)
def test_what_is_wrong_is_named(tmp_path, text, options, message):
    with pytest.raises(DatasetError, match=message):
        classify(ImageList(write(tmp_path, ABC | {"train.csv": text}), **options)).setup()


def test_a_misspelt_role_is_refused(tmp_path):
    with pytest.raises(ValueError, match="image, label, labels, split, group"):
        ImageList(tmp_path, columns={"lable": "breed"})


def test_an_image_with_two_classes_is_refused(tmp_path):
    with pytest.raises(DatasetError) as caught:
        classify(write(tmp_path, ABC | {"train.csv": "id,label\na,cat\nb,cat\nb,dog\n"})).setup()
    assert caught.value.path.endswith("b.jpg")


@pytest.mark.parametrize("names", [("cat", "Cat."), ("2", "10", "unsure"), ("Boeing 737", "Airbus 320")])
def test_doubtful_labels_are_refused_unless_they_are_given_as_classes(tmp_path, names):
    expected = dict(zip("abc", names, strict=False))
    write(tmp_path, ABC | {"train.txt": "".join(f"x/{image}.jpg {name}\n" for image, name in expected.items())})
    with pytest.raises(DatasetError, match="classes=") as caught:
        classify(tmp_path).setup()
    assert caught.value.path == str(tmp_path / "train.txt")
    assert labels(classify(ImageList(tmp_path, classes=list(names))).train_set) == expected


def test_an_invisible_character_makes_no_class_and_hides_no_file(tmp_path):
    files = images("x/my a.jpg", "x/cafe\u0301.jpg", "x/c c.jpg")
    table = "image,label\nmy\xa0a.jpg\u200b,cat\ncaf\xe9.jpg,ca\xadt\u200e\nc%20c.jpg,dog\n"
    data = classify(write(tmp_path, files | {"train.csv": table}))
    assert data.classes == ["cat", "dog"]
    assert labels(data.train_set) == {"my a": "cat", "cafe\u0301": "cat", "c c": "dog"}


def test_label_studios_bookkeeping_is_no_label(tmp_path):
    rows = [
        f"{n},1,{label},May,{n},/data/local-files/?d=x/{name}.jpg,2.5,June"
        for n, (name, label) in enumerate(CAT_DOG.items())
    ]
    header = "annotation_id,annotator,animal,created_at,id,image,lead_time,updated_at"
    assert labels(classify(write(tmp_path, AB | {"project.csv": "\n".join([header, *rows])})).train_set) == CAT_DOG


@pytest.mark.parametrize("text", ["x/a.jpg  0.5   cat\nx/b.jpg  0.25  dog\n", "x/a.jpg 0.5  cat\nx/b.jpg 1    dog\n"])
def test_columns_that_spaces_align_are_not_joined(tmp_path, text):
    with pytest.raises(DatasetError, match=r"columns={'label': 2}"):
        classify(write(tmp_path, AB | {"train.txt": text})).setup()
    assert labels(classify(ImageList(tmp_path, columns={"label": 2})).train_set) == CAT_DOG


def test_the_suffix_of_a_class_file_may_be_in_capitals(tmp_path):
    write(tmp_path, AB | {"train.TXT": "x/a.jpg 0\nx/b.jpg 1\n", "classes.TXT": "cat\ndog\n"})
    assert labels(classify(tmp_path).train_set) == CAT_DOG
