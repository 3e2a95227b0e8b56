"""Files of any bands give the values that were written into them."""

import io
import struct

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image

from tests.helpers.refusals import refused
from visionfeed import DatasetError
from visionfeed.imaging.bands import Bands, Layout, for_the_eye
from visionfeed.imaging.decode import read_image, read_layout, read_picture, read_raster, read_size, read_values

NO_DATA_TAG = 42113


def pixels(bands, dtype="uint16", size=(20, 24)):
    limits = np.iinfo(dtype if np.dtype(dtype).kind in "iu" and np.dtype(dtype).itemsize <= 2 else "int8")
    values = np.random.default_rng(0).integers(limits.min, limits.max, (*size, bands), endpoint=True)
    return (abs(values) if np.dtype(dtype).kind == "u" else values).astype(dtype)


def read(path, chosen=None, mean=()):
    layout = read_layout(path)
    image, size = read_image(path, read_as=Bands(layout, chosen or tuple(range(layout.bands)), mean))
    assert size == read_size(path) == image.shape[:2]
    return image


def interleaved(path, image, **options):
    tifffile.imwrite(path, image, photometric="minisblack", planarconfig="contig", **options)
    return path


def planar(path, image, **options):
    tifffile.imwrite(path, image.transpose(2, 0, 1), photometric="minisblack", planarconfig="separate", **options)


def paged(path, image, **options):
    with tifffile.TiffWriter(path, byteorder=options.pop("byteorder", None)) as file:
        for band in image.transpose(2, 0, 1):
            file.write(band, metadata=None, **options)


def without_options(path, image, **options):
    tifffile.imwrite(path, image, **options)


def channels_first(path, image, **options):
    tifffile.imwrite(path, image.transpose(2, 0, 1), **options)


@pytest.mark.parametrize("write", [interleaved, planar, paged, without_options, channels_first])
@pytest.mark.parametrize(
    ("dtype", "options"),
    [
        ("uint16", {}),
        ("uint16", {"byteorder": ">"}),
        ("uint8", {"compression": "packbits"}),
        ("int16", {"compression": "lzw", "predictor": True}),
        ("uint16", {"compression": "zstd", "tile": (16, 16)}),
        ("float32", {"compression": "zlib", "predictor": True}),
    ],
)
def test_a_tiff_of_any_arrangement(tmp_path, write, dtype, options):
    image = pixels(5, dtype)
    write(tmp_path / "a.tif", image, **options)
    np.testing.assert_array_equal(read(tmp_path / "a.tif"), image, strict=True)
    np.testing.assert_array_equal(read(tmp_path / "a.tif", (4, 0, 0)), image[..., [4, 0, 0]])
    assert not read_raster(tmp_path / "a.tif").is_photo


def test_overviews_and_masks_are_not_bands(tmp_path):
    image = pixels(2)
    with tifffile.TiffWriter(tmp_path / "a.tif") as file:
        file.write(image, planarconfig="contig", metadata=None)
        file.write(np.ones(image.shape[:2], bool), subfiletype=4, photometric="mask", metadata=None)
        file.write(image[::2, ::2], planarconfig="contig", subfiletype=1, metadata=None)
    np.testing.assert_array_equal(read(tmp_path / "a.tif"), image)


@pytest.mark.parametrize("write", [without_options, channels_first])
def test_three_pages_of_bytes_are_no_photo(tmp_path, write):
    image = pixels(3, "uint8")
    write(tmp_path / "a.tif", image, photometric="minisblack")
    assert not read_raster(tmp_path / "a.tif").is_photo
    np.testing.assert_array_equal(read(tmp_path / "a.tif"), image)


def test_axes_that_a_tiff_names_are_believed(tmp_path):
    image = pixels(60)
    channels_first(tmp_path / "a.tif", image, metadata={"axes": "CYX"})
    np.testing.assert_array_equal(read(tmp_path / "a.tif"), image)


