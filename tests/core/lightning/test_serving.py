"""`preprocess` gives the batch that a loader makes of the same pictures' files."""

import gc
import io
import random
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
import torch
from PIL import Image

import visionfeed as vf
from tests.helpers import bands
from tests.helpers.harness import RECIPES, TASKS, image_of, make, noisy
from tests.helpers.refusals import misuse
from visionfeed import storage
from visionfeed.storage import mounts

EVERY_RECIPE = {task: (task, recipe) for task, (_, recipe) in TASKS.items()} | RECIPES
SIZES = (50, 70), (290, 261)


def photo(seed, size=SIZES[0], channels=3, dtype=np.uint8, top=255):
    return np.random.default_rng(seed).integers(0, top, (*size, channels), dtype, endpoint=True)


def without_data(task, **options):
    return make(task, {task: "nowhere"}, **options)


def of_photos(task):
    """As after a checkpoint."""
    dm = without_data(task)
    dm._use_bands({})
    return dm


def assert_same(batch, expected):
    assert batch.keys() == expected.keys()
    for key in expected:
        assert torch.equal(batch[key], expected[key]), key


def predicted_batch(dm, folder):
    dm.predict_dataset, dm.eval_batch_size = folder, 8
    (batch,) = dm.predict_dataloader()
    return batch


@pytest.mark.parametrize("name", EVERY_RECIPE)
def test_every_form_of_an_image_gives_the_loaders_batch(name, generated, tmp_path):
    task, recipe = EVERY_RECIPE[name]
    arrays = [photo(seed, size) for seed, size in enumerate(SIZES)]
    paths = [tmp_path / f"{number}.png" for number in range(2)]
    for array, path in zip(arrays, paths, strict=True):
        Image.fromarray(array).save(path)
    expected = predicted_batch(make(task, generated, recipe=recipe, pad_to_multiple=8), tmp_path)
    tensors = [torch.from_numpy(array).permute(2, 0, 1) for array in arrays]
    forms = [arrays, paths, map(Image.open, paths), [path.read_bytes() for path in paths], tensors]
    forms += [[tensor / 255 for tensor in tensors], [str(paths[0]), arrays[1] / 255]]
    dm = without_data(task, recipe=recipe, pad_to_multiple=8)
    for images in forms:
        assert_same(dm.preprocess(images), expected)


@pytest.mark.parametrize("name", [*EVERY_RECIPE, "Plain"])
def test_an_array_is_close_to_its_jpeg_that_is_decoded_smaller(name, samples):
    task, recipe = EVERY_RECIPE.get(name) or ("detection", vf.detection.Plain(size=48))
    dm = without_data(task, recipe=recipe, compact=True)
    for path in sorted(samples.glob("coco/val2017/*.jpg"))[:6]:
        of_file, of_array = image_of(dm.preprocess([path, np.asarray(Image.open(path).convert("RGB"))])).float()
        assert (of_file - of_array).abs().mean() < 2, path


def test_a_stereo_pair_gives_the_views_of_its_files(generated):
    dm = make("stereo", generated)
    expected = next(iter(dm.val_dataloader()))
    pairs = [[np.asarray(Image.open(path)) for path in dm.val_sets[0].records[index].files] for index in range(2)]
    for images in (pairs, [{"right": right, "left": left} for left, right in pairs]):
        batch = dm.preprocess(images)
        assert all(torch.equal(batch[key], expected[key]) for key in ("left", "right", "original_size"))
    with misuse("pairs"):
        dm.preprocess([pairs[0], pairs[0][0]])


@pytest.mark.parametrize(("mode", "channels"), [("L", 1), ("RGBA", 4)])
def test_grey_and_transparent_arrays_are_as_their_files(mode, channels):
    array, file = photo(0, channels=channels).squeeze(), io.BytesIO()
    Image.fromarray(array).save(file, "png")
    dm = of_photos("detection")
    for image in (array, Image.fromarray(array)):
        assert_same(dm.preprocess([image]), dm.preprocess([file.getvalue()]))


