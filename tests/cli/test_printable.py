"""Class and file names reach the terminal as text."""

import logging
import os

import pytest
from lightning.pytorch import LightningModule
from PIL import Image

from tests.helpers import cases
from tests.helpers.runs import error_of
from visionfeed import ClassificationDataModule, DatasetError, DatasetWarning
from visionfeed.errors import BadArgument, printable

CODES = "\x1b[2J\x9b1m\r\x07\u202e\udcff"
SPELT_OUT = r"\x1b[2J\x9b1m\r\x07\u202e\udcff"


def test_only_control_codes_change():
    ordinary = "größe 猫\u3000[red] 10.15\u202fAM C:\\data"
    assert printable(ordinary + CODES + "\n") == ordinary + SPELT_OUT + r"\n"


@pytest.mark.parametrize("kind", [DatasetError, DatasetWarning])
def test_a_message_spells_them_out_and_its_path_stays_usable(kind):
    problem = kind(CODES, CODES, CODES)
    assert (str(problem), problem.path) == (f"{SPELT_OUT}: {SPELT_OUT}. {SPELT_OUT}.", CODES)
    assert str(BadArgument(f"{CODES}\nnext")) == f"{SPELT_OUT}\nnext"


@pytest.mark.parametrize("stage", ["validate", "test"])
def test_the_table_of_scores_has_no_markup(stage, generated, capsys):
    names = ["ap/light [red]", "ap/[/b]", "ap/:cat:", "ap/\x1b[2J", "ap/" + "a very long name " * 8 + "ends"]

    class Scorer(LightningModule):
        def validation_step(self, batch):
            self.log_dict({name: number / 4 for number, name in enumerate(names)}, batch_size=1)

        test_step = validation_step

    getattr(cases.trainer(), stage)(Scorer(), cases.datamodule("classification", generated).val_dataloader())
    rows = [line.strip().rsplit(maxsplit=1) for line in capsys.readouterr().out.splitlines() if line.startswith("  ")]
    assert {name: float(value) for name, value in rows} == {printable(name): n / 4 for n, name in enumerate(names)}


@pytest.mark.skipif(os.name == "nt", reason="Windows has no such file names")
@pytest.mark.filterwarnings("ignore")
def test_set_up_and_the_command_spell_out_a_folders_name(tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(tmp_path)
    root = tmp_path / "a\x1b[2J"
    for shade, name in enumerate(["cat", "dog"]):
        (root / name).mkdir(parents=True)
        for number in range(5):
            Image.new("RGB", (8, 8), (shade, number, 0)).save(root / name / f"{number}.png")
    with caplog.at_level(logging.INFO):
        ClassificationDataModule(root).setup()
    (root / "cat/0.png").write_text("no image")
    said = [*caplog.messages, error_of("stats", "classification", root, "--data.val_fraction=0")]
    assert r"a\x1b[2J" in " ".join(caplog.messages)
    assert r"a\x1b[2J/cat/0.png" in said[-1]
    assert "\x1b" not in "".join(said)
