"""`--report`, and the report with which `fit` ends."""

from pathlib import Path

import pytest

from tests.helpers.reports import figures_in
from tests.helpers.runs import BEST, QUIET, SMALL, TINY, error_of, fit, run

RUN = Path(BEST).parents[1]


def test_fit_and_both_forms_of_test_write_the_same_report(generated, capsys):
    data = generated["classification"]
    run("fit", "classification", data, *QUIET, *TINY, *SMALL["classification"])
    printed = capsys.readouterr().out
    assert f"Report: {RUN}/report/index.html\nReport: {RUN}/report/test/index.html\n" in printed
    assert f"{figures_in(RUN / 'report')['scores']['top1']:.3f}" in printed

    run("test", BEST, data, "--report", "short", *QUIET)
    run("test", "--config", RUN / "config.yaml", "--ckpt_path", BEST, "--report", "long")
    assert figures_in("short") | {"set": "test"} == figures_in("long") == figures_in(RUN / "report/test")
    assert "inside a dataset" in error_of("test", BEST, data, "--report", data / "report", *QUIET)
    assert not (data / "report").exists()


def test_a_failure_of_the_report_does_not_fail_the_training(generated, capsys, monkeypatch):
    monkeypatch.setattr("visionfeed.core.metrics.texts", lambda *_: 1 / 0)
    fit("classification", generated["classification"], "--trainer.limit_train_batches=1", "--report=true")
    printed = capsys.readouterr().out
    assert "No report: division by zero\nNext: " in printed
    assert Path(BEST).exists()


@pytest.mark.parametrize("flag", ["--report=false", "--report=mine"])
def test_fit_writes_it_elsewhere_or_not_at_all(generated, flag):
    fit("classification", generated["classification"], "--trainer.limit_train_batches=1", flag)
    assert not (RUN / "report").exists()
    assert Path("mine/index.html").exists() == (flag == "--report=mine")
