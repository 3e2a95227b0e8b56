import io
import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from rich.console import Console

from tests.helpers.refusals import mentions_all
from visionfeed import ClassificationDataModule, DetectionDataModule, SegmentationDataModule, StereoDataModule
from visionfeed.detection import VOCDetection
from visionfeed.stereo import KITTIRaw
from visionfeed.tools import check

ALWAYS = "unofficial count", "class without samples"  # of any small copy of a published dataset
EXPORTS = "cvat_coco cvat_voc cvat_yolo labelimg_bees_non_ascii labelimg_buoy_zero_size labelimg_cards_windows"
EXPORTS += " labelimg_raccoon labelstudio_coco roboflow_coco_chess roboflow_yolo_oranges voc_xml_no_difficult"
REAL = {
    SegmentationDataModule: "ade20k cityscapes coco voc colour_masks_camvid_style labelme_voc_masks roboflow_png_masks",
    DetectionDataModule: f"coco voc {EXPORTS}",
    StereoDataModule: "kitti2015 kitti_raw",
    ClassificationDataModule: "birds525 cars cars_ims cub dogs pets",
}


@pytest.fixture
def copy_of(generated, tmp_path):
    return lambda task, name="copy": Path(shutil.copytree(generated[task], tmp_path / name))


def found(problems):
    return sorted((problem.kind, problem.path) for problem in problems if problem.kind not in ALWAYS)


def planted(*faults):
    return sorted((kind, str(path)) for kind, path in faults)


def truncate(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3 | 1])


def edit(path, pattern, replacement):
    path.write_text(re.sub(pattern, replacement, path.read_text(), count=1))


@pytest.mark.parametrize("workers", [0, 1])
def test_each_fault_of_a_segmentation_set_is_reported(copy_of, workers):
    root = copy_of("segmentation")
    for path in list(root.rglob("train/demo/*")):  # enough samples for a worker process
        flipped = Image.open(path).transpose(Image.Transpose.FLIP_LEFT_RIGHT)
        flipped.save(path.with_name(path.name.replace("demo_0", "demo_1")))
    images, masks = sorted(root.glob("leftImg8bit/train/*/*")), sorted(root.glob("gtFine/train/*/*"))
    evaluated = sorted(root.glob("leftImg8bit/val/*/*"))
    truncate(images[0])
    masks[1].unlink()
    Image.open(masks[2]).resize((40, 40), Image.Resampling.NEAREST).save(masks[2])
    Image.new("L", (80, 48), 99).save(masks[3])
    Image.open(images[4]).save(images[5], compress_level=0)  # other bytes, the same pixels
    shutil.copy(images[6], evaluated[0])
    images[7].write_bytes(b"")
    truncate(masks[7])
    evaluated[1].write_text("version https://git-lfs.github.com/spec/v1")
    before = {path: path.stat().st_mtime_ns for path in root.rglob("*")}

    report = check(SegmentationDataModule(root, num_workers=workers))

    assert found(report.errors) == planted(
        *(("unreadable image", path) for path in (images[0], images[7], masks[7], evaluated[1])),
        ("missing partner", images[1]),
        ("size mismatch", masks[2]),
        ("unknown mask value", masks[3]),
    )
    assert found(report.warnings) == planted(("duplicate", images[5]), ("duplicate", evaluated[0]), ("split", root))
    assert [(split.split, split.samples) for split in report.splits] == [("train", 23), ("val", 4)]
    causes = " ".join(warning.cause for warning in report.warnings)
    assert mentions_all(causes, 23, "2,975")
    assert set(re.findall("the class '(.*?)'", causes)) == set(SegmentationDataModule(root).classes) - {
        "road", "sky", "car", "person", "traffic sign",
    }  # fmt: skip
    assert before == {path: path.stat().st_mtime_ns for path in root.rglob("*")}


def test_each_fault_of_a_detection_set_is_reported(copy_of):
    root = copy_of("detection")
    images, xmls = sorted(root.rglob("*.jpg")), sorted(root.rglob("*.xml"))
    truncate(images[0])
    images[1].unlink()
    xmls[2].unlink()
    edit(xmls[3], r"<xmin>\d+(.*?)<xmax>\d+", r"<xmin>5\1<xmax>5")
    edit(xmls[4], r"<name>\w+", "<name>brid")
    edit(xmls[5], "</annotation>", "")
    edit(xmls[6], r"<width>\d+", "<width>640")
    xmls[15].unlink()

    report = check(DetectionDataModule(VOCDetection(root, classes=["bird", "boat", "bus", "tram"]), num_workers=0))

    assert found(report.errors) == planted(
        ("unreadable image", images[0]),
        ("missing file", images[1]),
        ("missing file", xmls[2]),
        ("unknown class", xmls[4]),
        ("bad annotation", xmls[5]),
        ("size mismatch", images[6]),
    )
    assert found(report.warnings) == planted(("bad box", images[3]), ("missing partner", images[15]))
    assert ["'tram'" in it.cause for it in report.warnings if it.kind == ALWAYS[1]] == [True]


