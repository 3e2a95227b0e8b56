"""Archives in each place that takes a path."""

import numpy as np
import pytest

from tests.helpers.archives import pack, zip_of
from tests.helpers.files import boxes, coco, ids, labels, photo, write
from tests.helpers.harness import epochs, make
from tests.helpers.runs import BEST, error_of, fit, run
from visionfeed import ClassificationDataModule, DatasetError, DetectionDataModule
from visionfeed.classification import CUB, FineGrained, ImageList
from visionfeed.detection import COCODetection
from visionfeed.imaging.decode import read_size
from visionfeed.storage.archive import Archive
from visionfeed.storage.archive_cache import kept_files

SPLITS = {"train": 4, "val": 2}
PETS = {f"{split}/{pet}/{pet}{n}.png": ... for split in SPLITS for pet in ("cat", "dog") for n in range(SPLITS[split])}


@pytest.fixture
def pets(tmp_path):
    return write(tmp_path / "pets", PETS)


@pytest.mark.parametrize("top", ["", "pets", "other"])
def test_a_folder_in_an_archive(pets, tmp_path, top):
    archive = pack(pets, tmp_path / "pets.zip", top)

    def sets(root):
        dm = ClassificationDataModule(root / "train", val_dataset=f"{root}/val", predict_dataset=root)
        return [(it.name, ids(it)) for it in (dm.train_set, *dm.val_sets)], ids(dm.predict_sets[0])

    assert sets(archive) == sets(pets)
    with pytest.raises(DatasetError, match="does not exist"):
        ClassificationDataModule(archive / "absent").setup("fit")


def test_what_macos_adds_is_hidden(pets, tmp_path):
    members = {f"pets/{name}": (pets / name).read_bytes() for name in PETS}
    junk = {"__MACOSX/pets/train/cat/._cat0.png": b"x", ".DS_Store": b"x", "pets/train/cat/._cat1.png": b"x"}
    archive = zip_of(tmp_path / "Archive.ZIP", members | junk)
    assert ids(ClassificationDataModule(archive).train_set) == ids(ClassificationDataModule(pets).train_set)


def test_a_lone_class_folder_is_no_wrapper(pets, tmp_path):
    archive = pack(pets / "val/dog", tmp_path / "checked.tar", "dog")
    assert set(labels(ClassificationDataModule(pets, val_dataset=archive).val_sets[0]).values()) == {"dog"}


@pytest.mark.parametrize(("top", "images"), [("", "../images.zip"), ("images", "../images.zip"), ("train", "in.tar")])
def test_only_the_images_are_packed(tmp_path, top, images):
    root = write(tmp_path / "annotations", {"train.json": coco({"a.jpg": [("dog", {"bbox": [1, 2, 10, 20]})]})})
    pack(write(tmp_path / "loose", {"a.jpg": ...}), root / images, top)
    dm = DetectionDataModule(COCODetection(root, images=images), val_fraction=0)
    assert boxes(dm.train_set) == {"a": [("dog", 1, 2, 11, 22)]}


@pytest.mark.parametrize("top", ["", "train", "photos"])
def test_a_table_beside_its_packed_images(tmp_path, top):
    root = write(tmp_path / "pets", {"labels.csv": "id,label\n1,cat\n2,dog"})
    pack(write(tmp_path / "loose", {"1.jpg": ..., "2.jpg": ...}), root / "train.zip", top)
    dm = ClassificationDataModule(ImageList(root, images="train.zip"), val_fraction=0)
    assert labels(dm.train_set) == {"1": "cat", "2": "dog"}


def test_the_remedy_for_a_folder_with_an_archive(pets, tmp_path):
    archive = pack(pets, tmp_path / "downloads/pets.tar")
    with pytest.raises(DatasetError, match=r"pets\.tar is an archive"):
        ClassificationDataModule(archive.parent).setup("fit")


@pytest.mark.parametrize("name", ["x.zip", "x.tar", "x.tar.gz"])
def test_the_cache_serves_until_the_archive_changes(tmp_path, monkeypatch, name):
    def shade():
        dm = ClassificationDataModule(archive, recipe=FineGrained(crop=24), cache=tmp_path / "cache")
        return int(dm.val_sets[0][0]["image"].max())

    archive = pack(write(tmp_path / "pets", PETS | {"val/cat/cat0.png": photo(10)}), tmp_path / name)
    assert shade() == 10
    assert list(kept_files(tmp_path / "cache"))
    with monkeypatch.context() as patch:
        patch.setattr(Archive, "read", None)
        assert shade() == 10
    pack(write(tmp_path / "pets", {"val/cat/cat0.png": photo(20)}), archive)
    assert shade() == 20


def test_nothing_is_kept_inside_a_dataset(tmp_path):
    files = {f"{n}.{field}": ... if field == "png" else str(n % 2) for n in range(4) for field in ("png", "cls")}
    root = pack(write(tmp_path / "loose", files), tmp_path / "shards/0.tar").parent
    with pytest.raises(DatasetError, match="inside the dataset"):
        ClassificationDataModule(root, cache=root / "cache").setup("fit")
    assert [path.name for path in root.iterdir()] == ["0.tar"]


def test_a_damaged_member_is_named_or_skipped(generated, tmp_path):
    archive = pack(generated["detection"], tmp_path / "voc.zip", "voc", method=0)
    image = next(generated["detection"].rglob("000003.jpg")).read_bytes()
    archive.write_bytes(archive.read_bytes().replace(image, image[:-9] + b"x" + image[-8:]))
    with pytest.raises(DatasetError, match=r"000003\.jpg: .*archive is damaged"):
        epochs(make("detection", {"detection": archive}).train_dataloader())
    with pytest.warns(UserWarning, match="skipped"):
        epochs(make("detection", {"detection": archive}, on_error="skip").train_dataloader())


def test_nothing_is_downloaded_into_an_archive(generated, tmp_path):
    source = CUB(pack(generated["classification"], tmp_path / "cub.tar", "CUB_200_2011"))
    assert len(make("classification", {"classification": source}, download=True, download_from=str(tmp_path)).train_set)


@pytest.mark.parametrize("name", ["x.zip", "x.tar"])
@pytest.mark.parametrize("suffix", ["tif", "png"])
def test_a_large_images_header(tmp_path, name, suffix):
    noise = np.random.default_rng(0).integers(0, 256, (300, 200, 3), np.uint8)
    archive = pack(write(tmp_path / "loose", {f"a.{suffix}": noise}), tmp_path / name)
    assert read_size(archive / f"a.{suffix}") == (300, 200)


def test_the_commands(pets, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pack(pets, tmp_path / "pets.zip", "pets")
    run("check", "classification", "pets.zip")
    run("stats", "classification", "pets.zip")
    run("preview", "classification", "pets.zip", "--output=preview.png")
    fit("classification", "pets.zip")
    run("test", BEST, "pets.zip/val")
    run("predict", BEST, "pets.zip/val")
    assert (tmp_path / "predictions/val.csv").read_text().count("\n") == 5
    assert "inside a dataset" in error_of("predict", BEST, "pets.zip", "--predictions.folder=pets.zip/predictions")
