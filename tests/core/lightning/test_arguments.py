"""The DataModule as an object: its hyperparameters, and arguments that are named or set later."""

import pytest
import torch
from lightning.pytorch import Callback
from lightning.pytorch.loggers import CSVLogger

from tests.helpers.harness import RECIPES, TASKS, Recorder, epochs, fit, make, noisy, trainer
from tests.helpers.refusals import bad_argument
from visionfeed import DatasetError


def saved(dm, path, **options):
    run = trainer(max_steps=1, **options)
    run.fit(Recorder(), dm)
    run.save_checkpoint(path)
    return path


def test_a_checkpoint_restores_the_arguments(task, generated, tmp_path):
    source = make(task, generated)._catalog.training_sources()[0]
    dm = make(task, {task: [source]}, seed=3, split_seed=7, global_batch_size=3, download_from="https://key@mirror")
    path = saved(dm, tmp_path / "last.ckpt")
    assert "key@" not in str(torch.load(path, weights_only=True))
    restored = type(dm).load_from_checkpoint(path)
    assert (restored.split_seed, type(restored.recipe)) == (7, type(dm.recipe))
    assert epochs(restored.train_dataloader()) == epochs(dm.train_dataloader())


def test_ones_own_code_must_be_given_again(generated, tmp_path):
    dm = make("classification", generated, transform=noisy)
    path = saved(dm, tmp_path / "last.ckpt")
    with pytest.raises(DatasetError, match="transform is your own noisy"):
        type(dm).load_from_checkpoint(path).train_dataloader()
    assert len(type(dm).load_from_checkpoint(path, transform=noisy).train_dataloader()) == 2


def test_loggers_get_the_arguments_beside_a_models_of_the_same_name(generated, tmp_path):
    model, logger = Recorder(), CSVLogger(tmp_path)
    model.save_hyperparameters({"seed": 99})
    trainer(max_steps=1, logger=logger).fit(model, make("classification", generated, split_seed=7))
    assert (logger.experiment.hparams["seed"], logger.experiment.hparams["split_seed"]) == (99, 7)


@pytest.mark.parametrize("name", sorted(RECIPES.keys() - {"FineGrained448"}))
def test_a_recipe_may_be_given_by_its_name(name):
    task, recipe = RECIPES[name]
    dm = TASKS[task][0]("somewhere", recipe=name)
    assert dm.recipe == type(recipe)()
    assert repr(dm) == f"{type(dm).__name__}('somewhere')"


def test_a_recipe_set_during_a_run_is_refused_unless_the_loaders_are_made_again(generated):
    sides = []

    class Growing(Callback):
        def on_train_batch_start(self, run, model, batch, _):
            sides.append(batch["image"].shape[-1])

        def on_train_epoch_end(self, run, model):
            run.datamodule.recipe = type(run.datamodule.recipe)(crop=32)

    with bad_argument("recipe", "reload_dataloaders_every_n_epochs=1"):
        fit(make("classification", generated), max_epochs=2, callbacks=Growing())
    sides.clear()
    fit(make("classification", generated), max_epochs=2, callbacks=Growing(), reload_dataloaders_every_n_epochs=1)
    assert sides == [24, 24, 32, 32]
