"""Shared memory, descriptors, start methods, and who owns a batch."""

import gc
import multiprocessing
import os
import sys
from itertools import islice

import cv2
import numpy as np
import psutil
import pytest
import torch

from tests.helpers.harness import TASKS, epochs, fingerprints, make, noisy
from tests.helpers.processes import needs_fork
from visionfeed import pad_collate
from visionfeed.classification import FineGrained
from visionfeed.core import cores
from visionfeed.core.loading.delivery import Recycler
from visionfeed.core.workers import Workers

resource = pytest.importorskip("resource")  # Windows has no limits, and no shared memory of ours
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


@pytest.fixture
def large(generated):
    """Batches of over a megabyte, which is where memory is recycled."""
    defaults = {"recipe": FineGrained(crop=256), "steps_per_epoch": 12, "num_workers": 2}
    return lambda **options: make("classification", generated, **defaults | options).train_dataloader()


@pytest.mark.parametrize("compact", [False, True])
def test_kept_batches_and_views_are_never_overwritten(large, compact):
    loader, reference = large(compact=compact), large(compact=compact, num_workers=0)
    for length in (3, 12, 1, 12):  # loops that are left early too
        kept = [batch["image"][2:, 1].numpy() for batch in islice(loader, length)]
        others = sum(1 for _ in loader)
        expected = [batch["image"][2:, 1].clone().numpy() for batch in islice(reference, length)]
        assert others == sum(1 for _ in reference)
        np.testing.assert_array_equal(kept, expected)


def test_memory_that_was_let_go_is_used_again(large):
    assert len({batch["image"].data_ptr() for batch in large(num_workers=0)}) <= 2


def test_a_batch_of_a_slightly_different_shape_uses_that_memory_too():
    memory = Recycler()
    memory.empty((1000, 1100), np.float32).fill(7)
    smaller = memory.empty((1001, 1050), np.float32)
    assert (smaller == 7).all()
    assert torch.from_numpy(smaller).untyped_storage().nbytes() == 1001 * 1050 * 4  # which is what torch.save writes


def test_a_small_tensor_that_is_kept_does_not_take_the_memory_of_a_large_one():
    memory = Recycler()
    large_at = memory.empty((4000, 1000), np.float32).ctypes.data
    small = memory.empty((300, 1000), np.float32)
    assert memory.empty((6000, 1000), np.float32).ctypes.data == large_at != small.ctypes.data


def test_few_descriptors_suffice_for_keeping_every_batch(generated):
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, limits[1]))
    try:
        kept = list(make("detection", generated, num_workers=2, batch_size=1, steps_per_epoch=300).train_dataloader())
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    reference = make("detection", generated, batch_size=1, steps_per_epoch=300).train_dataloader()
    assert [fingerprints(batch) for batch in kept] == epochs(reference, 1)


@linux_only
def test_batches_need_no_room_in_dev_shm(large):
    loader = large()
    kept = list(loader)
    for process in (psutil.Process(), *(psutil.Process(worker.pid) for worker in loader._iterator.workers.processes)):
        maps = process.memory_maps()
        assert sum(it.size for it in maps if it.path.startswith("/dev/shm")) < kept[0]["image"].numel()
        assert any("memfd:visionfeed" in it.path for it in maps)


@linux_only
def test_memory_and_descriptors_are_flat_over_ten_epochs(large):
    loader, usage = large(), []
    for _ in range(11):
        for _ in loader:
            pass
        processes = [psutil.Process(), *(psutil.Process(worker.pid) for worker in loader._iterator.workers.processes)]
        usage.append((sum(it.memory_info().rss for it in processes), sum(it.num_fds() for it in processes)))
    assert usage[-1][0] - usage[1][0] < 15e6  # an epoch's batches are 57 MB
    assert usage[-1][1] <= usage[1][1]


def report_threads(sample):
    return sample | {"threads": torch.tensor([cv2.getNumThreads(), torch.get_num_threads()])}


def test_forking_after_opencv_has_started_its_threads(large):
    before = cv2.getNumThreads()
    cv2.setNumThreads(4)
    try:
        cv2.GaussianBlur(np.zeros((2000, 2000), np.uint8), (9, 9), 2)
        threads = torch.cat([batch["threads"] for batch in large(transform=report_threads)])
        assert threads.unique().tolist() == [1]
        assert cv2.getNumThreads() == 4
    finally:
        cv2.setNumThreads(before)