@pytest.mark.parametrize("write", [interleaved, planar, without_options, channels_first])
@pytest.mark.parametrize("compression", [None, "zlib"])
def test_a_truncated_stack_is_refused(tmp_path, write, compression):
    write(tmp_path / "a.tif", pixels(5), compression=compression)
    data = (tmp_path / "a.tif").read_bytes()
    (tmp_path / "a.tif").write_bytes(data[: len(data) // 2])
    with pytest.raises(DatasetError) as caught:
        read_image(tmp_path / "a.tif", read_as=Bands(Layout(5, "uint16"), (0,)))
    assert caught.value.path == str(tmp_path / "a.tif")


def test_pages_of_several_types_are_refused(tmp_path):
    for dtype in ("uint16", "float32"):
        tifffile.imwrite(tmp_path / "a.tif", np.ones((8, 8), dtype), append=True)
    with refused("unreadable image", "a.tif", "pages"):
        read(tmp_path / "a.tif")


@pytest.mark.parametrize(
    ("stored", "kept"),
    [(">u2", "uint16"), ("int8", "int16"), ("int32", "float32"), ("float16", "float32"), ("float64", "float32")],
)
@pytest.mark.parametrize("shape", [(20, 24, 1), (20, 24, 7), (9, 9, 200)])
def test_an_array_in_either_order(tmp_path, stored, kept, shape):
    image = pixels(shape[2], stored, shape[:2])
    for array in (image, image.transpose(2, 0, 1), np.asfortranarray(image), image.squeeze()):
        np.save(tmp_path / "a.npy", array)
        np.testing.assert_array_equal(read(tmp_path / "a.npy"), image.astype(kept), strict=True)


@pytest.mark.parametrize("shape", [(10, 12, 20), (8, 10, 200), (12, 12, 12), (12, 30, 12)])
def test_an_array_whose_bands_may_be_at_either_end_is_refused(tmp_path, shape):
    array = pixels(shape[2], size=shape[:2])
    np.save(tmp_path / "a.npy", array)
    without_options(tmp_path / "a.tif", array)
    for name in ("a.npy", "a.tif"):
        with refused("unreadable image", name, "planarconfig"):
            read(tmp_path / name)
    for planarconfig, image in {"contig": array, "separate": array.transpose(1, 2, 0)}.items():
        tifffile.imwrite(tmp_path / "a.tif", array, planarconfig=planarconfig)
        np.testing.assert_array_equal(read(tmp_path / "a.tif"), image, strict=True)


def test_an_array_of_bytes_is_a_photo_or_a_mask(tmp_path):
    image = pixels(3, "uint8")
    np.save(tmp_path / "a.npy", image.transpose(2, 0, 1))
    np.testing.assert_array_equal(read_image(tmp_path / "a.npy").image, image)
    np.save(tmp_path / "a.npy", image[..., 0])
    np.testing.assert_array_equal(read_image(tmp_path / "a.npy").image, image[..., [0, 0, 0]])
    np.testing.assert_array_equal(read_values(tmp_path / "a.npy"), image[..., 0])


@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
@pytest.mark.parametrize("bands", [1, 2, 3, 4])
def test_a_png_keeps_its_channels(tmp_path, bands, dtype):
    import imagecodecs

    image = pixels(bands, dtype)
    (tmp_path / "a.png").write_bytes(imagecodecs.png_encode(image.squeeze()))
    np.testing.assert_array_equal(read(tmp_path / "a.png"), image, strict=True)


def test_bands_are_turned_upright(tmp_path):
    image = pixels(5)
    interleaved(tmp_path / "a.tif", image, extratags=[(274, "H", 1, 6)])
    np.testing.assert_array_equal(read(tmp_path / "a.tif"), np.rot90(image, -1))


@pytest.mark.parametrize(
    ("dtype", "declared", "gaps"),
    [
        ("int16", "-9999", [-9999]),
        ("uint16", "65535", [65535]),
        ("float32", "-9999.9", [-9999.9, np.nan]),
        ("float32", "-3.40282e+38", [np.finfo("f4").min]),
        ("float64", "nan", [np.nan, np.inf, -np.inf, 1e300]),
    ],
)
def test_gaps_get_the_mean_of_their_band(tmp_path, caplog, dtype, declared, gaps):
    image = np.full((4, 6, 2), 7, dtype)
    expected = image.copy()
    image[0, : len(gaps)] = np.array(gaps)[:, None]
    expected[0, : len(gaps)] = 20, 30
    interleaved(tmp_path / "a.tif", image, extratags=[(NO_DATA_TAG, "s", 0, declared)])
    np.testing.assert_array_equal(read(tmp_path / "a.tif", mean=(20, 30)), expected)
    np.testing.assert_array_equal(np.isnan(read(tmp_path / "a.tif")), expected != 7)
    assert not caplog.records


@pytest.mark.parametrize("other", [pixels(4), pixels(5, "int16")])
def test_other_bands_than_the_datasets_are_refused(tmp_path, other):
    with refused("other bands", "a.tif", "5 bands of uint16", other.dtype):
        read_image(interleaved(tmp_path / "a.tif", other), read_as=Bands(Layout(5, "uint16"), (0, 1)))


@pytest.mark.parametrize("compression", [None, "zlib"])
@pytest.mark.parametrize(
    ("side", "kind"), [(60_000, "over a limit"), (12_000, "over a limit"), (900, "unreadable image")]
)
def test_a_tiff_that_declares_more_than_it_holds(tmp_path, side, kind, compression):
    path = interleaved(tmp_path / "a.tif", pixels(20), compression=compression)
    with tifffile.TiffFile(path, mode="r+") as file:
        for tag in ("ImageWidth", "ImageLength"):
            file.pages[0].tags[tag].overwrite(side)
    with refused(kind, "a.tif"):
        read(path)


@pytest.mark.parametrize("shape", [(10**6, 10**6, 5), (900, 900, 5), (5,), (2, 3, 4, 5), (0, 5)])
def test_an_array_that_is_no_image_is_refused(tmp_path, shape):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"shape": shape, "fortran_order": False, "descr": "<u2"})
    (tmp_path / "a.npy").write_bytes(header.getvalue() + struct.pack("500x"))
    with refused("over a limit" if shape[0] > 1000 else "unreadable image", "a.npy"):
        read(tmp_path / "a.npy")


