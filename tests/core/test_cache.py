"""The cache never serves wrong pixels."""

import dataclasses
import errno
import multiprocessing
import os
import resource
import shutil
import signal
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from tests.harness import TASKS, epochs, make
from visionfeed import DatasetError, DatasetWarning
from visionfeed.classification import CUB
from visionfeed.classification.dataset import ClassificationSet
from visionfeed.core.samples import cache, cache_filling
from visionfeed.segmentation import MaskFolders
from visionfeed.tools import synthetic

fork = multiprocessing.get_context("fork")


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "cache"


@pytest.fixture
def stream(tmp_path):
    roots = {"classification": synthetic.cub(tmp_path / "data", 12, 1, (40, 48))}
    return lambda **options: epochs(make("classification", roots, **options).train_dataloader(), 1)


def test_a_filled_cache_is_used_by_the_next_run(stream, folder, monkeypatch):
    expected = stream(cache=folder)
    monkeypatch.setattr(ClassificationSet, "decode", None)
    assert stream(cache=folder) == expected


def test_a_parallel_fill_gives_the_same_batches(tmp_path, folder):
    roots = {"segmentation": synthetic.cityscapes(tmp_path / "data", 40, 1, (32, 40))}
    filled = make("segmentation", roots, cache=folder, num_workers=2).train_dataloader()
    assert epochs(filled, 1) == epochs(make("segmentation", roots).train_dataloader(), 1)


def test_a_changed_file_is_noticed_and_the_old_cache_removed(stream, folder, tmp_path):
    before, path = stream(cache=folder), next((tmp_path / "data").rglob("0.jpg"))
    status = path.stat()
    Image.new("RGB", (48, 40), "red").save(path)
    os.truncate(path, status.st_size)  # as a copy that keeps times would leave it
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert stream(cache=folder) == stream() != before
    assert len(list(folder.glob("*.pixels"))) == 1


def test_a_changed_recipe_or_format_version_is_noticed(stream, folder, monkeypatch):
    stream(cache=folder)
    recipe = dataclasses.replace(TASKS["classification"][1], resize=40)
    assert stream(cache=folder, recipe=recipe) == stream(recipe=recipe)
    monkeypatch.setattr(cache, "VERSION", 3)
    assert stream(cache=folder) == stream()
    assert len(list(folder.glob("*.v3.pixels"))) == 1


@pytest.mark.parametrize("damage", ["table", "pixels", "truncated", "empty", "zeroed"])
def test_damage_is_reported_bypassed_and_repaired(stream, folder, damage):
    expected = stream(cache=folder)
    (path,) = folder.glob("*.pixels")
    good = path.read_bytes()
    for position in np.random.default_rng(0).integers(*{"table": (0, 12 * 24)}.get(damage, (12 * 24, len(good))), 12):
        data = bytearray(good)
        data[position] ^= 0x11
        path.write_bytes({"truncated": good[:position], "empty": b"", "zeroed": bytes(len(good))}.get(damage, data))
        with pytest.warns(DatasetWarning, match="is damaged"):
            assert stream(cache=folder) == expected
        assert stream(cache=folder) == expected
        assert path.read_bytes() == good


def test_a_kill_while_filling_leaves_nothing_that_looks_whole(stream, folder):
    def fill_and_die():
        checksum = cache._checksum
        cache._checksum = lambda index, *rest: (
            checksum(index, *rest) if index < 7 else os.kill(os.getpid(), signal.SIGKILL)
        )
        stream(cache=folder)

    (job := fork.Process(target=single_threaded(fill_and_die))).start()
    job.join()
    assert job.exitcode == -signal.SIGKILL
    assert {path.suffix for path in folder.iterdir()} - {".lock"} == {".partial"}
    assert stream(cache=folder) == stream()


def single_threaded(job):
    def run():
        import cv2
        import torch

        cv2.setNumThreads(0)
        torch.set_num_threads(1)
        job()

    return run


def test_two_jobs_at_once_fill_it_once(stream, folder, tmp_path):
    expected, together, fill = stream(), fork.Barrier(2), cache_filling._fill

    def job():
        cache_filling._fill = lambda *arguments: ((tmp_path / f"{os.getpid()}.filled").touch(), fill(*arguments))
        together.wait()
        assert stream(cache=folder) == expected

    jobs = [fork.Process(target=single_threaded(job)) for _ in range(2)]
    for process in jobs:
        process.start()
    assert [process.join() or process.exitcode for process in jobs] == [0, 0]
    assert len(list(tmp_path.glob("*.filled"))) == 1


def test_free_space_is_checked_first(stream, folder, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=12 * 26 * 26 * 3 - 1))
    with pytest.raises(DatasetError, match="free, and the cache needs about"):
        stream(cache=folder)


def test_a_disk_that_fills_up_leaves_nothing_behind(stream, folder):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)

    def job():
        resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, limits[1]))
        with pytest.raises(DatasetError, match=os.strerror(errno.EFBIG)):
            stream(cache=folder)
        os._exit(0)  # the limit would also stop the test runner's own files from being flushed

    (process := fork.Process(target=single_threaded(job))).start()
    process.join()
    assert process.exitcode == 0
    assert {path.suffix for path in folder.iterdir()} <= {".lock"}
    assert stream(cache=folder) == stream()


def test_it_is_never_put_inside_the_dataset(stream, tmp_path):
    with pytest.raises(DatasetError, match="inside the dataset"):
        stream(cache=tmp_path / "data/cache")


def test_changed_boxes_and_value_maps_are_noticed(stream, folder, tmp_path, generated):
    stream(cache=folder)
    birds = {"classification": CUB(tmp_path / "data", crop_to_box=True)}
    cropped = [epochs(make("classification", birds, cache=it).train_dataloader(), 1) for it in (folder, None)]
    assert cropped[0] == cropped[1] != stream()
    for label in (1, 2):
        values = {0: 0, 3: label, 4: label, 6: label}
        masks = {"segmentation": MaskFolders(generated["detection"], classes=list("abc"), values=values)}
        (batch, *_) = make("segmentation", masks, cache=folder).val_dataloader()
        assert batch["mask"][0, :, :64].unique().tolist() == [0, label]


def test_runs_with_and_without_boxes_keep_each_others_cache(folder, tmp_path, stream):
    stream(cache=folder)
    make("classification", {"classification": CUB(tmp_path / "data", crop_to_box=True)}, cache=folder).setup("fit")
    assert len(list(folder.glob("*.pixels"))) == 2


def test_another_pixel_range_is_noticed(folder, tmp_path):
    for name in "ab":
        (tmp_path / "deep" / name).mkdir(parents=True)
        Image.fromarray(np.full((30, 30), 1000, np.uint16)).save(tmp_path / "deep" / name / "1.png")
    for high, expected in ((1000, 255), (5000, 51)):
        dm = make("classification", {"classification": tmp_path / "deep"}, cache=folder, pixel_range=(0, high))
        assert dm.train_set[0]["image"].unique().tolist() == [expected]


def test_a_cache_of_format_1_is_replaced_and_other_files_stay(stream, folder):
    folder.mkdir()
    old, other = folder / f"{'a' * 16}-{'0' * 16}.v1.pixels", folder / "notes.v1.pixels"
    old.write_bytes(bytes(5000))
    other.touch()
    assert stream(cache=folder) == stream()
    assert (old.exists(), other.exists()) == (False, True)
