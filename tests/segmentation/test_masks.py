"""Odd masks and outlines."""

import cv2
import numpy as np
import pytest
from PIL import Image
from pycocotools import mask as rle

from tests.helpers.files import HEIGHT, WIDTH, halves, photo, write
from visionfeed import DatasetError, SegmentationDataModule
from visionfeed.segmentation import MaskFolders
from visionfeed.segmentation.outlines import draw
from visionfeed.segmentation.record import Outlines

RED, BLUE, WHITE = (200, 0, 0), (0, 0, 200), (255, 255, 255)
SIZE = HEIGHT, WIDTH


def read(root, mask, count=3, **options):
    write(root, {"masks/a.png": mask} | ({} if (root / "images").exists() else {"images/a.jpg": ...}))
    source = MaskFolders(root, classes=list("abc")[:count], **options)
    return SegmentationDataModule(source, val_fraction=0).train_set.read(0)


def palette(mask, colors):
    image = Image.fromarray(mask)
    image.putpalette(np.ravel(colors).tolist())
    return image


def png(pixels):
    return cv2.imencode(".png", pixels)[1].tobytes()


@pytest.mark.parametrize(
    ("mask", "options", "expected"),
    [
        (palette(halves(2, 1), [WHITE, RED, (0, 0, 0)]), {}, (2, 1)),
        (palette(halves(2, 1), [WHITE, RED, BLUE]), {"colors": [BLUE, WHITE, RED]}, (0, 2)),
        (halves((2, 2, 2), WHITE), {}, (2, 255)),
        (halves((2, 2, 2, 255), (0, 0, 0, 0)), {}, (2, 0)),
        (halves((2, 255), (1, 255)), {}, (2, 1)),
        (halves(False, True, bool), {"count": 2}, (0, 1)),
        (halves(2, 1, np.uint16), {}, (2, 1)),
        (png(halves((2, 2, 2), (1, 1, 1), np.uint16)), {}, (2, 1)),
        (halves(7100, 500, np.uint16), {"values": {7100: 1, 500: 255}}, (1, 255)),
        (halves(0, 255), {"count": 2, "values": {0: 0, 255: 1, -1: 255, 10**12: 0}}, (0, 1)),
        (halves(1, 255), {"count": 2}, (1, 255)),
        (halves(0, 255), {"count": 2}, (0, 1)),
        (halves(RED, WHITE), {"count": 2, "colors": [BLUE, RED], "ignore_color": WHITE}, (1, 255)),
    ],
)
def test_values_become_labels(tmp_path, mask, options, expected):
    np.testing.assert_array_equal(read(tmp_path, mask, **options)["mask"], halves(*expected))


@pytest.mark.parametrize(
    ("mask", "options", "message"),
    [
        (halves(0, 255), {"count": 1}, r"values=\{0: 0, 255: 1\}"),
        (halves(RED, BLUE), {}, r"colour mask, with \(0, 0, 200\), \(200, 0, 0\).*colors="),
        (halves(RED, (9, 8, 7)), {"count": 2, "colors": [BLUE, RED]}, r"has the colours \(9, 8, 7\), which"),
        (halves(0, 3), {}, "has the values 3, which"),
        (halves(0, 254), {}, "has the values 254, which"),
        (halves(0, 257, np.uint16), {}, "has the values 257, which"),
        (halves(0, 1), {"values": {0: 0}}, "has the values 1, which"),
        (halves((0, 0, 0, 0), (0, 0, 0, 255)), {}, "in the transparency"),
        (halves(0, 1)[::2], {}, "the mask is 60x20 and the image is 60x40"),
        (halves(0, 1).T, {}, "the mask is 40x60 and the image is 60x40"),
    ],
)
def test_unusable_masks_are_refused_by_name(tmp_path, mask, options, message):
    with pytest.raises(DatasetError, match=rf"masks/a\.png: .*{message}"):
        read(tmp_path, mask, **options)


