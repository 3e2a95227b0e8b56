"""With a config, a checkpoint is still only data, and it is needed."""

import functools
import http.server
import sys
import threading
from pathlib import Path

import pytest
import torch
from lightning.pytorch.callbacks import ModelCheckpoint

from tests.helpers.refusals import refused
from tests.helpers.runs import BEST, QUIET, error_of, fit, load, run
from visionfeed.cli.stored_arguments import arguments_to_restore
from visionfeed.cli.training import TrainingCLI
from visionfeed.core.lightning.checkpoint_file import load_checkpoint
from visionfeed.models import ClassificationModel


class Trap:
    def __reduce__(self):
        return Path.touch, (Path("sprung"),)


@pytest.fixture(scope="module")
def trained(generated, tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setattr(sys, "path", list(sys.path))
        fit("classification", generated["classification"], "--data.steps_per_epoch=1")
    return f"--config={folder}/lightning_logs/version_0/config.yaml", load(folder / BEST)


@pytest.fixture(autouse=True)
def _no_trap_is_sprung(tmp_path):
    (tmp_path / "trap.py").write_text("open('sprung', 'w').close()")
    yield
    assert not (tmp_path / "sprung").exists()


def changed(checkpoint, **arguments):
    torch.save(checkpoint | {"hyper_parameters": checkpoint["hyper_parameters"] | arguments}, "changed.ckpt")
    return "changed.ckpt"


@pytest.mark.parametrize("command", ["validate", "test", "predict"])
def test_an_untrained_model_is_not_evaluated(command, trained):
    config, _ = trained
    assert "--ckpt_path" in error_of(command, config)
    assert not Path("predictions").exists()


def test_a_model_that_needs_no_checkpoint_can_say_so(trained):
    config, _ = trained
    assert "last: does not exist" in error_of("test", config, "--ckpt_path=last")
    assert TrainingCLI(["test", config, "--ckpt_path", "null"]).trainer.callback_metrics


def test_only_the_config_or_a_flag_names_the_class(trained):
    config, checkpoint = trained
    moved = changed(checkpoint, _class_path="trap.ClassificationModel", _instantiator="trap.make", frozen=True)
    sys.path.append(".")
    assert TrainingCLI(["validate", config, "--ckpt_path", moved]).model.frozen

    another = changed(checkpoint, _class_path="trap.Net", depth=3)
    assert "--model" in error_of("validate", config, "--ckpt_path", another)
    run("validate", config, "--ckpt_path", another, "--model=ClassificationModel")


def test_no_stored_argument_is_imported(trained, generated):
    config, checkpoint = trained
    path = changed(checkpoint, backbone_args={"act_layer": {"class_path": "trap.Layer"}})
    assert "--model.backbone_args" in error_of("validate", config, "--ckpt_path", path)
    run("validate", config, "--ckpt_path", path, "--model.backbone_args={}")
    assert "backbone_args" in error_of("fit", "classification", generated["classification"], "--init_from", path)


class Own(ClassificationModel):
    def __init__(self, activation: type = torch.nn.ReLU, anything=None, **options):
        super().__init__(**options)


@pytest.mark.parametrize(
    ("name", "value", "is_restored"),
    [
        ("backbone", "resnet18.a1_in1k", True),
        ("anything", {"sizes": (1, 2.5), "mode": "max", "off": None}, True),
        ("backbone", "hf-hub:someone/model", False),
        ("activation", "trap.Layer", False),
        ("anything", [{"class_path": "Layer"}], False),
        ("anything", '{"\\x63lass_path": trap.Layer}', False),
    ],
)
def test_a_value_that_could_name_code_must_be_the_configs_too(name, value, is_restored):
    assert arguments_to_restore("a.ckpt", {name: value}, Own, {name: value}, given=[]) == {}
    if is_restored:
        assert arguments_to_restore("a.ckpt", {name: value}, Own, {}, given=[]) == {name: value}
    else:
        with refused("checkpoint", "a.ckpt", f"--model.{name}"):
            arguments_to_restore("a.ckpt", {name: value}, Own, {}, given=[])


def test_the_first_weights_that_only_a_checkpoint_names_are_not_loaded():
    stored = {"pretrained": True, "backbone_args": {"checkpoint_path": "trap", "stem_width": 4}}
    restored = arguments_to_restore("a.ckpt", stored, ClassificationModel, {"pretrained": True}, given=[])
    assert restored == {"pretrained": False, "backbone_args": {"stem_width": 4}}


@pytest.fixture
def address(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_a_checkpoint_from_a_url_is_data_and_is_never_stale(trained, address):
    config, checkpoint = trained
    url = f"{address}/{changed(checkpoint, frozen=True)}"
    model = TrainingCLI(["validate", config, "--ckpt_path", url]).model
    assert model.frozen
    torch.testing.assert_close(model.state_dict(), checkpoint["state_dict"])

    changed(checkpoint, frozen=Trap())
    assert "holds Python objects" in error_of("validate", config, "--ckpt_path", url)
    with refused("checkpoint", f"{address}/absent.ckpt", 404):
        load_checkpoint(f"{address}/absent.ckpt")


def test_a_checkpoint_that_lightning_finds_by_itself_is_data(trained, monkeypatch):
    config, checkpoint = trained
    path = changed(checkpoint, frozen=Trap())
    monkeypatch.setattr(ModelCheckpoint, "_find_last_checkpoints", lambda *_: {path})
    assert "holds Python objects" in error_of("fit", config, "--ckpt_path=last", *QUIET)


@pytest.mark.filterwarnings("ignore:.*torch.jit")
def test_files_for_which_old_torch_ignores_weights_only_never_reach_it(trained, monkeypatch):
    torch.jit.save(torch.jit.trace(torch.nn.ReLU(), torch.zeros(1)), "script.ckpt")
    Path("prefixed.ckpt").write_bytes(bytes(512) + Path(changed(trained[1])).read_bytes())
    monkeypatch.delattr(torch, "load")
    for path in ("script.ckpt", "prefixed.ckpt"):
        with refused("checkpoint", path, "not a checkpoint"):
            load_checkpoint(path)
