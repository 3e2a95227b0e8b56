"""Images of more than 8 bits, stacks of bands and pages, drawings in alpha, and a machine without memory."""

import errno
import io
import struct

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image

from tests.helpers.files import write
from tests.helpers.refusals import refused
from visionfeed import DatasetError
from visionfeed.imaging.decode import read_bit_depth, read_image, read_size, read_values

pytestmark = pytest.mark.filterwarnings("error::visionfeed.DatasetWarning")

LEVELS = np.random.default_rng(0).integers(256, size=(6, 8, 3))
LEVELS[0, :2] = [[0] * 3, [255] * 3]
GREY, RGB = 1, 2


def tiff(pixels, photometric=GREY, planar=False, tags=None):
    """An uncompressed TIFF, written from the specification so that no decoder's own habits are in it."""
    pixels = np.atleast_3d(pixels)
    height, width, bands = pixels.shape
    strips = [pixels[..., band].tobytes() for band in range(bands)] if planar else [pixels.tobytes()]
    offsets = [8 + number * len(strips[0]) for number in range(len(strips))]
    fields = {
        256: [width], 257: [height], 258: [8 * pixels.itemsize] * bands, 259: [1], 262: [photometric], 273: offsets,
        277: [bands], 278: [height], 279: [len(strip) for strip in strips], 284: [1 + planar],
        339: ["uif".index(pixels.dtype.kind) + 1] * bands,
    }  # fmt: skip
    if extra := bands - (3 if photometric == RGB else 1):
        fields[338] = [0] * extra
    body, entries = b"".join(strips), []
    for tag, values in sorted((fields | (tags or {})).items()):
        packed = struct.pack(f"<{len(values)}H", *values)
        if len(packed) > 4:
            body, packed = body + packed, struct.pack("<I", 8 + len(body))
        entries.append(struct.pack("<HHI4s", tag, 3, len(values), packed))
    directory = struct.pack("<H", len(entries)) + b"".join(entries) + bytes(4)
    return b"II*\0" + struct.pack("<I", 8 + len(body)) + body + directory


def encoded(kind, pixels):
    if kind == "tif":
        return tiff(pixels, RGB if pixels.ndim == 3 else GREY)
    if kind == "pnm":
        kind = "ppm" if pixels.ndim == 3 else "pgm"
    return cv2.imencode(f".{kind}", pixels[..., ::-1] if pixels.ndim == 3 else pixels)[1].tobytes()


def saved(root, content, name="a.tif"):
    return write(root, {name: content}) / name


def as_rgb(levels):
    return np.broadcast_to(np.atleast_3d(levels), (*levels.shape[:2], 3))


CHANNELS = pytest.mark.parametrize("levels", [LEVELS, LEVELS[..., 0]], ids=["colour", "grey"])


@CHANNELS
@pytest.mark.parametrize(
    ("kind", "dtype", "low", "step"),
    [
        *((kind, "u2", 100, 12) for kind in ("png", "tif", "tiff", "pnm")),
        ("tif", "i2", -1000, 16),
        ("tif", "i4", -(10**6), 10**4),
        ("tif", "u4", 2**31 - 1000, 10),
        ("tif", "f4", -1, 1 / 128),
        ("tif", "f8", 0, 1 / 255),
    ],
)
def test_pixel_range_names_the_values_that_become_0_and_255(tmp_path, levels, kind, dtype, low, step):
    path = saved(tmp_path, encoded(kind, (low + step * levels).astype(dtype)))
    image, size = read_image(path, read_as=(low, low + 255 * step))
    np.testing.assert_array_equal(image, as_rgb(levels))
    assert (image.dtype, size, read_size(path)) == (np.uint8, (6, 8), (6, 8))


def test_values_beyond_the_range_are_clipped_and_nan_is_black(tmp_path):
    path = saved(tmp_path, tiff(np.float32([[-np.inf, -5, np.nan, 1.2, 7, np.inf]])))
    assert read_image(path, read_as=(1, 2)).image[0, :, 0].tolist() == [0, 0, 0, 51, 255, 255]


def test_pixel_range_leaves_8_bit_images_alone(tmp_path):
    path = saved(tmp_path, LEVELS.astype(np.uint8), "a.png")
    np.testing.assert_array_equal(read_image(path, read_as=(0, 4095)).image, LEVELS)


