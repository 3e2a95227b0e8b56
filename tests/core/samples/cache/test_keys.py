"""What an entry of the cache belongs to."""

import dataclasses
import os
import shutil

import cv2
import numpy as np
import pytest
from PIL import Image

from tests.helpers.caches import birds, entries, epoch_of
from tests.helpers.harness import TASKS, epochs, make
from tests.helpers.refusals import refused
from visionfeed import ClassificationDataModule, DatasetWarning
from visionfeed.classification import CUB, FineGrained
from visionfeed.core.samples.cache import layout
from visionfeed.imaging.arrays import bytes_held
from visionfeed.segmentation import MaskFolders

SHIFT = 0


def test_it_fills_as_batches_are_made_and_each_image_is_decoded_once(root, folder, decoded):
    loader = birds(root, cache=folder).train_dataloader()
    assert decoded == []
    next(iter(loader))
    assert len(decoded) == len(entries(folder)) == 6
    epochs(loader, 3)
    warm = epoch_of(root, cache=folder)
    assert len(decoded) == len(set(decoded)) == 12
    assert warm == epoch_of(root)


def test_a_batch_is_loaded_in_runs_that_fit_in_memory(root, decoded, monkeypatch):
    expected = epoch_of(root)
    decoded_so_far = []
    step = FineGrained.training_step

    def noting(recipe, sample, context):
        decoded_so_far.append(len(decoded))
        monkeypatch.setattr("visionfeed.core.samples.context._DECODED_AHEAD", 2 * sample["image"].nbytes)
        return step(recipe, sample, context)

    monkeypatch.setattr(FineGrained, "training_step", noting)
    decoded.clear()
    assert epoch_of(root) == expected
    assert decoded_so_far == [6] * 6 + [8, 8, 10, 10, 12, 12]


def test_a_crop_that_is_a_view_counts_as_its_whole_image():
    assert bytes_held({"image": np.zeros((30, 40), np.uint8)[:2, :2], "label": 3}) == 1200


def test_each_item_in_memory_is_taken_once_and_a_bad_one_is_skipped(folder):
    taken, broken = [], []

    class Lazy:
        def __len__(self):
            return 8

        def __getitem__(self, index):
            taken.append(index)
            if index in broken:
                raise RuntimeError("gone")
            return np.full((8, 8, 3), index, np.uint8), index % 2

    options = {"batch_size": 8, "num_workers": 0, "val_fraction": 0, "on_error": "skip", "cache": folder}
    loader = ClassificationDataModule(Lazy(), **options).train_dataloader()
    taken.clear()
    broken.append(3)
    with pytest.warns(DatasetWarning, match="gone"):
        (batch,) = loader
    assert set(batch["index"].tolist()) == set(range(8)) - {3}
    assert sorted(taken[:8]) == list(range(8))


def test_a_fixed_step_may_reuse_its_memory_and_a_training_step_may_change_a_fresh_sample(root, folder):
    def batches(buffer, **options):
        class Reusing(FineGrained):
            def prepare(self, image, training):
                return cv2.resize(image, (16, 16), buffer)

            def augment(self, image, rng):
                result = image.copy()
                if image.flags.writeable:
                    image.fill(0)
                return result

        return epoch_of(root, recipe=Reusing(), **options)

    expected = batches(None)
    for options in ({}, {"cache": folder}, {"cache": folder}):
        assert batches(np.empty((16, 16, 3), np.uint8), **options) == expected


def test_folds_and_subsets_use_the_same_entries(root, folder, decoded):
    epoch_of(root, cache=folder)
    for options in ({"folds": 3, "fold": 1}, {"train_fraction": 0.5}):
        expected = epoch_of(root, **options)
        decoded.clear()
        assert epoch_of(root, cache=folder, **options) == expected
        assert decoded == []


def test_only_an_added_image_is_decoded_even_if_its_class_is_new(root, folder, decoded):
    images = root / "CUB_200_2011/images"
    epoch_of(images, cache=folder, drop_last=False)
    (images / "000.new").mkdir()
    shutil.copy(decoded[0], images / "000.new/a.jpg")
    decoded.clear()
    epoch_of(images, cache=folder, drop_last=False)
    assert decoded == [str(images / "000.new/a.jpg")]


def test_a_changed_file_is_noticed_in_a_run_and_its_entry_replaced(root, folder, decoded):
    loader = birds(root, cache=folder).train_dataloader()
    loader.set_epoch(0)
    before = epochs(loader, 1)
    path = next(root.rglob("0.jpg"))
    status = path.stat()
    Image.new("RGB", (48, 40), "red").save(path)
    os.truncate(path, status.st_size)  # as a copy that keeps times would leave it
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    expected = epoch_of(root)
    decoded.clear()
    assert epochs(loader, 1) == epochs(loader, 1) == expected != before
    assert decoded == [str(path)]
    assert len(entries(folder)) == 12


def test_a_file_that_has_gone_is_reported_as_without_a_cache(root, folder):
    loader = birds(root, cache=folder).train_dataloader()
    epochs(loader, 1)
    next(root.rglob("0.jpg")).unlink()
    with refused("unreadable image", "0.jpg"):
        epochs(loader, 1)


def test_a_changed_recipe_or_format_version_is_noticed(root, folder, monkeypatch):
    epoch_of(root, cache=folder)
    recipe = dataclasses.replace(TASKS["classification"][1], resize=40)
    assert epoch_of(root, cache=folder, recipe=recipe) == epoch_of(root, recipe=recipe)
    monkeypatch.setattr(layout, "VERSION", 3)
    epoch_of(root, cache=folder)
    assert len(entries(folder)) == 3 * 12


def test_boxes_and_value_maps_have_entries_of_their_own(root, folder, generated):
    whole = epoch_of(root, cache=folder)
    cropped = CUB(root, crop_to_box=True)
    assert epoch_of(cropped, cache=folder) == epoch_of(cropped) != whole
    assert len(entries(folder)) == 2 * 12
    for label in (1, 2):
        values = {0: 0, 3: label, 4: label, 6: label}
        masks = {"segmentation": MaskFolders(generated["detection"], classes=list("abc"), values=values)}
        (batch, *_) = make("segmentation", masks, cache=folder).val_dataloader()
        assert batch["mask"][0, :, :64].unique().tolist() == [0, label]


def test_another_pixel_range_is_noticed(folder, tmp_path):
    for name in "ab":
        (tmp_path / "deep" / name).mkdir(parents=True)
        Image.fromarray(np.full((30, 30), 1000, np.uint16)).save(tmp_path / "deep" / name / "1.png")
    for high, expected in ((1000, 255), (5000, 51)):
        dm = birds(tmp_path / "deep", cache=folder, pixel_range=(0, high))
        assert dm.train_set[0]["image"].unique().tolist() == [expected]


class Shifted(FineGrained):
    def prepare(self, image, training):
        return super().prepare(image // 2 + SHIFT, training)


def test_an_own_fixed_step_is_keyed_on_what_it_does_and_not_on_the_list(root, folder, decoded, monkeypatch):
    recipe = Shifted(crop=24)
    fold = {"recipe": recipe, "folds": 3, "fold": 1}
    epoch_of(root, cache=folder, recipe=recipe)
    decoded.clear()
    before = epoch_of(root, cache=folder, **fold)
    assert decoded == []
    monkeypatch.setitem(globals(), "SHIFT", 9)
    assert epoch_of(root, cache=folder, **fold) == epoch_of(root, **fold) != before