# Both methods pickle what a worker needs. A fork server imports torch once, and spawn for each worker.
@pytest.mark.parametrize(
    ("task", "workers", "method"), [*((task, 2, "forkserver") for task in TASKS), ("classification", 1, "spawn")]
)
def test_spawned_workers_give_the_same_stream(task, workers, method, generated, tmp_path):
    loader = make(task, generated, num_workers=workers, transform=noisy, cache=tmp_path).train_dataloader()
    loader.multiprocessing_context = multiprocessing.get_context(method)
    assert epochs(loader) == epochs(make(task, generated, transform=noisy).train_dataloader())


def enlarge(sample):
    return sample | {"image": sample["image"].repeat(1, int(torch.randint(1, 40, ())), 1)}


def test_batches_that_outgrow_their_slot(generated):
    options = {"transform": enlarge, "batch_size": 1}
    streams = [epochs(make("classification", generated, num_workers=n, **options).train_dataloader()) for n in (0, 2)]
    assert streams[0] == streams[1]


def test_the_default_worker_count_shares_the_cores(generated, monkeypatch, tmp_path):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(12), raising=False)
    monkeypatch.setenv("LOCAL_WORLD_SIZE", "4")
    monkeypatch.setattr("visionfeed.core.cores._CGROUP", tmp_path)
    quota = tmp_path / "cpu.max"
    dm = make("stereo", generated, num_workers=None)
    quota.write_text("max 100000")
    assert dm.train_dataloader().num_workers == 3
    quota.write_text("750000 100000")
    assert dm.train_dataloader().num_workers == 2
    monkeypatch.setenv("SLURM_NTASKS", "4")
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "6")
    assert dm.train_dataloader().num_workers == 6


@pytest.mark.parametrize(("ranks", "gpus", "workers"), [(6, 0, 2), (16, 4, 3), (2, 4, 6)])
def test_ranks_that_torchrun_did_not_start_share_the_cores(monkeypatch, ranks, gpus, workers):
    monkeypatch.setattr(cores, "usable_cores", lambda: 12)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: gpus)
    monkeypatch.setenv("WORLD_SIZE", str(ranks))
    assert cores.worker_count(None) == workers


def test_a_loader_shares_the_cores_with_ranks_that_start_after_it(generated, monkeypatch):
    monkeypatch.setattr(cores, "usable_cores", lambda: 3)
    loader = make("classification", generated, num_workers=None).train_dataloader()
    monkeypatch.setenv("WORLD_SIZE", "2")
    assert loader.num_workers == 3
    epochs(loader, 1)
    assert len(loader._iterator.workers.processes) == 1


@needs_fork
def test_a_forked_worker_leaves_its_parents_garbage_alone():
    class Cycle:
        def __del__(self):
            freed.append(os.getpid())

    def collect(_):
        gc.collect()
        return freed

    freed, frozen = [], gc.get_freeze_count()
    gc.disable()
    try:
        cycle = Cycle()
        cycle.itself = cycle
        del cycle
        assert list(Workers(collect, 1, multiprocessing.get_context("fork")).map([0])) == [[]]
    finally:
        gc.enable()
    assert gc.get_freeze_count() <= frozen
    assert collect(0) == [os.getpid()]


def test_a_limit_on_file_sizes_only_slows_it(large):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 30, limits[1]))
    try:
        assert epochs(large(), 1) == epochs(large(num_workers=0), 1)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_pad_collate_pads_at_the_bottom_and_right():
    small = {
        "image": torch.full((3, 1, 2), 9, dtype=torch.uint8),
        "mask": torch.ones(1, 2, dtype=torch.uint8),
        "boxes": torch.zeros(0, 4),
    }
    tall = {
        "image": torch.full((3, 2, 1), 7, dtype=torch.uint8),
        "mask": torch.zeros(2, 1, dtype=torch.uint8),
        "boxes": torch.ones(1, 4),
    }
    batch = pad_collate([small, tall])
    assert batch["image"][:, 2].tolist() == [[[9, 9], [0, 0]], [[7, 0], [7, 0]]]
    assert batch["mask"].tolist() == [[[1, 1], [255, 255]], [[0, 255], [0, 255]]]
    assert batch["boxes"].tolist() == [[[0] * 4], [[1] * 4]]


def test_large_arrays_of_unequal_shapes_are_padded_too():
    masks = [
        np.full(shape, value, np.uint8) for value, shape in enumerate([(200, 200), (200, 200), (150, 260), (200, 200)])
    ]
    expected = [
        np.pad(mask, ((0, 200 - mask.shape[0]), (0, 260 - mask.shape[1])), constant_values=255) for mask in masks
    ]
    np.testing.assert_array_equal(pad_collate([{"mask": mask} for mask in masks])["mask"], expected)
