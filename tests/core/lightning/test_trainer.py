"""The Trainer's options, on one device."""

import random
from collections import Counter

import numpy as np
import pytest
import torch
from lightning.fabric import Fabric
from lightning.pytorch import Callback, seed_everything
from lightning.pytorch.strategies import SingleDeviceStrategy
from lightning.pytorch.tuner import Tuner

from tests.helpers.harness import Recorder, epochs, fit, make, noisy, trainer
from tests.helpers.refusals import refused
from visionfeed import ClassificationDataModule
from visionfeed.classification import ClassFolders, FineGrained
from visionfeed.core.lightning.placement import Placement
from visionfeed.core.loading import delivery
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
    for data in (new(), new().train_dataloader()):
        assert fit(data, overfit_batches=1, max_epochs=3).steps == epochs(new().train_dataloader(), 1)[:1] * 3


def test_a_step_that_takes_the_iterator_gets_every_batch(new):
    class Fetching(Recorder):
        def training_step(self, dataloader_iter):
            return super().training_step(next(dataloader_iter)[0])

    for data in (new(), new().train_dataloader()):
        trainer(max_epochs=2).fit(model := Fetching(), data)
        assert model.steps == epochs(new().train_dataloader())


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


@pytest.mark.parametrize("argument", ["batch_size", "global_batch_size"])
def test_the_tuner_tries_the_sizes_that_it_sets_up_to_that_of_the_data(new, tmp_path, argument):
    dm, model = new(), Recorder()
    tuner = Tuner(trainer(max_epochs=1, default_root_dir=tmp_path))
    found = tuner.scale_batch_size(model, datamodule=dm, steps_per_trial=1, batch_arg_name=argument)
    assert [len(step) for step in model.steps] == [2, 4, 8, 14]
    assert found == len(fit(dm, max_steps=1).steps[0]) == 14


def test_the_tuner_scales_evaluation_batches(generated, tmp_path):
    dm = make("segmentation", generated, eval_batch_size=None)
    tuner = Tuner(trainer(default_root_dir=tmp_path))
    tuner.scale_batch_size(Recorder(), datamodule=dm, method="validate", batch_arg_name="eval_batch_size")
    assert len(dm.val_dataloader()) == 1


def test_bf16_mixed_changes_no_batch(task, generated):
    model = fit(make(task, generated), precision="bf16-mixed", max_epochs=1)
    assert model.steps == epochs(make(task, generated).train_dataloader(), 1)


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


def test_a_tested_checkpoints_seed_does_not_stick(new, tmp_path):
    dm = new()
    for seed in (1, 2):
        seed_everything(seed)
        model, run = Recorder(), trainer(max_epochs=1)
        run.fit(model, dm)
        run.save_checkpoint(tmp_path / "last.ckpt")
        run.test(model, dm, ckpt_path=tmp_path / "last.ckpt")
        assert model.steps == epochs(new(seed=seed).train_dataloader(), 1)


class Birds(ClassificationDataModule):
    def __init__(self, root, seed):
        super().__init__(root, recipe=FineGrained(crop=24), batch_size=np.int64(3), seed=np.int64(seed), num_workers=0)
        self.save_hyperparameters()


def test_a_subclass_saves_its_own_arguments_and_resumes(generated, tmp_path):
    root, run = str(generated["classification"]), trainer(max_steps=2)
    run.fit(Recorder(), Birds(root, 3))
    run.save_checkpoint(tmp_path / "last.ckpt")
    assert dict(run.datamodule.hparams) == {"root": root, "seed": 3}
    assert (
        fit(Birds(root, 3), tmp_path / "last.ckpt", max_epochs=1).steps == fit(Birds(root, 3), max_epochs=1).steps[2:]
    )


def test_beside_a_longer_loader_it_starts_again_with_new_draws(new):
    class Combining(Recorder):
        def training_step(self, batch):
            return super().training_step(batch["ours"])

    dm, model = new(), Combining()
    loader = dm.train_dataloader
    dm.train_dataloader = lambda: {"ours": loader(), "other": list(range(10))}
    trainer(max_epochs=2).fit(model, dm)
    assert len({tuple(step) for step in model.steps}) == 20


def test_arguments_that_are_set_later_apply(new):
    dm, recipe = new(), FineGrained(crop=16, mean=(0, 0, 0))
    dm.setup()
    dm.recipe, dm.val_fraction = recipe, 0.3
    assert epochs(dm.train_dataloader()) == epochs(new(recipe=recipe, val_fraction=0.3).train_dataloader())


def test_a_plain_loop_refuses_another_seed_inside_an_epoch(new):
    next(iter(loader := new(seed=1).train_dataloader()))
    resumed = new(seed=2).train_dataloader()
    resumed.load_state_dict(loader.state_dict())
    with refused("checkpoint", "cub", "seed", 1, 2):
        next(iter(resumed))


def test_prediction_on_the_validation_split_has_no_labels(generated):
    assert set(next(iter(make("segmentation", generated).predict_dataloader()))) == {
        "image",
        "size",
        "original_size",
        "index",
    }


def test_device_0_is_a_gpu(new, monkeypatch):
    monkeypatch.setattr(torch, "device", lambda name: name)
    assert Placement(new(device=0)).device == 0


def test_a_bare_loader_finishes_on_the_device_of_the_trainer_that_fetches_from_it(new, monkeypatch):
    class Peeking(Recorder):
        def on_test_start(self):
            next(iter(loader))

    def deliver(arrays, recipe, compact, device, memory):
        devices.append(device)
        return delivery.deliver(arrays, recipe, compact, torch.device("cpu"), memory)

    devices, loader, trainers_device = [], new().test_dataloader(), torch.device("cpu", 0)
    monkeypatch.setattr("visionfeed.core.loading.pool.deliver", deliver)
    trainer(strategy=SingleDeviceStrategy(trainers_device), limit_test_batches=1).test(Peeking(), loader, verbose=False)
    assert devices == [torch.device("cpu"), trainers_device]
