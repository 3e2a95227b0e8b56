"""A format that is not read gets an error that says what it is."""

import pytest

from tests.helpers.files import write
from visionfeed import (
    ClassificationDataModule,
    DatasetError,
    DetectionDataModule,
    SegmentationDataModule,
    StereoDataModule,
    tools,
)
from visionfeed.classification import CUB, ClassFolders
from visionfeed.detection import COCODetection, VOCDetection
from visionfeed.segmentation import MaskFolders
from visionfeed.stereo import StereoFolders

PHOTO = {"images/a.jpg": ...}
DETECTION = DetectionDataModule, VOCDetection
SEGMENTATION = SegmentationDataModule, lambda root: MaskFolders(root, classes=["a", "b"])
CLASSIFICATION = ClassificationDataModule, ClassFolders


@pytest.mark.parametrize(
    ("task", "files", "message"),
    [
        (DETECTION, PHOTO | {"x.json": [{"annotation_id": 1}]}, r"x\.json is Label Studio's JSON-MIN.*as JSON"),
        ((DetectionDataModule, COCODetection), PHOTO | {"via.json": {"file": {"vid": "1"}}}, "VIA 3"),
        (DETECTION, PHOTO | {"annotations.zip": b"", "demo.mp4": b""}, r"annotations\.zip is an archive.*Unpack"),
        (DETECTION, {"train.tfrecord-00000-of-00004": b""}, "TFRecord"),
        (SEGMENTATION, PHOTO | {"train.csv": "ImageId,EncodedPixels\na.jpg,1 3 10 5"}, r"\(RLE\) masks.*PNG"),
        (SEGMENTATION, PHOTO | {"groundTruth/a.mat": b""}, r"a\.mat is a mask .* MATLAB"),
        (SEGMENTATION, {"imagesTr/a.nii.gz": b""}, "NIfTI volume.*Save its slices"),
        (CLASSIFICATION, {"data/train-00000.parquet": b""}, "Parquet"),
        (CLASSIFICATION, {"cat/a.heic": b"", "dog/b.heic": b""}, "HEIC"),
        ((StereoDataModule, StereoFolders), {"left.mp4": b"", "right.mp4": b""}, "a video.*ffmpeg"),
    ],
)
def test_a_folder_of_an_unread_format(tmp_path, task, files, message):
    module, source = task
    write(tmp_path, files)
    for dataset in (tmp_path, source(tmp_path)):
        with pytest.raises(DatasetError, match=message):
            module(dataset).setup("fit")


@pytest.mark.parametrize("name", ["birds.7z", "birds.RAR", "birds.tar.zst"])
def test_an_archive_is_to_be_unpacked(tmp_path, name):
    archive = write(tmp_path, {name: b""}) / name
    for dataset in (archive, CUB(archive)):
        with pytest.raises(DatasetError, match=rf"{name}: is a .* archive, which is not read\. Unpack it"):
            ClassificationDataModule(dataset).setup("fit")


def test_an_address_is_refused_before_a_download_makes_its_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(DatasetError, match="s3://bucket/birds: is a URL"):
        tools.download(CUB("s3://bucket/birds"), mirror=str(tmp_path))
    assert list(tmp_path.iterdir()) == []
