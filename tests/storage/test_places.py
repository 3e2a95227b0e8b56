"""The same batches wherever a dataset lies."""

import multiprocessing

import pytest
import torch
import torch.distributed as dist

from tests.helpers.archives import pack
from tests.helpers.harness import TASKS, Recorder, epochs, fit, make, trainer, with_recipe
from tests.helpers.processes import needs_fork, run_on_ranks


def in_s3(path, request):
    server = request.getfixturevalue("s3")
    return server.upload(path), {"storage_options": server.options}


# Each puts a copy of a folder somewhere, and gives its root and the arguments that a DataModule needs for it.
PLACES = {
    "zip": lambda folder, scratch, request: (pack(folder, scratch / "renamed.zip", top=folder.name), {}),
    "tar": lambda folder, scratch, request: (pack(folder, scratch / f"{folder.name}.tar", top=folder.name), {}),
    "s3": lambda folder, scratch, request: in_s3(folder, request),
}


@pytest.fixture(scope="module", params=PLACES)
def place(request, generated, tmp_path_factory):
    """The root of each task's dataset there, and the arguments."""
    copies = {task: PLACES[request.param](generated[task], tmp_path_factory.mktemp(task), request) for task in TASKS}
    return {task: root for task, (root, _) in copies.items()}, copies["detection"][1]


def all_batches(dm):
    loaders = [dm.train_dataloader(), dm.val_dataloader(), dm.test_dataloader(), dm.predict_dataloader()]
    loaders = [loader for some in loaders for loader in (some if isinstance(some, list) else [some])]
    return [(it.dataset.name, [record.id for record in it.dataset.records], epochs(it, 1)) for it in loaders]


def test_every_stage_has_the_same_batches(generated, place, task):
    roots, options = place
    assert all_batches(make(task, roots, **options)) == all_batches(make(task, generated))


@needs_fork
def test_forked_workers(generated, place, task):
    roots, options = place
    loader = make(task, roots, num_workers=2, **options).train_dataloader()
    loader.multiprocessing_context = "fork"
    assert epochs(loader) == epochs(make(task, generated).train_dataloader())


def test_mosaics(generated, place):
    roots, options = place
    there, here = with_recipe("YOLO", roots, **options), with_recipe("YOLO", generated)
    assert epochs(there.train_dataloader()) == epochs(here.train_dataloader())


def samples_of(dataset):
    torch.manual_seed(0)
    return [{key: value.numpy().tobytes() for key, value in dataset[index].items()} for index in range(len(dataset))]


@pytest.fixture(scope="module")
def spawned():
    """One process for all places and tasks, since starting it is what takes the time."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        yield pool


def test_a_spawned_process(generated, place, task, spawned):
    roots, options = place
    there = spawned.apply(samples_of, [make(task, roots, **options).train_set])
    assert there == samples_of(make(task, generated).train_set)


def test_a_checkpoint_of_a_fold_resumes_in_the_other_place(generated, place, task, tmp_path):
    roots, options = place
    held_out = {"folds": 3, "global_batch_size": 3}
    here, there = (lambda: make(task, generated, **held_out)), (lambda: make(task, roots, **options, **held_out))
    short = {"max_steps": 3, "limit_val_batches": 0}
    whole = fit(here(), **short).steps
    for first, second in ((here, there), (there, here)):
        stopped = trainer(**short | {"max_steps": 1})
        stopped.fit(Recorder(), first())
        stopped.save_checkpoint(tmp_path / "last.ckpt")
        assert fit(second(), tmp_path / "last.ckpt", **short).steps == whole[1:]


def check_rank(streams, roots, options):
    for task in TASKS:
        steps = fit(make(task, roots, **options), max_epochs=1, devices=2, strategy="ddp").steps
        assert dist.get_world_size() == 2
        assert steps == [step[dist.get_rank() :: 2] for step in streams[task]]


@needs_fork
def test_two_ranks(generated, place):
    streams = {task: epochs(make(task, generated).train_dataloader(), 1) for task in TASKS}
    assert run_on_ranks(2, check_rank, streams, *place)