@pytest.mark.parametrize("bits", [10, 12, 14])
def test_packed_values(tmp_path, bits):
    values = LEVELS[..., 0] * 4
    packed = np.packbits(values[..., None] >> np.arange(bits)[::-1] & 1).reshape(6, -1)
    path = saved(tmp_path, tiff(packed, tags={256: [8], 258: [bits]}))
    np.testing.assert_array_equal(read_image(path, read_as=(0, 1020)).image[..., 0], LEVELS[..., 0])


@CHANNELS
def test_a_deep_tiff_is_turned_upright(tmp_path, levels):
    for dtype in ("u2", "f8"):
        path = saved(tmp_path, tiff(levels.astype(dtype), RGB if levels.ndim == 3 else GREY, tags={274: [6]}))
        image, size = read_image(path, read_as=(0, 255))
        np.testing.assert_array_equal(image, as_rgb(np.rot90(levels, -1)))
        assert size == read_size(path) == (8, 6)


@CHANNELS
@pytest.mark.parametrize("kind", ["png", "tif"])
def test_true_16_bit_images_keep_their_high_bytes(tmp_path, levels, kind):
    path = saved(tmp_path, encoded(kind, (levels * 256 + 255).astype(np.uint16)))
    np.testing.assert_array_equal(read_image(path).image, as_rgb(levels))