@pytest.mark.parametrize(("count", "dtype"), [(5, "uint16"), (3, "float32"), (1, "float32")])
def test_bands_have_the_statistics_of_the_training_images(count, dtype, tmp_path):
    def image(number):  # floats lie in 0..1, where they look like a photo's
        return bands.stack(number, count) if dtype == "uint16" else np.float32(bands.stack(number, count) / 9000)

    def module():
        return make("detection", {"detection": bands.dataset(tmp_path, "detection", image)})

    expected = next(iter(module().val_dataloader()))["image"]
    for images in ([image(4), image(5)], [torch.from_numpy(image(number)).permute(2, 0, 1) for number in (4, 5)]):
        assert torch.equal(module().preprocess(images)["image"], expected)


def test_a_dark_16_bit_image_has_the_depth_of_the_training_images(tmp_path):
    for number in range(4):
        (tmp_path / "ab"[number % 2]).mkdir(exist_ok=True)
        cv2.imwrite(str(tmp_path / "ab"[number % 2] / f"{number}.png"), photo(number, dtype=np.uint16, top=4095))
    dm = make("classification", {"classification": tmp_path}, compact=True)
    assert dm.preprocess([np.full((30, 30), 800, np.uint16)])["image"].unique().tolist() == [800 >> 4]


def test_predictions_find_their_way_back():
    dm = without_data("detection", recipe=RECIPES["YOLO"][1])
    dm._classes = ["background", "thing"]
    batch = dm.preprocess([photo(0, (64, 128))])
    box = {"boxes": torch.tensor([[8.0, 16, 32, 48]]), "labels": torch.tensor([1]), "scores": torch.tensor([1.0])}
    assert dm.to_original([box], batch)[0]["boxes"].tolist() == [[16, 0, 64, 64]]


@pytest.mark.parametrize("transform", [None, noisy])
def test_threads_get_their_own_batches_and_leave_the_generators_alone(transform):
    dm = without_data("classification", eval_transform=transform)
    images = [photo(seed) for seed in range(8)] * 8
    expected = [image_of(dm.preprocess([image])) for image in images[:8]] * 8
    before = random.getstate()
    with ThreadPoolExecutor(8) as threads:
        batches = list(threads.map(lambda image: image_of(dm.preprocess([image])), images))
    assert all(map(torch.equal, batches, expected))
    assert random.getstate() == before


def test_calls_touch_no_disk_change_no_array_and_leave_nothing(monkeypatch):
    dm, image = of_photos("detection"), photo(0)
    image.flags.writeable = False
    dm.preprocess([image])
    for name in ("read", "status", "scan", "is_file", "is_folder"):
        monkeypatch.setattr(type(storage.disk.DISK), name, None)
    gc.collect()
    mounted, objects = len(mounts._mounted), len(gc.get_objects())
    gc.disable()  # a cycle would keep a request's pixels
    try:
        for _ in range(200):
            dm.preprocess([image])
        assert len(mounts._mounted) == mounted
        assert len(gc.get_objects()) < objects + 100
    finally:
        gc.enable()


@pytest.mark.parametrize("bad", [None, b"", b"no picture", np.zeros(5), np.zeros((0, 4, 3)), 7, np.zeros((9, 9, 7))])
def test_a_bad_image_is_named_by_its_position(bad):
    dm = of_photos("classification")
    with pytest.raises(vf.DatasetError) as caught:
        dm.preprocess([photo(0), bad])
    assert caught.value.path == "images[1]"


def test_other_mistakes(tmp_path):
    dm = without_data("classification")
    for images in (photo(0), "a.jpg", b"bytes", Image.fromarray(photo(0)), [], [(photo(0), 1)]):
        with misuse("images"):
            dm.preprocess(images)
    for path in (tmp_path / "missing.png", tmp_path, "http://127.0.0.1:9/a.png"):
        with pytest.raises(vf.DatasetError, match=str(path)):
            dm.preprocess([path])
    assert len(dm.preprocess(np.stack([photo(0), photo(1)]))["image"]) == 2
