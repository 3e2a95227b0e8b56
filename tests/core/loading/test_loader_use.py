"""Loaders in the hands of real programs: nested passes, changed arguments, combined loaders and dead workers."""

import gc
import multiprocessing
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from functools import partial
from types import SimpleNamespace

import psutil
import pytest
import torch
import torch.distributed.fsdp
from lightning.fabric.utilities.data import _replace_dunder_methods
from lightning.pytorch import Callback, seed_everything
from lightning.pytorch.callbacks import ModelCheckpoint
from lightning.pytorch.strategies import FSDPStrategy, SingleDeviceStrategy
from lightning.pytorch.utilities import CombinedLoader

from tests.helpers.harness import Recorder, epochs, fingerprints, fit, make, trainer
from tests.helpers.paths import REPOSITORY
from tests.helpers.refusals import bad_argument, misuse
from visionfeed import ClassificationDataModule
from visionfeed.core.lightning import checks

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


@pytest.fixture
def new(generated):
    return lambda **options: make("classification", generated, **{"global_batch_size": 3} | options)


def workers_of(loader):
    return [psutil.Process(process.pid) for process in loader._iterator.workers.processes]


@pytest.mark.parametrize("kind", ["train_dataloader", "test_dataloader"])
def test_a_pass_inside_a_pass_is_as_without_workers(new, kind):
    def nested(loader):
        return [(fingerprints(batch), fingerprints(next(iter(loader)))) for batch in loader], epochs(loader, 1)

    outer, _ = with_workers = nested(getattr(new(num_workers=2), kind)())
    assert with_workers == nested(getattr(new(), kind)())
    assert [batch for batch, _ in outer] == epochs(getattr(new(), kind)(), 1)


def test_a_peek_inside_a_pass_does_not_move_its_state(new):
    batches = iter(loader := new().train_dataloader())
    next(batches)
    next(iter(loader))
    next(batches)
    assert (loader.state_dict()["epoch"], loader.state_dict()["batches"]) == (0, 2)


def test_a_loader_keeps_its_own_data(new, generated):
    dm = new(balanced=True)
    loader = dm.train_dataloader()
    dm.val_fraction, dm.balanced = 0.5, False
    assert len(dm.train_set) < 9
    assert epochs(loader) == epochs(new(balanced=True).train_dataloader())


def test_workers_last_through_a_fit_and_end_with_it(new):
    class Watch(Callback):
        seen = set()

        def on_train_batch_end(self, *_):
            self.seen.update(psutil.Process(child.pid) for child in set(multiprocessing.active_children()) - before)

    before = set(multiprocessing.active_children())
    fit(new(num_workers=2), max_epochs=3, callbacks=[Watch()])
    assert len(Watch.seen) == 2
    assert not any(process.is_running() for process in Watch.seen)


def test_workers_end_with_a_fit_after_another_has_failed_to_make_its_loader(new):
    """Lightning then leaves the DataLoader class recording every attribute that is set, as it does in this block."""
    with _replace_dunder_methods(torch.utils.data.DataLoader, "dataset"):
        loader = new(num_workers=1).train_dataloader()
        epochs(loader, 1)
    (worker,) = workers_of(loader)
    loader._iterator = None  # how Lightning ends a loader's workers
    assert psutil.wait_procs([worker], timeout=5)[1] == []


def test_a_pass_after_a_killed_worker_starts_new_ones(new):
    expected = epochs(new().train_dataloader(), 3)
    loader = new(num_workers=2).train_dataloader()
    epochs(loader, 1)
    with suppress(RuntimeError):  # torch raises it whenever the news arrives, if the worker is this process's child
        workers_of(loader)[0].kill()
        time.sleep(5)
    assert epochs(loader) == expected[4:]


@pytest.mark.skipif(sys.platform == "win32", reason="cannot send SIGINT to one process")
def test_a_pass_after_ctrl_c_works(new):
    loader = new(num_workers=2).train_dataloader()
    epochs(loader, 1)
    workers = workers_of(loader)
    with pytest.raises(KeyboardInterrupt):  # noqa: PT012
        for _ in loader:
            for worker in workers:
                worker.send_signal(signal.SIGINT)
            raise KeyboardInterrupt
    assert epochs(loader, 1) == epochs(new().train_dataloader(), 3)[8:]


class Combining(Recorder):
    def training_step(self, batch):
        self.steps.append([fingerprints(part) if part else None for part in batch])
        return self.weight.sum()


@pytest.mark.parametrize("mode", ["max_size_cycle", "max_size"])
def test_a_second_datamodules_loader_gets_new_batches_and_resumes(new, tmp_path, mode):
    def run(checkpoint=None, **options):
        first, second = new(steps_per_epoch=7), new(steps_per_epoch=3, global_batch_size=2)
        own_loader = first.train_dataloader
        first.train_dataloader = lambda: CombinedLoader([own_loader(), second.train_dataloader()], mode)
        model = Combining()
        trainer(max_epochs=2, **options).fit(model, first, ckpt_path=checkpoint)
        return model.steps

    seed_everything(4)
    saver = ModelCheckpoint(tmp_path, "{step}", every_n_train_steps=1, save_top_k=-1)
    whole = run(callbacks=[saver], enable_checkpointing=True)
    seconds = [tuple(second) for _, second in whole if second]
    assert len(set(seconds)) == len(seconds) == (14 if mode == "max_size_cycle" else 6)
    seed_everything(5)
    for done in (1, 3, 5, 7, 9):
        assert run(tmp_path / f"step={done}.ckpt") == whole[done:]


