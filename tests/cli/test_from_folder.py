"""`fit TASK DIR`."""

import logging
import shutil
from pathlib import Path

import pytest
import timm
import torch
from PIL import Image

from tests.helpers import layouts
from tests.helpers.refusals import mentions_all
from tests.helpers.runs import BEST, QUIET, SMALL, TINY, error_of, fit, load, run, saved_config
from visionfeed.cli import command_line, data, training
from visionfeed.models import ClassificationModel

LAST = BEST.replace("best", "last")


def class_folders(root, names, count):
    for shade, name in enumerate(names):
        Path(root, name).mkdir(parents=True)
        for number in range(count):
            Image.new("RGB", (40, 40), (80 * shade, number, 0)).save(Path(root, name, f"{number}.png"))
    return root


def same_weights(first, second):
    return all(torch.equal(tensor, second["state_dict"][name]) for name, tensor in first["state_dict"].items())


def test_it_begins_with_the_data_ends_with_the_scores_and_its_config_repeats_it(generated, capsys, caplog):
    root = generated["classification"]
    with caplog.at_level(logging.INFO):
        fit("classification", root, "--data.val_fraction=0.2")
    assert caplog.messages[0].splitlines() == [
        f"Layout      CUB, at {root}",
        "Classes     3 (001.Cardinal, 002.Bunting, 003.Goldfinch)",
        "Training    11 images",
        "Validation  3 images, held out of training",
        "Test        5 images in test",
    ]
    *_, saved, held_out, tested, following = capsys.readouterr().out.splitlines()
    assert (saved, following) == (f"Saved {Path(BEST)}", f"Next: visionfeed predict {Path(BEST)} PHOTOS")
    assert held_out.split()[0] == "holdout/top1"

    run("fit", "--config=lightning_logs/version_0/config.yaml")
    assert same_weights(load(), load(BEST.replace("_0", "_1")))
    again = training.TrainingCLI(["test", "--config=lightning_logs/version_0/config.yaml", f"--ckpt_path={BEST}"])
    assert tested.split() == ["test/top1", f"{again.trainer.callback_metrics['test/top1']:.3f}"]


@pytest.mark.parametrize(
    ("images", "flags", "expected"),
    [
        (1, [], {"batch_size": 2, "steps_per_epoch": 8}),
        (3, [], {"batch_size": 3, "steps_per_epoch": 8}),
        (24, [], {"batch_size": 6, "steps_per_epoch": 8}),
        (130, [], {"batch_size": 16, "steps_per_epoch": None}),
        (24, ["--data.batch_size=2"], {"batch_size": 2, "steps_per_epoch": None}),
        (24, ["--data.global_batch_size", "12"], {"batch_size": None, "global_batch_size": 12}),
        (24, ["--config={data: {init_args: {global_batch_size: 12}}}"], {"batch_size": None, "global_batch_size": 12}),
        (24, ["--data.steps_per_epoch=3"], {"steps_per_epoch": 3}),
    ],
)
def test_the_batch_shrinks_to_the_data_unless_it_is_given(images, flags, expected, monkeypatch):
    commands = []
    monkeypatch.setattr(training, "run", lambda args, listed: commands.append(args))
    class_folders("data", ["a"], images)
    run("fit", "ClassFolders", "data", "--data.val_fraction=0", *flags)
    (command,) = commands
    data_flags, _ = command_line.split_section(command, "data")
    dm = data.from_configs(command_line.values_of(command, "--config"), data_flags)
    assert {name: getattr(dm, name) for name in expected} == expected


@pytest.mark.parametrize(
    ("scores", "flag", "best_epoch"),
    [
        ([0.2, 0.9, 0.9, 0.5], "--best.metric=top1", 2),
        ([0.5, 0.1, 0.3], "--best.metric=loss", 1),
        ([0.5, 0.1, 0.3], "--best.mode=min", 1),
        ([torch.nan] * 2, "--best.metric=top1", 1),
    ],
)
def test_the_best_checkpoint_is_the_last_of_the_best_scores(scores, flag, best_epoch, monkeypatch):
    def log_the_score(model):
        score = scores[min(model.current_epoch, len(scores) - 1)]
        model.log_dict({"holdout/top1": score, "holdout/loss": score})

    monkeypatch.setattr(ClassificationModel, "on_validation_epoch_end", log_the_score)
    flags = f"--trainer.max_epochs={len(scores)}", flag, "--data.steps_per_epoch=1"
    fit("classification", class_folders("data", "ab", 5), *flags)
    assert (load()["epoch"], load(LAST)["epoch"]) == (best_epoch, len(scores) - 1)


@pytest.mark.parametrize("flag", ["--data.val_fraction=0", "--trainer.limit_val_batches=0"])
def test_without_validation_the_best_is_the_last(flag):
    fit("classification", class_folders("data", "ab", 5), "--trainer.max_epochs=2", "--data.steps_per_epoch=1", flag)
    assert load()["epoch"] == 1
    assert same_weights(load(), load(LAST))


def test_a_users_own_checkpointing_wins():
    own = "--trainer.callbacks=ModelCheckpoint", "--trainer.callbacks.filename=mine"
    fit("classification", class_folders("data", "ab", 5), "--data.steps_per_epoch=1", *own)
    fit("classification", "data", "--data.steps_per_epoch=1", "--trainer.enable_checkpointing=false")
    assert [path.name for path in Path().rglob("*.ckpt")] == ["mine.ckpt"]


