"""What the cache holds, where, and for whom."""

import os
import pickle
import shutil
import time
from itertools import islice

import numpy as np
import pytest
import torch

from tests.helpers.caches import birds, cache_warnings, entries, epoch_of, size_of
from tests.helpers.harness import epochs
from tests.helpers.paths import RELEASES
from tests.helpers.refusals import bad_argument, refused
from visionfeed.classification import CUB, FineGrained
from visionfeed.core.samples.cache import Cache, Pixels, lookup, store

posix_only = pytest.mark.skipif(os.name != "posix", reason="Windows has no modes")


@pytest.mark.parametrize("mapped", [False, True])
def test_arrays_come_back_with_their_values_types_and_order(folder, mapped, monkeypatch):
    monkeypatch.setattr(store, "_LARGEST_READ", 0 if mapped else 1 << 20)
    cube = np.arange(105, dtype=np.uint8).reshape(3, 5, 7)
    arrays = {
        "planar": cube.transpose(1, 2, 0),
        "planar crop": cube.transpose(1, 2, 0)[1:, 2:],
        "by columns": cube[0].T,
        "repeated": np.broadcast_to(cube[0, 0], (4, 7)),
        "flipped": cube[:, ::-2],
        "floats": np.linspace(0, 1, 3),
        "number": np.asarray(7),
        "empty": np.zeros((0, 4), np.float32),
        "flags": np.array([True, False]),
    }
    Cache(store.Store(folder, None), "").load(0, [__file__], None, lambda: Pixels(arrays, (5, 7)))
    spawned = pickle.loads(pickle.dumps(Cache(store.Store(folder, None), "")))
    loaded, size = spawned.load(0, [__file__], None, decode=None)
    assert size == (5, 7)
    assert loaded["planar"].strides == arrays["planar"].strides
    for key, array in arrays.items():
        np.testing.assert_array_equal(loaded[key], array, strict=True)
        assert not loaded[key].flags.writeable


def test_python_objects_are_not_cached(folder):
    cache = Cache(store.Store(folder, None), "")
    cache.load(0, [__file__], None, lambda: Pixels({"notes": np.asarray({"a": 1})}, (1, 1)))
    assert entries(folder) == []
    assert "cannot hold" in str(*cache.take_troubles())


@pytest.mark.parametrize("workers", [0, 2])
def test_a_set_that_does_not_fit_is_cached_in_part_and_that_part_stays(root, folder, workers):
    loader = birds(root, cache=folder, cache_limit=12e-6, num_workers=workers).train_dataloader()
    with cache_warnings() as said:
        batches = epochs(loader, 1)
        kept = entries(folder)
        batches += epochs(loader, 2)
    assert batches == epochs(birds(root).train_dataloader(), 3)
    assert entries(folder) == kept
    assert size_of(folder) <= 12_000 < size_of(folder) / len(kept) * (len(kept) + 1)
    assert ["limit of 1.2e-05 GB" in text for text in said] == [True]


def test_a_full_cache_drops_what_nothing_has_used_for_days(root, folder):
    cropped = CUB(root, crop_to_box=True)
    epoch_of(cropped, cache=folder)
    abandoned = entries(folder)
    epoch_of(root, cache=folder)
    used = set(entries(folder)) - set(abandoned)
    for path in entries(folder):
        os.utime(path, (0, time.time() - 4 * store.DAY))
    epoch_of(root, cache=folder)
    with cache_warnings() as said:
        epoch_of(root, cache=folder, cache_limit=size_of(folder) / 1e9, recipe=FineGrained(crop=16))
    assert said == []
    assert used < set(entries(folder))
    assert len(entries(folder)) == 2 * 12
    assert not any(path.exists() for path in abandoned)


def test_a_cache_of_format_1_is_replaced_and_other_files_stay(root, folder):
    folder.mkdir()
    filled, killed = "a" * 16, "b" * 16
    old = [f"{filled}-{'0' * 16}.v1.pixels", f"{filled}-{'0' * 16}.v1.damaged", f"{filled}.lock"]
    old += [f"{killed}.partial", f"{killed}.lock"]
    others = ["notes.v1.pixels", f"{'c' * 16}.lock"]
    for name in old + others:
        (folder / name).write_bytes(bytes(50))
    assert epoch_of(root, cache=folder) == epoch_of(root)
    assert set(os.listdir(folder)) == {*others, "visionfeed-v2"}


