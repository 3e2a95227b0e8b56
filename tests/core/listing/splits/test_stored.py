"""A checkpoint goes on with its own split, and is never scored on what it was trained on."""

import json
import shutil
from pathlib import Path

import pytest

from tests.core.listing.splits import earlier_runs
from tests.core.listing.splits.datasets import load, names_in, photos, picture, remove, sides, write
from tests.helpers.harness import TASKS, Recorder, fit, trainer
from tests.helpers.paths import RELEASES
from tests.helpers.refusals import refused, warned
from visionfeed import DatasetError
from visionfeed.core.lightning.description import arguments_from
from visionfeed.core.lightning.trained_images import keep_out_trained_images

EARLIER = {
    f"{path.parent.name}/{name}": run
    for path in sorted(RELEASES.glob("*/splits.json"))
    for name, run in json.loads(path.read_text()).items()
}


def small(task, root, **options):
    return load(task, root, recipe=TASKS[task][1], **options)


def checkpoint_of(dm, path, **options):
    run = trainer(max_epochs=1, limit_val_batches=0, **options)
    run.fit(Recorder(), dm)
    run.save_checkpoint(path)
    return path


def test_a_resumed_run_keeps_its_hold_out_whatever_happens_to_the_images(task, tmp_path):
    images = photos(12)
    root = write(task, tmp_path / "data", images)
    trained, held = sides(dm := small(task, root, val_fraction=0.3))
    checkpoint = checkpoint_of(dm, tmp_path / "last.ckpt")
    gone = sorted(trained)[:3]
    remove(root, gone)
    write(task, root, photos(9, "new") | {"a copy": images[min(held)]})
    resumed = small(task, root, val_fraction=0.3, split_seed=1)
    early_set = resumed.val_sets[0]  # as a model's metric may hold it
    fit(resumed, checkpoint, max_epochs=2)
    assert sides(resumed) == (trained - set(gone) | photos(9, "new").keys(), held)
    assert names_in(early_set) == held


def test_another_fold_starts_afresh_after_a_checkpoint_was_loaded(tmp_path):
    root = write("classification", tmp_path / "data", photos(12))
    dm = small("classification", root, folds=3)
    trainer().test(Recorder(), dm, ckpt_path=checkpoint_of(dm, tmp_path / "last.ckpt"), verbose=False)
    dm.fold = 1
    assert sides(dm) == sides(small("classification", root, folds=3, fold=1))


def alone(task, state, folder, **options):
    """As `visionfeed test CKPT DIR` makes it."""
    dm = load(task, folder, test_dataset=folder, **options)
    for name, value in arguments_from(state["description"], dm.task_description, Path("last.ckpt")).items():
        setattr(dm, name, value)
    keep_out_trained_images(dm, state)
    return dm


def test_a_checkpoint_is_tested_only_on_images_that_it_has_not_seen(task, tmp_path):
    images = photos(12)
    root = write(task, tmp_path / "data", images)
    trained, held = sides(dm := small(task, root, val_fraction=0.3))
    fit(dm, max_steps=1)
    state = dm.state_dict()
    moved = shutil.move(root, tmp_path / "moved")
    assert names_in(*alone(task, state, moved).test_sets) == held

    namesakes = {name: (picture(name + "?"), label) for name, (_, label) in images.items()}  # also of the same size
    assert names_in(*alone(task, state, write(task, tmp_path / "other", namesakes)).test_sets) == images.keys()

    remove(moved, held)
    with refused("leak", moved):
        _ = alone(task, state, moved).test_sets
    assert not any(name in json.dumps(state["stream"]) for name in trained)


@pytest.fixture(scope="module")
def earlier_data(tmp_path_factory):
    return {task: earlier_runs.write(task, tmp_path_factory.mktemp(task)) for task in TASKS}


