"""The view of a dataset's files: what it lists, how it resolves paths and pairs files, and what it asks of the disk."""

import io
import os
import pickle
from collections import Counter

import pytest
from PIL import Image

from tests.helpers.files import coco, photo, stems, write, xml
from visionfeed import DatasetError, DetectionDataModule, storage
from visionfeed.detection import COCODetection, VOCDetection, YOLODetection
from visionfeed.formats.files import Files
from visionfeed.formats.files.image_names import ImageNames
from visionfeed.formats.files.pairing import pair_by_split
from visionfeed.formats.files.resolving import ListedImages, resolve

CAT_XML, CAT_ROW = xml(("cat", 7, 11, 31, 21)), "0 0.3 0.375 0.4 0.25\n"
HEIC = b"\0\0\0\x18ftypheic\0\0\0\0mif1heic"


def tree(root, *names):
    return Files(write(root, dict.fromkeys(names, b"")))


def below(root, paths):
    return [os.path.relpath(path, root) for path in paths]


def test_a_walk_is_sorted_and_has_no_junk_and_no_link_that_leads_up(tmp_path):
    files = tree(tmp_path, "b.JPG", "a/1.png", "c/2.png", "._b.jpg", "__MACOSX/a/1.png", "a.txt")
    os.symlink("..", tmp_path / "a/up")
    os.symlink("../c", tmp_path / "a/across")
    os.symlink("../a", tmp_path / "c/back")
    assert below(tmp_path, files.walk(tmp_path)) == ["a/1.png", "a/across/2.png", "b.JPG", "c/2.png", "c/back/1.png"]


@pytest.mark.parametrize(
    ("listed", "meant"),
    [
        ("day\\a.jpg", "day/a.jpg"),
        ("D:\\me\\day\\a.jpg", "day/a.jpg"),
        ("/data/local-files/?d=day/my%20cat.jpg", "day/my cat.jpg"),
        ("day/100%25.jpg", "day/100%25.jpg"),
        ("caf\xe9/th\xe9.jpg", "cafe\u0301/the\u0301.jpg"),
        ("Day/A.JPG", "day/a.jpg"),
        ("day/a", "day/a.jpg"),
        ("day/7", "day/007.png"),
    ],
)
def test_a_path_is_resolved_as_it_was_meant(tmp_path, listed, meant):
    files = tree(tmp_path, *{meant, "a.jpg", "day/100%.jpg"})
    assert resolve(files, ListedImages(tmp_path / "x.json", "all", [listed])) == [str(tmp_path / meant)]


def test_another_spelling_never_lands_on_an_image_that_is_listed_too(tmp_path):
    found, lost = resolve(tree(tmp_path, "a.jpg"), ListedImages(tmp_path / "x.json", "all", ["a.jpg", "A.jpg"]))
    assert (found, lost.path) == (str(tmp_path / "a.jpg"), str(tmp_path / "x.json"))


def test_a_lists_entry_fits_its_own_spelling_first_and_else_another(tmp_path):
    names = ImageNames(tmp_path, [str(tmp_path / name) for name in ("a.jpg", "A.jpg", "cafe\u0301.jpg")])
    assert [names.find(entry) for entry in ("A.jpg", "CAF\xc9.jpg", "b.jpg")] == [[1], [2], []]


def test_a_label_file_may_spell_its_images_name_otherwise(tmp_path):
    images = [str(tmp_path / name) for name in ("a.jpg", "b.jpg", "cafe\u0301.jpg", "D.jpg", "d.jpg")]
    labels = [str(tmp_path / name) for name in ("a.jpg.xml", "B.XML", "caf\xe9.xml", "D.xml")]
    assert pair_by_split(tmp_path, images, labels) == {"all": list(zip(images, [*labels, None], strict=True))}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_text_is_decoded_and_counts_as_opened(tmp_path, encoding):
    text = "café\ndog" + "\u200b" * (encoding != "cp1252")
    files = Files(write(tmp_path, {"a.txt": text.encode(encoding), "b.txt": "x"}))
    assert (files.text(tmp_path / "a.txt"), files.peek(tmp_path / "b.txt")) == (text, "x")
    assert files.opened == {str(tmp_path / "a.txt")}


def test_no_picture_is_passed_over(tmp_path):
    Image.fromarray(photo()).save(jp2 := io.BytesIO(), "JPEG2000")
    write(tmp_path, {"a.jpg": ..., "a.heic": HEIC, "b.jp2": jp2.getvalue(), "c.heic": HEIC, "classes.txt": "cat"})
    write(tmp_path, dict.fromkeys(["a.txt", "b.txt", "c.txt"], CAT_ROW))
    with pytest.raises(DatasetError, match="HEIC") as caught:
        DetectionDataModule(tmp_path).setup()
    assert caught.value.path == str(tmp_path / "c.heic")
    assert stems(DetectionDataModule(tmp_path, predict_dataset=tmp_path).predict_sets[0]) == ["a", "b", "c"]
    train = DetectionDataModule(write(tmp_path, {"c.jpg": ...}), val_fraction=0).train_set
    assert [train.read(index)["image"].shape for index in range(len(train))] == [(3, 40, 60)] * 3


def test_a_later_datamodule_sees_new_files_and_a_pickled_source_holds_none(tmp_path):
    source = VOCDetection(write(tmp_path, {"a.jpg": ..., "a.xml": CAT_XML}))
    unused = pickle.dumps(source)
    assert stems(DetectionDataModule(source, val_fraction=0).train_set) == ["a"]
    assert pickle.dumps(source) == unused
    write(tmp_path, {"b.jpg": ..., "b.xml": CAT_XML})
    assert stems(DetectionDataModule(source, val_fraction=0).train_set) == ["a", "b"]


@pytest.mark.parametrize(
    ("source", "labels"),
    [
        (VOCDetection, lambda names: {f"xml/{name}.xml": CAT_XML for name in names}),
        (YOLODetection, lambda names: {f"labels/{name}.txt": CAT_ROW for name in names} | {"classes.txt": "cat"}),
        (COCODetection, lambda names: {"x.json": coco({f"{n}.jpg": [("cat", {"bbox": [1, 1, 9, 9]})] for n in names})}),
    ],
)
def test_set_up_lists_each_folder_once_and_asks_little_about_each_image(tmp_path, monkeypatch, source, labels):
    names = [f"{'x' * number}y" for number in range(60)]
    write(tmp_path, {f"images/{name}.jpg": ... for name in names} | labels(names))
    scans, stats, scan, stat = Counter(), Counter(), storage.scan, os.stat
    monkeypatch.setattr(storage, "scan", lambda folder: scans.update([folder]) or scan(folder))
    monkeypatch.setattr(os, "stat", lambda path, **options: stats.update([str(path)]) or stat(path, **options))
    DetectionDataModule(source(tmp_path)).setup("fit")
    assert set(scans.values()) == {1}
    assert max(count for path, count in stats.items() if path.endswith("y.jpg")) == 1
