"""The commands on a dataset at a URL, none of which gives a secret away."""

import json
import logging
import pickle
from pathlib import Path

import pytest
import torch

import visionfeed as vf
from tests.helpers.runs import BEST, QUIET, error_of, fit, run, saved_config
from tests.helpers.s3 import KEY, SECRET
from tests.helpers.slow import Far
from visionfeed.detection import VOCDetection
from visionfeed.errors import without_secrets

PASSWORD = "made-up-password"


def everything_written(capfd, caplog):
    files = [path.read_bytes() for path in Path().rglob("*") if path.is_file()]
    return b"".join(files) + "".join([*capfd.readouterr(), caplog.text]).encode()


def test_every_command_on_s3(generated, s3, proxy, capfd, caplog):
    caplog.set_level(logging.INFO)
    url = s3.upload(generated["detection"])
    options = [f"--data.storage_options={json.dumps(proxy.options)}"]
    one_by_one = [f"--data.storage_options.{name}={value}" for name, value in proxy.options.items()]

    fit("detection", url, *options, "--data.cache=cache")
    assert sum("?" in target for _, target in proxy.requests) == 2  # is it a folder, and what is in it
    run("check", "detection", url, *one_by_one, "--data.dataset.test=[]", "--data.num_workers=0")
    run("preview", "detection", url, *options)
    run("test", BEST, url, *QUIET, *options)
    run("predict", BEST, f"{url}/VOCdevkit/VOC2007/JPEGImages", *QUIET, *options)
    run("validate", "--config=lightning_logs/version_0/config.yaml", f"--ckpt_path={BEST}", *options)
    wrong = error_of("preview", "detection", url, *options, f"--data.storage_options.secret={SECRET}x")
    malformed = error_of("check", "detection", url, f"--data.storage_options=[{SECRET}")

    assert saved_config()["data"]["init_args"]["dataset"] == url
    assert torch.load(BEST)["datamodule_hyper_parameters"]["dataset"] == url
    written = everything_written(capfd, caplog) + f"{wrong}{malformed}".encode()
    assert url.encode() in written
    assert [secret for secret in (KEY, SECRET, "/s3:/") if secret.encode() in written] == []


@pytest.mark.parametrize("kind", ["detection", "VOCDetection"])
def test_a_password_in_a_url_reaches_only_the_client(generated, monkeypatch, capfd, caplog, kind):
    caplog.set_level(logging.INFO)
    seen = []

    def without_login(cls, url):
        seen.append(url)
        return "/" + url.rpartition("@")[2].removeprefix("far://").strip("/")

    monkeypatch.setattr(Far, "_strip_protocol", classmethod(without_login))
    path = generated["detection"].as_posix().lstrip("/")
    url = f"far://me:{PASSWORD}@{path}"
    run(
        "fit",
        kind,
        url,
        *QUIET,
        "--model.backbone=test_resnet",
        "--model.pretrained=false",
        "--trainer.max_steps=1",
        "--data.recipe.size=64",
        "--model.width=8",
        f"--data.test_dataset=[{url}]",
    )
    missing = error_of("preview", kind, f"{url}/nothing")
    assert url in seen
    assert f"far://{path}/nothing" in missing
    assert PASSWORD.encode() not in everything_written(capfd, caplog) + missing.encode()


def test_reprs_and_hyperparameters():
    source = VOCDetection(f"https://me:{PASSWORD}@example.invalid/voc.zip?token={SECRET}")
    dm = vf.DetectionDataModule([source, source.root], storage_options={"headers": {"Authorization": KEY}})
    shown = f"{source!r} {dm!r} {dm} {dm.hparams} {dm.hparams_initial}"
    assert "https://example.invalid/voc.zip" in shown
    assert [secret for secret in (PASSWORD, SECRET, KEY) if secret in shown] == []
    assert pickle.loads(pickle.dumps(source)).root == source.root


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("ftp://me:a@b@host/x", "ftp://host/x"),
        ("https://token@host/a.zip?sig=1&b=2", "https://host/a.zip"),
        ("https://host/bob's photos.zip?sig=1", "https://host/bob's photos.zip"),
        ("https://host/a.zip. Is it there?", None),
        ("simplecache::sftp://me:pw@host:22/x", "simplecache::sftp://host:22/x"),
        ("https://me:123@host/x", "https://host/x"),
        ("ftp://me:pw@host/icons/a@2x.png", "ftp://host/icons/a@2x.png"),
        ("http://host:8000/a@2x.png", None),
        ("abfs://box@account.dfs.core.windows.net/x", None),
        ("s3://bucket/12:30/what?@.jpg", None),
        ("C:/data:x/me@home", None),
    ],
)
def test_what_counts_as_a_secret(url, shown):
    assert without_secrets(f"at {url} now") == f"at {shown or url} now"