@pytest.mark.parametrize(
    "options", [{"values": {0: 3}}, {"colors": [RED, RED, BLUE]}, {"values": {0: 0}, "ignore_color": RED}]
)
def test_options_that_contradict_the_classes_are_refused(tmp_path, options):
    with pytest.raises(ValueError, match=f"{next(iter(options))} must be"):
        read(tmp_path, halves(0, 0), **options)


@pytest.mark.parametrize("turns", [0, -1])
def test_a_mask_fits_a_rotated_photo_whichever_way_it_was_drawn(tmp_path, turns):
    pixels, exif = photo(0), Image.Exif()
    pixels[:16, :24], exif[0x0112] = 255, 6
    (tmp_path / "images").mkdir()
    Image.fromarray(pixels).save(tmp_path / "images/a.jpg", exif=exif)
    sample = read(tmp_path, np.rot90(pixels[..., 0] // 255, turns))
    np.testing.assert_array_equal(sample["image"][0] > 127, sample["mask"] == 1)


@pytest.mark.parametrize("share", [0, 0.002, 0.1, 0.5, 1])
def test_run_lengths_agree_with_pycocotools(share):
    mask = np.asfortranarray(np.random.default_rng(0).random((90, 130)) < share).view(np.uint8)
    packed = {"size": mask.shape, "counts": rle.encode(mask)["counts"].decode()}
    np.testing.assert_array_equal(draw(Outlines(None, [(4, packed)]), mask.shape, "a.jpg"), 4 * mask)


@pytest.mark.parametrize(
    "shape",
    [
        {"size": SIZE, "counts": [5, 5]},
        {"size": SIZE, "counts": [-1, 2401]},
        {"size": SIZE, "counts": [0.5, 2399.5]},
        {"size": SIZE, "counts": "55"},
        {"size": SIZE, "counts": "oooo"},
        {"size": SIZE[::-1], "counts": [2400]},
        {"counts": None},
        [[0, 0, 9, 0, 9, 9, 0]],
        [[0, 0, 9, 0, 9, 1e9]],
        [[0, 0, 9, 0, 9, float("nan")]],
    ],
)
def test_damaged_outlines_are_refused(shape):
    with pytest.raises(DatasetError, match=r"a\.jpg: has an outline that cannot be drawn"):
        draw(Outlines(None, [(1, shape)]), SIZE, "a.jpg")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ignore_color": RED}, "ignore_color must be given together with the classes' colours"),
        ({"colors": [RED, BLUE, (0, 0, 256)]}, r"colors must be \(red, green, blue\) in 0..255"),
    ],
)
def test_colours_that_could_not_be_used_are_refused(tmp_path, options, message):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, halves(0, 1), **options)


def test_the_colour_of_255_may_be_named_as_ignored(tmp_path):
    np.testing.assert_array_equal(read(tmp_path, halves(1, 255), ignore_color=WHITE)["mask"], halves(1, 255))


@pytest.mark.parametrize("listed", ["background\nc\nb", "a\nz\nb\nc", "b\na"])
def test_classes_may_not_both_rename_and_move_the_listed_ones(tmp_path, listed):
    write(tmp_path, {"classes.txt": listed})
    with pytest.raises(DatasetError, match=r"both differs and moves '[ab]'.*values="):
        read(tmp_path, halves(0, 1))
    np.testing.assert_array_equal(read(tmp_path, halves(0, 1), values={0: 0, 1: 2})["mask"], halves(0, 2))


def test_classes_may_rename_the_listed_ones_in_place(tmp_path):
    write(tmp_path, {"classes.txt": "10 background\n20 b\n30 cars"})
    np.testing.assert_array_equal(read(tmp_path, halves(30, 20))["mask"], halves(2, 1))


def test_16_bit_colour_tiffs_keep_their_low_bytes(tmp_path):
    mask = cv2.imencode(".tif", halves((2, 2, 2), (1, 1, 1), np.uint16))[1].tobytes()
    np.testing.assert_array_equal(read(tmp_path, mask)["mask"], halves(2, 1))
