"""Any image file gives upright RGB, or an error that names it. Pillow is the reference."""

import io
import os

import cv2
import numpy as np
import pytest
from PIL import Image, ImageOps

from tests.helpers.files import write
from tests.helpers.refusals import refused
from visionfeed import ClassificationDataModule, DatasetError
from visionfeed.imaging.decode import read_image, read_size, read_values
from visionfeed.imaging.jpeg import plain_jpeg_size

SMOOTH = cv2.resize(np.random.default_rng(0).integers(256, size=(3, 4, 3), dtype=np.uint8), (96, 64))


def encoded(mode="RGB", kind="JPEG", **options):
    buffer = io.BytesIO()
    Image.fromarray(SMOOTH).convert(mode).save(buffer, kind, **options)
    return buffer.getvalue()


def assert_as_viewers_show_it(path):
    expected = np.array(ImageOps.exif_transpose(Image.open(path)).convert("RGBA"))[..., :3]
    image, size = read_image(path)
    assert image.dtype == np.uint8
    assert size == read_size(path) == image.shape[:2]
    np.testing.assert_allclose(image.astype(int), expected, atol=2)  # JPEG decoders round differently


@pytest.mark.parametrize(
    ("mode", "kind", "options"),
    [
        *((mode, "JPEG", {}) for mode in ("RGB", "L", "CMYK")),
        *((mode, "PNG", {}) for mode in ("RGB", "RGBA", "L", "LA", "P", "1")),
        *(("RGB", kind, {}) for kind in ("GIF", "WEBP", "BMP", "TIFF")),
        ("RGB", "JPEG", {"progressive": True}),
        ("RGB", "PNG", {"transparency": (1, 2, 3)}),
        ("P", "PNG", {"transparency": bytes(range(200))}),
    ],
)
def test_the_content_decides_the_format(tmp_path, mode, kind, options):
    assert_as_viewers_show_it(write(tmp_path, {"é 猫.JPG": encoded(mode, kind, **options)}) / "é 猫.JPG")


@pytest.mark.parametrize("options", [{}, {"transparency": bytes(range(200))}, {"bits": 4}])
def test_a_palette_png_gives_its_indices_and_is_refused_if_cut_short(tmp_path, options):
    data = encoded("P", "PNG", **options)
    write(tmp_path, {"whole.png": data, "short.png": data[:-60]})
    np.testing.assert_array_equal(read_values(tmp_path / "whole.png"), Image.open(tmp_path / "whole.png"))
    with pytest.raises(DatasetError):
        read_values(tmp_path / "short.png")


@pytest.mark.parametrize("channels", [0, slice(None)])
def test_16_bits_are_scaled_not_clipped(tmp_path, channels):
    pixels = SMOOTH[..., channels]
    cv2.imwrite(str(tmp_path / "a.png"), pixels.astype(np.uint16) * 257)
    expected = np.broadcast_to(np.atleast_3d(pixels)[..., ::-1], SMOOTH.shape)
    np.testing.assert_array_equal(read_image(tmp_path / "a.png").image, expected)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF"])
@pytest.mark.parametrize("orientation", range(10))
def test_exif_rotation(tmp_path, orientation, kind):
    exif = Image.Exif()
    exif[0x0112] = orientation
    path = write(tmp_path, {"a.jpg": encoded(kind=kind, exif=exif)}) / "a.jpg"
    assert_as_viewers_show_it(path)
    if 5 <= orientation <= 8:
        assert read_size(path, labelled_at=(64, 96)) == (64, 96)
        assert np.abs(read_image(path, labelled_at=(64, 96)).image - SMOOTH.astype(int)).mean() < 4


def test_a_large_jpeg_is_decoded_in_part_but_never_below_the_size_wanted(tmp_path):
    path = write(tmp_path, {"a.jpg": encoded(quality=95)}) / "a.jpg"
    for at_least, shape in (((16, 24), (16, 24)), ((17, 24), (32, 48)), ((10, 49), (64, 96))):
        image, size = read_image(path, at_least=at_least)
        assert (image.shape[:2], size) == (shape, (64, 96))
        assert np.abs(image - cv2.resize(SMOOTH, shape[::-1], interpolation=cv2.INTER_AREA).astype(int)).mean() < 4


@pytest.mark.parametrize("mode", ["RGB", "L"])
@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"comment": b"\xff\xc0"}, {"icc_profile": bytes(9)}])
def test_a_plain_jpeg_is_read_without_pillow(tmp_path, monkeypatch, mode, options):
    data = encoded(mode, **options)
    monkeypatch.delattr(Image, "open")
    assert read_image(write(tmp_path, {"a.jpg": data}) / "a.jpg").size == (64, 96)


def test_a_jpeg_header_that_is_cut_short_or_too_large_is_not_plain():
    data = encoded()
    assert {plain_jpeg_size(data[:length]) for length in range(data.index(b"\xff\xda"))} == {None}
    size_start = data.index(b"\xff\xc0") + 5
    assert plain_jpeg_size(data[:size_start] + b"\xf0\x00\xf0\x00" + data[size_start + 4 :]) is None


def test_real_odd_images(samples):
    paths = [path for path in (samples / "odd_images").iterdir() if "16bit" not in path.name]
    assert len(paths) == 8
    for path in paths:
        assert_as_viewers_show_it(path)


BROKEN = {
    "truncated": encoded(quality=95)[:-300],
    "png": encoded(kind="PNG")[:-300],
    "empty": b"",
    "git lfs pull": b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 5\n",
    "format": b"<html>Not found</html>",
}


@pytest.mark.parametrize("cause", BROKEN)
def test_broken_files_are_refused(tmp_path, cause):
    with refused("unreadable image", "a.jpg", cause):
        read_image(write(tmp_path, {"a.jpg": BROKEN[cause]}) / "a.jpg")


def test_the_error_leaves_a_worker_with_its_path(tmp_path):
    write(tmp_path, {"cat/a.jpg": ..., "dog/é b.jpg": BROKEN["truncated"]})
    with pytest.raises(DatasetError) as caught:
        next(iter(ClassificationDataModule(tmp_path, val_fraction=0, batch_size=2, num_workers=1).train_dataloader()))
    assert caught.value.path == os.fspath(tmp_path / "dog/é b.jpg")
