"""What the commands print, on a terminal and into a log."""

import logging
import os
import re
import shlex
import warnings
from pathlib import Path

import pytest
import yaml
from PIL import Image

from _visionfeed_help import TRAINING, short_help, usual_flags
from tests.helpers import layouts
from tests.helpers.files import write, xml
from tests.helpers.harness import epochs, make
from tests.helpers.processes import needs_fork, started, succeeds
from tests.helpers.runs import BEST, QUIET, SMALL, TINY, fit, run
from visionfeed import DatasetWarning
from visionfeed.cli import messages
from visionfeed.core.listing import rules
from visionfeed.tasks import DATAMODULES


@pytest.mark.parametrize("words", [[command] for command in TRAINING] + [["fit", task] for task in DATAMODULES])
def test_the_short_help_fits_a_screen(words):
    lines = short_help([*words, "--help"]).splitlines()
    assert len(lines) < 24
    assert max(map(len, lines)) < 80


def words_of(flags):
    return [word for flag in flags for word in shlex.split(flag)]


def test_the_flags_of_fits_help_take_effect(task, generated, capsys):
    flags = [flag for flag in usual_flags("fit", task) if not flag.endswith(".ckpt")]
    with pytest.raises(SystemExit) as caught:
        run("fit", task, generated[task], *words_of(flags), "--init_from=null", "--ckpt_path=null")
    assert caught.value.code == 0
    config = yaml.safe_load(capsys.readouterr().out)
    for flag, value in (shlex.split(flag) for flag in flags if " " in flag):
        section = config
        for key in flag.removeprefix("--").split("."):
            section = section.get("init_args", section)[key]
        assert section in (value, yaml.safe_load(value)), flag


def test_the_flags_of_the_other_commands_exist(capsys):
    root = layouts.class_folders(Path("data").absolute())
    fit("classification", root, "--data.steps_per_epoch=1")
    long = "--config=lightning_logs/version_0/config.yaml", f"--ckpt_path={BEST}"
    for command, arguments in {"validate": long, "test": [BEST, root], "predict": [BEST, root]}.items():
        flags = [flag for flag in usual_flags(command) if "class_map" not in flag]
        run(command, *arguments, *words_of(flags), "--trainer.devices=1", *QUIET)
    assert Path("out/data.csv").is_file()
    assert Path("report/index.html").is_file()
    with pytest.raises(SystemExit):
        run("test", "--help-all")
    assert "--trainer.gradient_clip_val" in capsys.readouterr().out


def with_a_stray_box(root):
    """Its annotations declare no size, so that each listing and each decoding finds a box outside."""
    root.mkdir()
    for number in range(8):
        Image.new("RGB", (60, 40), (30 * number, 0, 0)).save(root / f"{number}.png")
        text = re.sub("<size>.*</size>", "", xml(("a", 5, 5, 40, 30), *[("a", 70, 5, 90, 30)] * (number == 3)))
        write(root, {f"{number}.xml": text})
    Image.new("RGB", (60, 40)).save(root / "unlabelled.png")
    return root


def test_fit_lists_once_says_each_thing_once_and_logs_a_line_for_each_epoch(monkeypatch, caplog, capsys):
    surveyed, survey = [], rules.survey
    monkeypatch.setattr(
        rules, "survey", lambda source, split, vet: surveyed.append(split) or survey(source, split, vet)
    )
    flags = *TINY, *SMALL["detection"], *QUIET[:2], "--report=false", "--trainer.max_epochs=2", "--data.cache=cache"
    with caplog.at_level(logging.INFO), pytest.warns(DatasetWarning) as caught:
        run("fit", "detection", with_a_stray_box(Path("data")), *flags)
    assert len(surveyed) == 1
    assert any(Path("cache").rglob("*.*"))
    assert sorted(Path(it.message.path).name for it in caught if it.category is DatasetWarning) == [
        "3.png",
        "unlabelled.png",
    ]
    assert len(set(caplog.messages)) == len(caplog.messages)
    assert not re.search("read as|samples|Tip", caplog.text)
    out, err = capsys.readouterr()
    assert re.findall(r"(?m)^Epoch (\d)/2  \S+  train_loss \S+  holdout/voc_map \S+$", out) == ["1", "2"]
    assert not re.search("[\r\x1b━]", out + err)


@needs_fork
def test_a_loaders_workers_give_a_warning_once(generated):
    def doubting(sample):
        warnings.warn(DatasetWarning("a.png", "is odd", "Look at it"), stacklevel=1)
        return sample

    loader = make("classification", generated, num_workers=2, transform=doubting).train_dataloader()
    loader.multiprocessing_context = "fork"
    with pytest.warns(DatasetWarning) as caught:
        epochs(loader, 3)
    assert [it.message.path for it in caught if it.category is DatasetWarning] == ["a.png"]


@needs_fork
def test_ranks_give_a_warning_once(capfd):
    def rank(own):
        warnings.simplefilter("always")
        warnings.showwarning = lambda message, *_: os.write(2, f"{message}\n".encode())
        with messages.each_once():
            for text in ("of all", own):
                warnings.warn(text, stacklevel=1)

    with messages.each_once():
        folder = os.environ["VISIONFEED_SAID"]
        ranks = [started(rank, "of one", LOCAL_RANK="1"), started(rank, "of another", LOCAL_RANK="2")]
        assert all(map(succeeds, ranks))
    assert sorted(capfd.readouterr().err.splitlines()) == ["of all", "of another", "of one"]
    assert not os.path.exists(folder)