def test_bare_loaders_in_a_combined_loader_get_new_batches(new):
    model = Combining()
    trainer(max_epochs=2).fit(model, [new(steps_per_epoch=steps).train_dataloader() for steps in (7, 3)])
    assert len({tuple(second) for _, second in model.steps}) == 14


def test_default_workers_are_few_on_a_large_machine(new, monkeypatch, tmp_path):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(96), raising=False)
    monkeypatch.setattr("visionfeed.core.cores._CGROUP", tmp_path)
    dm = new(num_workers=None, eval_batch_size=1)
    assert (dm.train_dataloader().num_workers, dm.test_dataloader().num_workers) == (16, 4)
    (tmp_path / "cpu").mkdir()
    (tmp_path / "cpu/cpu.cfs_period_us").write_text("100000\n")
    for quota, workers in (("-1", 16), ("250000", 3)):
        (tmp_path / "cpu/cpu.cfs_quota_us").write_text(quota)
        assert dm.train_dataloader().num_workers == workers


@linux_only
def test_batches_stay_in_memory_on_a_python_without_memfd_create(new, monkeypatch):
    monkeypatch.delattr(os, "memfd_create", raising=False)
    loader = new(num_workers=1).train_dataloader()
    assert epochs(loader) == epochs(new().train_dataloader())
    assert any("memfd:visionfeed" in it.path for it in workers_of(loader)[0].memory_maps())


def test_a_sharded_model_of_ones_own_needs_equal_numbers_of_batches(new):
    (five,) = new().test_sets
    sharded = SimpleNamespace(strategy=FSDPStrategy(), lightning_module=Recorder())
    with misuse("eval_batch_size=1"):
        checks.require_equal_steps(sharded, five, batch_size=1, ranks=2)
    checks.require_equal_steps(sharded, five, batch_size=2, ranks=2)
    checks.require_equal_steps(
        SimpleNamespace(strategy=SingleDeviceStrategy(), lightning_module=Recorder()), five, 1, 2
    )


@pytest.mark.parametrize(
    "option",
    [
        {"val_fraction": 5},
        {"keep_classes": {"a": 1}},
        {"keep_classes": "a"},
        {"batch_size": 0},
        {"recipe": "SSD"},
        {"pixel_range": (9, 0)},
        {"folds": 1},
        {"train_fraction": 0},
        {"class_map": ["a"]},
        {"group_by": "video"},
    ],
    ids=str,
)
def test_a_bad_argument_is_refused_also_when_it_is_set_later(new, option):
    ((name, value),) = option.items()
    with bad_argument(name):
        new(**option)
    with bad_argument(name):
        setattr(new(), name, value)


class Owner:
    def __init__(self, new):
        self.loader = new(num_workers=1, transform=self.unchanged).train_dataloader()

    def unchanged(self, sample):
        return sample


def test_workers_end_with_an_owner_that_refers_to_itself(new):
    owner = Owner(new)
    epochs(owner.loader, 1)
    (worker,) = owner.loader._iterator.workers.processes
    del owner
    gc.collect()
    assert worker.exitcode == 0  # one that does not hear of its end is killed, after torch has waited 5 s for it


LEFT_RUNNING = """
import multiprocessing.pool, sys
from tests.helpers.harness import make
batches = iter(make("classification", {"classification": sys.argv[1]}, num_workers=2).train_dataloader())
next(batches)
"""


def test_a_program_that_leaves_its_workers_running_exits_quietly(generated):
    command = [sys.executable, "-c", LEFT_RUNNING, generated["classification"]]
    done = subprocess.run(command, cwd=REPOSITORY, capture_output=True, text=True, timeout=200)
    assert (done.returncode, "Error" in done.stderr) == (0, False)


def test_a_training_set_that_is_assigned_is_the_one_that_is_loaded(new):
    dm = new(val_fraction=0.5)
    dm.setup("fit")
    dm.train_set = new().train_set
    assert epochs(dm.train_dataloader()) == epochs(new().train_dataloader())


def leave_a_mark(folder, number):
    (folder / str(number)).touch()


def test_a_worker_init_fn_that_is_set_on_a_loader_runs(new, tmp_path):
    loader = new(num_workers=2).train_dataloader()
    loader.worker_init_fn = partial(leave_a_mark, tmp_path)
    epochs(loader, 1)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["0", "1"]


def test_an_argument_can_be_set_later_on_a_subclass(generated):
    class Own(ClassificationDataModule):
        pass

    dm = Own(generated["classification"])
    dm.folds, dm.fold = 3, 1
    stock = ClassificationDataModule(generated["classification"], folds=3, fold=1)
    assert dm.train_set.records.fingerprint == stock.train_set.records.fingerprint