def test_each_fault_of_a_stereo_set_is_reported(copy_of):
    root = copy_of("stereo")
    lefts, rights, scans = (
        sorted(root.rglob(f"{name}/data/*")) for name in ("image_02", "image_03", "velodyne_points")
    )
    rights[0].unlink()
    Image.open(rights[1]).resize((64, 24)).save(rights[1])
    truncate(scans[2])
    scans[3].unlink()
    truncate(lefts[4])
    truncate(scans[4])
    lefts[5].unlink()
    (root / "test.txt").write_text("2011_09_26/2011_09_26_drive_0002_sync 1 l\nnonsense\n")

    report = check(StereoDataModule(KITTIRaw(root, test="test.txt"), num_workers=0))

    assert found(report.errors) == planted(
        *(("unreadable image", path) for path in (scans[2], lefts[4], scans[4])),
        ("size mismatch", rights[1]),
        ("bad annotation", root / "test.txt"),
    )
    assert found(report.warnings) == planted(
        ("missing partner", lefts[0]), ("missing partner", rights[5]), ("no truth", lefts[3])
    )


def test_a_kitti_frame_leaks_even_as_another_file(generated, copy_of):
    other, drive = copy_of("stereo"), "2011_09_26_drive_0003_sync"
    for png in list(other.rglob("*.png")):
        Image.open(png).save(png.with_suffix(".jpg"))
        png.unlink()
    report = check(
        StereoDataModule(generated["stereo"], test_dataset=KITTIRaw(other, test=drive), val_fraction=0, num_workers=0)
    )
    assert found(report.warnings) == planted(*(("leak", path) for path in other.rglob(f"{drive}/image_02/data/*")))


def test_a_split_may_validate_and_test_but_not_also_train(generated):
    def leaks(**splits):
        return found(check(DetectionDataModule(VOCDetection(generated["detection"], **splits), num_workers=0)).warnings)

    assert leaks(val="2007/test") == []
    assert leaks(val="2007/trainval") == planted(("split", generated["detection"]))


def test_a_broken_class_list_split_or_root_hides_nothing_else(copy_of, tmp_path):
    first, second = copy_of("classification", "first"), copy_of("classification", "second")
    (first / "CUB_200_2011/classes.txt").write_text("one Cardinal\n")
    for root in (first, second):
        truncate(next(root.rglob("15.jpg")))
    report = check(ClassificationDataModule([first, tmp_path / "absent"], val_dataset=second, num_workers=0))
    assert found(report.errors) == planted(
        ("bad annotation", first / "CUB_200_2011/classes.txt"),
        ("layout", tmp_path / "absent"),
        *(("unreadable image", next(root.rglob("15.jpg"))) for root in (first, second)),
    )

    voc = copy_of("detection")
    truncate(image := next(voc.rglob("000016.jpg")))
    report = check(DetectionDataModule(VOCDetection(voc, train="2007/absent", test="2007/test"), num_workers=0))
    assert found(report.errors) == planted(("layout", voc), ("unreadable image", image))


def test_a_decoders_warning_gets_its_file(copy_of):
    path = next(copy_of("classification").rglob("3.jpg"))
    Image.open(path).copy().save(path, exif=b"Exif\0\0II*\0\x08\0\0\0\x09\0")  # announces nine tags, and has none
    report = check(ClassificationDataModule(path.parents[2], num_workers=0))
    assert (found(report.errors), found(report.warnings)) == ([], planted(("odd file", path)))


def test_the_report_keeps_names_as_text_and_json_has_them_all(tmp_path):
    for name in ("[red]a", "b\x1b[2J"):
        (tmp_path / name).mkdir()
        Image.fromarray(np.full((8, 8), len(name) + ord(name[0]), np.uint8)).save(tmp_path / name / "good.png")
        for number in range(15):
            (tmp_path / name / f"{number}.png").touch()
    report = check(ClassificationDataModule(tmp_path, num_workers=0))
    Console(file=(text := io.StringIO()), soft_wrap=True).print(report)
    for part in ("unreadable image: 30 errors", "/[red]a/0.png", r"/b\x1b[2J/0.png", "Fetch the file", "and 10 more"):
        assert part in text.getvalue()
    paths = {error["path"] for error in json.loads(report.to_json())["errors"]}
    assert paths == {str(path) for path in tmp_path.glob("*/[0-9]*")}


@pytest.mark.parametrize(("task", "name"), [(task, name) for task, names in REAL.items() for name in names.split()])
def test_clean_real_data_has_no_error(samples, task, name):
    report = check(task(samples / name if (samples / name).exists() else samples / "exports" / name, num_workers=0))
    assert report.errors == []
    assert report.splits
    assert all(split.samples for split in report.splits)