def test_a_pickle_is_not_loaded(tmp_path):
    np.save(tmp_path / "a.npy", np.full((2, 2), None))
    with refused("unreadable image", "a.npy"):
        read_image(tmp_path / "a.npy")


def test_a_picture_is_stretched_for_the_eye(tmp_path):
    ramp = np.linspace(3000, 3100, 101, dtype="f4")[None, :, None].repeat(10, axis=0)
    shown = for_the_eye(ramp)
    np.testing.assert_allclose(shown[0, 1:-1], np.linspace([0] * 3, [255] * 3, 99), atol=1)
    np.save(tmp_path / "a.npy", np.dstack([ramp, ramp * np.nan, ramp * 0, ramp, ramp]))
    np.testing.assert_array_equal(read_picture(tmp_path / "a.npy"), shown * [1, 0, 0])
    cv2.imwrite(str(tmp_path / "a.tif"), shown // 2)
    np.testing.assert_array_equal(read_picture(tmp_path / "a.tif"), Image.open(tmp_path / "a.tif"))


@pytest.mark.parametrize("folder", ["eurosat", "bands", "microscopy_16bit"])
def test_real_files_equal_tifffiles_values(samples, folder):
    for path in (samples / folder).rglob("*.tif"):
        expected = tifffile.imread(path)
        expected = expected.transpose(1, 2, 0) if len(expected) == 13 else np.atleast_3d(expected)
        np.testing.assert_array_equal(read(path), expected, strict=True)