@CHANNELS
@pytest.mark.parametrize("kind", ["png", "tif"])
@pytest.mark.parametrize("bits", [8, 10, 12, 14])
def test_a_16_bit_file_is_read_with_the_depth_that_it_uses(tmp_path, levels, kind, bits):
    path = saved(tmp_path, encoded(kind, (levels * 2 ** (bits - 8)).astype(np.uint16)))
    assert read_bit_depth(path) == bits
    np.testing.assert_array_equal(read_image(path).image, as_rgb(levels))
    np.testing.assert_array_equal(read_image(path, read_as=bits + 2).image, as_rgb(levels // 4))


@CHANNELS
@pytest.mark.parametrize("dtype", ["int16", "int32", "uint32", "float32", "float64"])
def test_other_number_types_ask_for_their_range(tmp_path, levels, dtype):
    asks = rf"\b{dtype}\b.*pixel_range=\(3, 258\)"
    with pytest.raises(DatasetError, match=asks):
        read_image(saved(tmp_path, encoded("tif", (levels + 3).astype(dtype))))


@pytest.mark.parametrize("planar", [False, True])
@pytest.mark.parametrize(("bands", "dtype"), [(2, "uint8"), (3, "uint16"), (4, "float32"), (13, "int16")])
def test_a_stack_of_bands_is_named(tmp_path, bands, dtype, planar):
    path = saved(tmp_path, tiff(np.ones((6, 8, bands), dtype), planar=planar))
    for read in (read_image, read_values):
        with refused("other bands", "a.tif", f"{bands} bands", dtype, "bands="):
            read(path)


def test_deep_colours_stored_band_after_band_are_not_garbled(tmp_path):
    path = saved(tmp_path, tiff((LEVELS * 257).astype("u2"), RGB, planar=True))
    np.testing.assert_array_equal(read_image(path).image, LEVELS)


def test_deep_cmyk_becomes_rgb(tmp_path):
    inks = np.dstack([255 - LEVELS, 0 * LEVELS[..., 0]])
    tifffile.imwrite(tmp_path / "a.tif", (inks * 257).astype("u2"), photometric="separated")
    np.testing.assert_array_equal(read_image(tmp_path / "a.tif").image, LEVELS)


def test_bands_that_are_marked_as_colours_are_read(tmp_path):
    with_infrared = np.dstack([LEVELS, LEVELS[::-1, :, 0]])
    for dtype in ("u1", "u2"):
        path = saved(tmp_path, tiff(with_infrared.astype(dtype), RGB))
        np.testing.assert_array_equal(read_image(path, read_as=(0, 255)).image, LEVELS)
    grey_and_alpha = saved(tmp_path, tiff(LEVELS[..., :2].astype("u1"), tags={338: [2]}))
    np.testing.assert_array_equal(read_image(grey_and_alpha).image, as_rgb(LEVELS[..., 0]))


@pytest.mark.parametrize("big", [False, True])
def test_pages_are_no_photo_unless_they_are_thumbnails(tmp_path, big):
    page = Image.fromarray(LEVELS.astype(np.uint8))
    page.save(tmp_path / "stack.tif", save_all=True, append_images=[page, page], big_tiff=big)
    with refused("other bands", "stack.tif", "9 bands"):
        read_image(tmp_path / "stack.tif")
    page.save(tmp_path / "pyramid.tif", save_all=True, append_images=[page.reduce(2)], big_tiff=big)
    np.testing.assert_array_equal(read_image(tmp_path / "pyramid.tif").image, LEVELS)


@pytest.mark.filterwarnings("ignore:.*(Corrupt EXIF|Truncated File)")
@pytest.mark.parametrize("length", [6, 40, -80])
def test_a_truncated_tiff_is_refused(tmp_path, length):
    with refused("unreadable image", "a.tif"):
        read_image(saved(tmp_path, tiff(LEVELS.astype("u1"), RGB)[:length]))


def test_geotiff_tags_are_passed_over_quietly(tmp_path, capfd):
    read_image(saved(tmp_path, tiff(LEVELS.astype("u2"), RGB, tags={34735: [1, 1, 0, 0]})), read_as=(0, 255))
    assert capfd.readouterr().err == ""


def test_real_bands(samples):
    with refused("other bands", "Spain_7370579.tif", "13 bands", "int16"):
        read_image(samples / "bands/sentinel2/images/Spain_7370579.tif", read_as=(0, 4000))
    panchromatic = samples / "bands/panchromatic/images/sample.tif"
    assert read_bit_depth(panchromatic) == 14
    image = read_image(panchromatic, read_as=(54, 6615)).image
    assert (image.shape, image.min(), image.max()) == ((900, 900, 3), 0, 255)


@pytest.mark.parametrize(("ink", "paper"), [(0, "white"), (255, "black")])
@pytest.mark.parametrize("mode", ["RGBA", "LA", "P"])
def test_a_drawing_in_alpha_is_put_on_a_background(tmp_path, mode, ink, paper):
    opacity = Image.fromarray(LEVELS[..., 0].astype(np.uint8))
    if mode == "P":
        drawing = opacity.copy()
        drawing.putpalette([ink] * 768)
        drawing.info["transparency"] = bytes(range(256))
    else:
        drawing = Image.new(mode, opacity.size, (ink,) * len(mode))
        drawing.putalpha(opacity)
    expected = Image.alpha_composite(Image.new("RGBA", drawing.size, paper), drawing.convert("RGBA")).convert("RGB")
    np.testing.assert_array_equal(read_image(saved(tmp_path, drawing, "a.png")).image, expected)


def test_alpha_is_dropped_if_even_one_pixel_has_another_colour(tmp_path):
    pixels = np.zeros((6, 8, 4), np.uint8)
    pixels[..., 3], pixels[3, 5, 1] = LEVELS[..., 0], 9
    np.testing.assert_array_equal(read_image(saved(tmp_path, pixels, "a.png")).image, pixels[..., :3])


def opencv_out_of_memory():
    try:
        cv2.resize(np.zeros((1, 1)), (2**28, 2**28))
    except cv2.error as error:
        return error


@pytest.mark.parametrize(
    ("failure", "expected"),
    [
        (MemoryError(), MemoryError),
        (opencv_out_of_memory(), MemoryError),
        (type("PanicException", (BaseException,), {})("PyObject pointer is null"), MemoryError),
        (SystemExit(), SystemExit),
        (OSError("out of memory when reading image file"), MemoryError),
        (OSError(errno.ENOMEM, "Cannot allocate memory"), MemoryError),
        (OSError(errno.EMFILE, "Too many open files"), OSError),
        (cv2.error("bad data"), DatasetError),
    ],
)
def test_a_good_file_is_not_blamed_for_the_machine(tmp_path, monkeypatch, failure, expected):
    def fail(*_):
        raise failure

    buffer = io.BytesIO()
    Image.new("RGB", (8, 8)).save(buffer, "JPEG")
    monkeypatch.setattr(cv2, "imdecode", fail)
    with pytest.raises(expected):
        read_image(saved(tmp_path, buffer.getvalue(), "a.jpg"))