def test_another_recipe_has_its_own_defaults_and_a_model_comes_from_the_working_folder(generated, capsys):
    Path("my_detector.py").write_text("from visionfeed import models\nclass Mine(models.DetectionModel): ...")
    flags = "--data.recipe=SSD", "--model=my_detector.Mine", "--data.steps_per_epoch=1", "--data.batch_size=2"
    run("fit", "detection", layouts.coco(Path("data")), *QUIET, *flags, *TINY, "--model.max_boxes=5")
    assert saved_config()["data"]["init_args"]["recipe"]["init_args"]["size"] is None
    assert "Next: visionfeed predict --config " in capsys.readouterr().out


@pytest.mark.parametrize(("classes", "keeps_its_classifier"), [("ab", True), ("cd", False), ("abc", False)])
def test_init_from_keeps_the_weights_that_still_mean_something(classes, keeps_its_classifier):
    fit("classification", class_folders("first", "ab", 2), "--data.steps_per_epoch=1")
    unmoving = "--optimizer.lr=0", "--trainer.max_epochs=1", "--data.steps_per_epoch=1"
    second = class_folders("second", classes, 2)
    run("fit", "classification", second, "--init_from", BEST, *QUIET, *SMALL["classification"], *unmoving)
    before, after = load()["state_dict"], load(BEST.replace("_0", "_1"))["state_dict"]
    assert torch.equal(before["network.conv1.0.weight"], after["network.conv1.0.weight"])
    assert torch.equal(before["network.fc.weight"], after["network.fc.weight"]) == keeps_its_classifier
    assert len(after["network.fc.weight"]) == len(classes)


def test_init_from_refuses_another_network_and_resuming_ignores_it(generated):
    fit("classification", class_folders("data", "ab", 2), "--data.steps_per_epoch=1")
    other_network = error_of("fit", "classification", "data", "--init_from", BEST, "--model.backbone=test_vit", *QUIET)
    assert "has weights for only 0% of this model" in other_network
    assert "was trained for classification" in error_of("fit", "stereo", generated["stereo"], "--init_from", BEST)

    config = "--config=lightning_logs/version_0/config.yaml"
    run("fit", config, "--init_from=moved.ckpt", f"--ckpt_path={LAST}", "--trainer.max_epochs=2")
    assert load(LAST.replace("_0", "_1"))["global_step"] == 2


@pytest.mark.parametrize(
    ("args", "mentions"),
    [
        ("detektion empty", ["'detektion'", "detection?"]),
        ("classification birds --config cub_finegrained", ["config", "`dataset`"]),
        ("classification birds --config bare.yaml", ["config", "`dataset`"]),
        ("--config bare.yaml --data.dataset.root birds", ["plain path", "--data.dataset"]),
        ("empty", ["task", "one folder"]),
        ("detection empty", ["empty: is empty"]),
        ("segmentation boxes", ["VOCDetection", "detection"]),
        ("detection birds", ["detection", "CUB", "classification"]),
        ("classification birds --model.backbone resnet81", ["timm", "'resnet81'", "resnet18"]),
        ("classification birds --model.backbone resnet18.a9", ["timm", "'resnet18.a9'"]),
        ("classification birds --best.metric mine " + " ".join(TINY + QUIET), ["holdout/mine", "holdout/top1"]),
    ],
)
def test_a_mistake_gets_its_remedy(args, mentions, generated):
    Path("empty").mkdir()
    Path("bare.yaml").write_text("data: {class_path: ClassificationDataModule, init_args: {dataset: other}}")
    shutil.copytree(generated["classification"], "birds")
    layouts.xml(Path("boxes").absolute())
    assert mentions_all(error_of("fit", *args.split()), *mentions)


def test_a_backbone_that_cannot_be_downloaded_gets_remedies_that_work(generated, monkeypatch):
    def unreachable(*args, **kwargs):
        raise ConnectionError("no route")

    monkeypatch.setattr(timm.models._builder, "load_state_dict_from_hf", unreachable)
    root, pretrained = generated["classification"], "--model.pretrained=true"
    message = error_of("fit", "classification", root, *TINY, pretrained)
    assert mentions_all(message, "test_resnet", "ConnectionError: no route")
    assert "--model.backbone_args '{pretrained_cfg_overlay: {file: PATH}}'" in message

    weights = timm.create_model("test_resnet").state_dict()
    torch.save(weights, "weights.pth")
    from_file = "--model.backbone_args={pretrained_cfg_overlay: {file: weights.pth}}"
    fit("classification", root, pretrained, from_file, "--optimizer.lr=0", "--data.steps_per_epoch=1")
    assert torch.equal(load()["state_dict"]["network.conv1.0.weight"], weights["conv1.0.weight"])
    Path("weights.pth").unlink()
    run("predict", BEST, next(root.rglob("*.jpg")), *QUIET)


def test_each_of_several_sets_is_scored_on_one_line(generated, capsys):
    root = generated["classification"]
    fit("classification", root, f"--data.test_dataset=[{root}, {root}]", "--data.val_fraction=0")
    ending = capsys.readouterr().out.partition("Saved ")[2]
    names = [line.split()[0] for line in ending.splitlines()[1:-1]]
    assert len(names) == len(set(names)) == 2