@pytest.mark.parametrize("name", EARLIER)
def test_a_loader_of_an_earlier_release_goes_on_with_its_files_and_its_hold_out(name, earlier_data):
    _, task, options = name.split("/")
    run, state = EARLIER[name], EARLIER[name]["state"]
    for _ in range(2):  # the second time from the state that this release has made of it
        dm = load(task, earlier_data[task], **earlier_runs.OPTIONS[options])
        loader, validation = dm.train_dataloader(), dm.val_dataloader()
        loader.load_state_dict(state)
        assert [loader.dataset.path(index).stem for index in next(iter(loader))["index"]] == run["following"]
        assert sorted(names_in(validation.dataset)) == run["held_out"]
        state = loader.state_dict() | {"batches": 1}
        assert state["version"] == 3


def test_an_earlier_hold_out_that_cannot_be_found_again_is_an_error(earlier_data, tmp_path):
    root = write("classification", shutil.copytree(earlier_data["classification"], tmp_path / "data"), photos(1, "new"))
    state = EARLIER["0.2.0/classification/default"]["state"] | {"epoch": 1, "batches": 0}
    with pytest.raises(DatasetError, match="val_dataset"):
        load("classification", root).train_dataloader().load_state_dict(state)
    other = write("classification", tmp_path / "val", photos(2, "val"))
    loader = load("classification", root, val_dataset=other).train_dataloader()
    loader.load_state_dict(state)
    assert len(next(iter(loader))["index"]) == 2


@pytest.mark.parametrize("options", ["default", "folds"])
def test_a_checkpoint_of_the_second_release_is_tested_on_its_hold_out(task, options, earlier_data, tmp_path):
    run = EARLIER[f"0.2.0/{task}/{options}"]
    state = load(task, earlier_data[task]).state_dict()
    state |= {"version": 2, "stream": run["state"], "selection": run["state"]["selection"]}
    held = set(run["held_out"])
    copies = {name for name in held if {f"{name} copy", name.removesuffix(" copy")} & originals() - held}
    assert names_in(*alone(task, state, earlier_data[task]).test_sets) == held - copies
    with warned("leak", tmp_path, "--data.val_fraction"):
        assert len(alone(task, state, write(task, tmp_path, photos(6, "other"))).test_sets[0]) == 6


def originals():
    """The names of the files that are there twice."""
    return {name + ending for name in photos(4) for ending in ("", " copy")}


def with_sizes_of_their_own(root):
    """As photos have them. What follows the end of a PNG is not read."""
    for number, path in enumerate(sorted(root.rglob("*.png")), 1):
        path.write_bytes(path.read_bytes() + bytes(number))
    return root


@pytest.mark.parametrize("is_large", [False, True])
def test_a_renamed_copy_of_a_training_image_is_not_scored_later(is_large, tmp_path, monkeypatch):
    """Of a large dataset, it takes the original to tell."""
    if is_large:
        monkeypatch.setattr("visionfeed.core.listing.splits.stored._MOST_SAMPLED", 0)
    root = with_sizes_of_their_own(write("classification", tmp_path / "data", photos(8)))
    fit(dm := small("classification", root, val_fraction=0), max_steps=1)
    later = write("classification", tmp_path / "later", photos(2, "later"))
    shutil.copy(min(root.glob("cat/*")), later / "cat/renamed.png")
    beside = small("classification", root, val_fraction=0, test_dataset=later)
    beside.load_state_dict(dm.state_dict())
    assert names_in(*beside.test_sets) == photos(2, "later").keys()
    if not is_large:
        assert names_in(*alone("classification", dm.state_dict(), later).test_sets) == photos(2, "later").keys()


def test_a_trained_namesake_in_another_dataset_does_not_join_the_hold_out(tmp_path):
    names = [*photos(12)]
    roots = [
        write("classification", tmp_path / it, dict(zip(names, photos(12, it).values(), strict=True))) for it in "ab"
    ]

    def paths(dm):
        sets = dm.train_set, *dm.val_sets
        return [{dataset.path(index) for index in range(len(dataset))} for dataset in sets]

    def patient(record):
        return Path(record.image).parts[-3] + Path(record.image).stem

    fit(dm := small("classification", roots, val_fraction=0.3, group_by=patient), max_steps=1)
    resumed = small("classification", roots, val_fraction=0.3, group_by=patient)
    resumed.load_state_dict(dm.state_dict())
    assert paths(resumed) == paths(dm)