def test_an_entry_of_release_0_2_0_opens(folder):
    name = "ab" * 16
    (folder / "visionfeed-v2/ab").mkdir(parents=True)
    shutil.copy(RELEASES / "0.2.0/entry.pixels", folder / f"visionfeed-v2/ab/{name}.pixels")
    pixels = Cache(store.Store(folder, None), "").get(name, state=7, index=0)
    assert (pixels.arrays["image"].tolist(), pixels.original_size) == (np.arange(18).reshape(2, 3, 3).tolist(), (4, 6))


def open_to_others(folder):
    return [path for path in [folder / "visionfeed-v2", *entries(folder)] if path.stat().st_mode & 0o077]


@posix_only
def test_only_its_owner_can_read_it_even_if_it_is_deleted_in_a_run(root, folder):
    umask = os.umask(0)
    try:
        loader = birds(root, cache=folder).train_dataloader()
        for _ in range(2):
            epochs(loader, 1)
            assert (len(entries(folder)), open_to_others(folder)) == (12, [])
            shutil.rmtree(folder)
    finally:
        os.umask(umask)


@posix_only
def test_a_full_cache_that_release_0_2_0_left_open_is_closed_and_serves(root, folder, decoded):
    epoch_of(root, cache=folder)
    (folder / "visionfeed-v2").chmod(0o755)
    epoch_of(root, cache=folder)
    assert (len(decoded), open_to_others(folder)) == (12, [])


@posix_only
def test_another_user_of_the_folder_gets_a_cache_of_their_own(root, folder, decoded, monkeypatch):
    epoch_of(root, cache=folder)
    first_users = entries(folder)
    monkeypatch.setattr(os, "getuid", lambda: folder.stat().st_uid + 1)
    for _ in range(2):
        epoch_of(root, cache=folder)
    assert len(decoded) == len(entries(folder)) == 24
    assert sorted(folder.glob("visionfeed-v2/*/*.pixels")) == first_users


def test_true_means_the_users_cache_folder_and_false_none(root, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    assert birds(root, cache=False).train_set.cache is None
    epoch_of(root, cache=True)
    assert len(entries(tmp_path / ".cache/visionfeed")) == 12


@pytest.mark.parametrize("options", [{"cache": 3}, {"cache_limit": 0}, {"cache_limit": "9GB"}, {"cache_limit": True}])
def test_bad_arguments_are_refused(options):
    with bad_argument(next(iter(options))):
        birds("anywhere", **options)


def test_it_is_never_put_inside_the_dataset(root):
    with refused("cache", root / "cache"):
        epoch_of(root, cache=root / "cache")


@pytest.mark.parametrize(("bound", "value"), [("_MOST_WAITING_BYTES", 1500), ("_MOST_WAITING_ENTRIES", 2)])
def test_gathered_entries_serve_at_once_and_few_wait(folder, monkeypatch, bound, value):
    monkeypatch.setattr(lookup, bound, value)
    cache = Cache(store.Store(folder, None), "settings")

    def add(number):
        cache.load(number, [__file__], number, lambda: Pixels({"values": np.full(900, number, np.uint8)}, (1, 1)))

    def stored(number):
        return np.unique(cache.load(number, [__file__], number, decode=None).arrays["values"]).tolist()

    with cache.gathering_writes(more_follow=True):
        for number in range(3):
            add(number)
    assert len(entries(folder)) == 2
    cache.foresee((number, [__file__], number) for number in range(3))
    assert cache.has([__file__], 2)
    assert [stored(number) for number in range(3)] == [[0], [1], [2]]


@pytest.mark.filterwarnings("ignore:The given NumPy array is not writable")
def test_a_users_step_that_writes_into_its_input_spoils_no_entry(root, folder):
    class Erasing(FineGrained):
        def training_step(self, sample, context):
            torch.from_numpy(sample["image"])[:10] //= 2
            return super().training_step(sample, context)

    loaders = [birds(root, recipe=Erasing(crop=32), cache=cache).train_dataloader() for cache in (folder, None)]
    assert epochs(loaders[0], 2) == epochs(loaders[1], 2)


@pytest.mark.parametrize("workers", [0, 2])
def test_every_entry_is_on_disk_when_a_pass_ends(root, folder, workers):
    dm = birds(root, cache=folder, num_workers=workers, global_batch_size=1)
    list(dm.train_dataloader())
    assert len(entries(folder)) == 12


def test_what_an_unfinished_pass_has_decoded_is_written_as_the_next_begins(root, folder, decoded):
    loader = birds(root, cache=folder, global_batch_size=1).train_dataloader()
    list(islice(loader, 5))
    assert (len(decoded), len(entries(folder))) == (5, 1)
    next(iter(loader))
    assert len(entries(folder)) == len(decoded)
