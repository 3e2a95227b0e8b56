"""One rank lists, and the others get its sets."""

import os
import shutil
import time

import pytest
import torch.distributed as dist

from tests.helpers.harness import TASKS, Recorder, epochs, fit, make, noisy, trainer
from tests.helpers.processes import meeting_point, needs_fork, run_on_ranks, started, succeeds
from visionfeed.core.lightning import exchange
from visionfeed.errors import DatasetError
from visionfeed.storage.disk import Disk

pytestmark = needs_fork


def join(ranks=2):
    """This process's rank, and the folders that it goes on to list."""
    rank = int(os.environ["LOCAL_RANK"])
    dist.init_process_group("gloo", rank=rank, world_size=ranks)
    return rank, noting_scans()


def noting_scans():
    scanned, scan = [], Disk.scan
    Disk.scan = lambda self, folder: scanned.append(folder) or scan(self, folder)
    return scanned


def held_out(task, roots):
    options = {"balanced": True} if task == "segmentation" else {}
    return make(task, roots, folds=3, global_batch_size=2, transform=lambda sample: noisy(sample), **options)


def train_and_resume(generated, streams, folder):
    rank, scanned = int(os.environ["LOCAL_RANK"]), noting_scans()
    ranks = {"devices": 2, "strategy": "ddp", "limit_val_batches": 1}
    for task in TASKS:
        stopped, dm = trainer(max_steps=1, **ranks), held_out(task, generated)
        stopped.fit(Recorder(), dm)
        stopped.save_checkpoint(folder / f"{task}.ckpt")
        states = [None, None]
        dist.all_gather_object(states, dm.state_dict())
        assert states[0] == states[1]
        steps = fit(held_out(task, generated), folder / f"{task}.ckpt", max_steps=3, **ranks).steps
        assert steps == [step[rank::2] for step in streams[task][1:3]]
    assert bool(scanned) == (rank == 0)


def test_only_rank_0_lists_in_a_trainer(generated, tmp_path):
    streams = {task: epochs(held_out(task, generated).train_dataloader(), 1) for task in TASKS}
    assert run_on_ranks(2, train_and_resume, generated, streams, tmp_path)


def train_after_rank_0_has_listed(generated, listed, steps, cache):
    rank, scanned = int(os.environ["LOCAL_RANK"]), noting_scans()
    dm = make("detection", generated, cache=cache / str(rank))
    assert dm.num_classes == 21
    if rank == 0:
        [getattr(dm, name) for name in listed]
    model = Recorder()
    model.setup = lambda stage: dm.num_channels
    trainer(max_epochs=1, devices=2, strategy="ddp").fit(model, dm)
    assert model.steps == [step[rank::2] for step in steps]
    assert dm.train_set.cache.store.layout.folder == cache / str(rank)
    assert bool(scanned) == (rank == 0)


@pytest.mark.parametrize("listed", [[], ["val_sets", "train_set"]])
def test_what_rank_0_listed_before_the_others_started(generated, tmp_path, listed):
    steps = epochs(make("detection", generated).train_dataloader(), 1)  # which also hands the classes down
    assert run_on_ranks(2, train_after_rank_0_has_listed, generated, listed, steps, tmp_path)


def ask_for_other_sets(generated):
    rank, scanned = join()
    exchange.GRACE, exchange._CHUNK = 2, 1000
    dm = make("detection", generated)
    dist.barrier()
    assert len(dm.train_set) == 14
    assert bool(scanned) == (rank == 0)
    assert len((dm.test_sets if rank else dm.predict_sets)[0]) == 5
    dist.barrier()


def test_a_set_that_only_one_rank_asks_for(generated):
    assert run_on_ranks(2, ask_for_other_sets, generated)


def list_on_two_nodes(roots):
    rank, scanned = join(3)
    exchange.GRACE = 2
    root = roots[rank > 0]
    dataset = make("detection", {"detection": root}).train_set
    assert all(dataset.path(index).is_relative_to(root) for index in range(14))
    listers = [None] * 3
    dist.all_gather_object(listers, bool(scanned))
    assert (listers[0], sum(listers)) == (True, 2)


def test_ranks_whose_paths_differ_list_once_for_each_path(generated, tmp_path):
    roots = generated["detection"], shutil.copytree(generated["detection"], tmp_path / "voc")
    assert run_on_ranks(3, list_on_two_nodes, roots)


def fail_and_mend(root, label):
    rank, scanned = join()
    exchange.GRACE = 2
    with pytest.raises(DatasetError) as caught:
        make("detection", {"detection": root}).setup("fit")
    assert caught.value.path == str(label)
    dist.barrier()
    if rank == 0:
        label.with_suffix(".kept").rename(label)
        time.sleep(0.1)  # so that the other rank asks first
    assert len(make("detection", {"detection": root}).train_set) == 14
    assert bool(scanned) == (rank == 0)
    dist.barrier()


def test_an_error_reaches_every_rank_and_a_new_datamodule_lists_again(generated, tmp_path):
    root = shutil.copytree(generated["detection"], tmp_path / "voc")
    image = make("detection", {"detection": root}).train_set.path(9)
    label = image.parent.with_name("Annotations") / f"{image.stem}.xml"
    shutil.copy(label, label.with_suffix(".kept"))
    label.write_text("<annotation>")
    assert run_on_ranks(2, fail_and_mend, root, label)


def read_from_s3(url, options, expected):
    rank, _ = join()
    dm = make("detection", {"detection": url}, storage_options=options[rank])
    assert epochs(dm.train_dataloader(), 1) == [step[rank::2] for step in expected]
    dist.barrier()


def test_the_other_ranks_ask_s3_only_for_pixels(generated, s3, proxy):
    expected = epochs(make("detection", generated).train_dataloader(), 1)
    assert run_on_ranks(2, read_from_s3, s3.upload(generated["detection"]), [s3.options, proxy.options], expected)
    assert proxy.requests
    assert all(target.endswith(".jpg") for _, target in proxy.requests)


def ask_before_any_group(generated, expected):
    scanned = noting_scans()
    assert make("detection", generated).classes == expected
    assert bool(scanned) == (os.environ["LOCAL_RANK"] == "0")


def test_the_classes_reach_ranks_that_lightning_starts_later(generated):
    classes = make("detection", generated).classes
    assert succeeds(started(ask_before_any_group, generated, classes, LOCAL_RANK="1"))


def test_torchrun_shares_before_there_is_a_process_group(generated, monkeypatch):
    classes = make("detection", generated).classes
    monkeypatch.delenv("VISIONFEED_CLASSES")
    job = meeting_point() | {"TORCHELASTIC_USE_AGENT_STORE": "True", "WORLD_SIZE": "2"}
    _agent = dist.TCPStore(job["MASTER_ADDR"], int(job["MASTER_PORT"]), is_master=True, wait_for_workers=False)
    ranks = [started(ask_before_any_group, generated, classes, RANK=rank, LOCAL_RANK=rank, **job) for rank in "10"]
    assert all(map(succeeds, ranks))
