"""The Trainer's options, on one device."""

import random
from collections import Counter

import numpy as np
import pytest
import torch
from lightning.fabric import Fabric
from lightning.pytorch import Callback
from lightning.pytorch.tuner import Tuner

from tests.harness import Recorder, epochs, fit, make, noisy, trainer
from visionfeed.classification import ClassFolders
from visionfeed.segmentation import Cityscapes


@pytest.fixture
def new(generated):
    return lambda **options: make("classification", generated, **{"global_batch_size": 3} | options)


@pytest.mark.parametrize("workers", [0, 1])
def test_loading_leaves_the_global_generators_alone(new, workers, tmp_path):
    def draws():
        return torch.rand(()).item(), np.random.random(), random.random()

    def seed():
        return torch.manual_seed(1), np.random.seed(1), random.seed(1)

    seed()
    expected = draws()
    seed()
    dm = new(num_workers=workers, transform=noisy, eval_transform=noisy, cache=tmp_path)
    epochs(dm.train_dataloader()), epochs(dm.test_dataloader())
    assert draws() == expected


def test_max_steps_runs_through_epochs(new):
    assert fit(new(), max_steps=10).steps == epochs(new().train_dataloader(), 3)[:10]


def test_overfit_batches_repeats_its_batch(new):
    assert fit(new(), overfit_batches=1, max_epochs=3).steps == epochs(new().train_dataloader(), 1)[:1] * 3


def test_limits_and_fast_dev_run_take_the_start_of_each_epoch(new):
    stream = epochs(new().train_dataloader())
    model = fit(new(val_fraction=0.3, steps_per_epoch=4), fast_dev_run=True)
    assert (len(model.steps), len(model.evaluated)) == (1, 2)
    assert fit(new(num_workers=1), limit_train_batches=2, max_epochs=2).steps == stream[:2] + stream[4:6]
    assert len(fit(new(val_fraction=0.3), limit_val_batches=1, max_epochs=2).evaluated) == 4


def test_a_second_fit_goes_on_and_a_second_trainer_starts_again(new):
    stream, dm, model, first = (
        epochs(new().train_dataloader(), 3),
        new(num_workers=1),
        Recorder(),
        trainer(max_epochs=1),
    )
    first.fit(model, dm)
    first.fit_loop.max_epochs = 3
    first.fit(model, dm)
    assert model.steps == stream
    assert fit(dm, max_epochs=3).steps == stream


def test_reloading_and_peeking_leave_the_stream_alone(new):
    class Peek(Callback):
        def on_train_epoch_end(self, trainer, model):
            next(iter(trainer.datamodule.train_dataloader()))

    model = fit(new(), max_epochs=3, reload_dataloaders_every_n_epochs=1, callbacks=[Peek()])
    assert model.steps == epochs(new().train_dataloader(), 3)


def test_the_tuner_sets_the_batch_size_and_training_starts_at_the_start(new, tmp_path):
    dm, model, tuned = new(), Recorder(), trainer(max_epochs=1, default_root_dir=tmp_path)
    size = Tuner(tuned).scale_batch_size(model, datamodule=dm, max_trials=2, steps_per_trial=1)
    model.steps.clear()
    tuned.fit(model, dm)
    assert size > 3
    assert model.steps == epochs(new(batch_size=size).train_dataloader(), 1)


def test_bf16_mixed_changes_no_batch(task, generated):
    model = fit(make(task, generated), precision="bf16-mixed", max_epochs=1)
    assert model.steps == epochs(make(task, generated).train_dataloader(), 1)


def test_bf16_true_trains_and_warns_where_labels_are_floats(task, generated, recwarn):
    assert fit(make(task, generated), precision="bf16-true", max_epochs=1).weight.isfinite().all()
    assert any("use bf16-mixed" in str(it.message) for it in recwarn) == (task in ("detection", "stereo"))


def test_fabric_gets_the_stream_and_resumes(new):
    stream, fabric, loader = epochs(new().train_dataloader(), 3), Fabric(accelerator="cpu"), new().train_dataloader()
    wrapped = fabric.setup_dataloaders(loader)
    assert epochs(wrapped, 1) == stream[:4]
    next(iter(wrapped))
    resumed = new().train_dataloader()
    resumed.load_state_dict(loader.state_dict())
    assert epochs(fabric.setup_dataloaders(resumed), 2) == stream[5:]


def test_set_epoch_chooses_the_pass(new):
    loader = new().train_dataloader()
    loader.set_epoch(2)
    assert epochs(loader, 1) == epochs(new().train_dataloader(), 3)[8:]


def test_balanced_sampling_gives_classes_and_their_images_equal_turns(generated, tmp_path):
    images = sorted(generated["classification"].rglob("*.jpg"))
    for number, name in enumerate("aaaaaaaaaabbc"):
        (tmp_path / name).mkdir(exist_ok=True)
        (tmp_path / name / f"{number}.jpg").symlink_to(images[number])
    loader = make("classification", {"classification": ClassFolders(tmp_path)}, balanced=True).train_dataloader()
    seen = Counter(index for _ in range(5) for batch in loader for index in batch["index"].tolist())
    assert [seen[index] for index in range(13)] == [2] * 10 + [10, 10, 20]


def test_several_evaluation_sets_keep_their_own_loaders(generated):
    roots = {"segmentation": Cityscapes(generated["segmentation"], val=["val", "train"])}
    loaders = make("segmentation", roots).val_dataloader()
    assert [(loader.dataset.name, len(loader)) for loader in loaders] == [("val", 3), ("train", 7)]
