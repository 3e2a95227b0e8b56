"""When and where a report is written: on ranks, in Lightning, and beside users' files."""

import pickle
import shutil

import numpy as np
import pytest
from lightning.pytorch import LightningModule

from tests.helpers import cases, reports
from tests.helpers.files import write
from tests.helpers.processes import needs_fork, run_on_ranks
from tests.helpers.reports import PLANTED, figures_in
from visionfeed import ClassificationDataModule, DatasetError, Indexable, SegmentationDataModule, StereoDataModule
from visionfeed.models import ReportWriter
from visionfeed.stereo import Monodepth


class Scorer(LightningModule):
    """As users write one. Its test metric lies in a plain list, behind one that only validation uses."""

    def __init__(self, planted):
        super().__init__()
        self.planted = planted
        self.val_metric = planted.dm.metric(planted.dataset)
        self.test_metrics = [planted.dm.metric(planted.dataset)]

    def test_step(self, batch):
        self.test_metrics[0].update(self.planted.predictions(batch), batch)

    def on_test_epoch_end(self):
        self.log_dict(self.test_metrics[0].compute(), sync_dist=True)
        self.test_metrics[0].reset()


def texts(folder):
    return {path.name: path.read_text() for path in folder.iterdir()}


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    return {task: build(tmp_path_factory.mktemp(task)) for task, build in PLANTED.items()}


@pytest.fixture(scope="module")
def expected(planted, tmp_path_factory):
    """Each task's report, from a plain loop."""
    folders = {task: tmp_path_factory.mktemp("report") for task in planted}
    for task, folder in folders.items():
        assert planted[task].metric().report(folder) == str(folder / "index.html")
    return {task: texts(folder) for task, folder in folders.items()}


@needs_fork
def test_it_is_the_same_on_three_ranks(planted, expected, tmp_path):
    write(tmp_path, {"taken/index.html": "mine"})

    def job():
        for name, one in planted.items():
            model = Scorer(one)
            trainer = cases.trainer(devices=3, strategy="ddp", callbacks=[ReportWriter(tmp_path / name)])
            trainer.test(model, one.dm, verbose=False)
        with pytest.raises(DatasetError):  # on every rank
            model.test_metrics[0].report(tmp_path / "taken")

    assert run_on_ranks(3, job)
    assert {task: texts(tmp_path / task) for task in planted} == expected


def test_it_outlasts_a_reset(planted, expected, tmp_path):
    one = planted["segmentation"]
    model = Scorer(one)
    batch = next(iter(one.dm.val_dataloader()))
    model.val_metric.update(one.predictions(batch), batch)
    cases.trainer(callbacks=[ReportWriter(tmp_path / "callback")]).test(model, one.dm, verbose=False)
    metric = pickle.loads(pickle.dumps(model.test_metrics[0]))
    metric.reset()
    metric.report(tmp_path / "after")
    assert texts(tmp_path / "callback") == texts(tmp_path / "after") == expected["segmentation"]

    metric.update(one.predictions(batch), batch)
    metric.report(tmp_path / "after")
    assert figures_in(tmp_path / "after")["images"] == len(batch["index"])


@pytest.mark.parametrize("task", PLANTED)
def test_calling_the_metric_on_batches_in_any_order_gives_the_same(planted, expected, task, tmp_path):
    one = planted[task]
    metric = one.dm.metric(one.dataset)
    for batch in reversed(list(one.dm.val_dataloader())):
        metric(one.predictions(batch), batch)
    scores = metric.compute()
    metric.report(tmp_path)
    assert texts(tmp_path) == expected[task]
    assert metric.compute() == scores


def test_without_predictions_there_is_no_report(planted, tmp_path):
    one = planted["classification"]
    with pytest.raises(ValueError, match="nothing to report"):
        one.dm.metric(one.dataset).report(tmp_path / "report")
    model = Scorer(one)
    model.val_metric = one.metric()  # from an earlier validation
    model.test_step = lambda batch: None
    model.on_test_epoch_end = lambda: None
    with pytest.raises(ValueError, match="nothing to report"):
        cases.trainer(callbacks=[ReportWriter(tmp_path)]).test(model, one.dm, verbose=False)
    assert not list(tmp_path.iterdir())


def test_a_stereo_set_without_ground_truth_does_not_keep_the_next_from_its_report(planted, tmp_path):
    views = {f"{view}/{number}.png": ... for view in ("left", "right") for number in range(2)}
    one = planted["stereo"]
    sets = [write(tmp_path / "pairs", views), one.dm.dataset]
    dm = StereoDataModule(one.dm.dataset, test_dataset=sets, recipe=Monodepth(size=(32, 64)), **reports.OPTIONS)
    trainer = cases.trainer(callbacks=[ReportWriter(tmp_path / "report")])
    trainer.test(cases.model("stereo", dm), dm, verbose=False)
    assert figures_in(tmp_path / "report")["images"] == len(one.dataset)


@pytest.mark.parametrize("name", ["index.html", "report.json"])
def test_it_replaces_only_an_earlier_report(planted, expected, tmp_path, name):
    metric = planted["classification"].metric()
    write(tmp_path, {name: "mine", "notes.txt": "mine"})
    with pytest.raises(DatasetError) as caught:
        metric.report(tmp_path)
    assert caught.value.path == str(tmp_path / name)
    assert texts(tmp_path) == {name: "mine", "notes.txt": "mine"}

    write(tmp_path, expected["stereo"])
    metric.report(tmp_path)
    assert texts(tmp_path) == expected["classification"] | {"notes.txt": "mine"}


def test_it_never_writes_into_a_dataset(tmp_path):
    one = reports.classification(tmp_path / "data")
    one.dm.test_dataset = write(tmp_path / "other", {"cat/a.png": ...})
    one.dataset = one.dm.val_sets[0]
    (tmp_path / "link").symlink_to(tmp_path / "data")
    write(tmp_path, {"file": "mine"})
    before = sorted(tmp_path.rglob("*"))
    metric = one.metric()
    for folder in ("data", "data/new/report", "link/report", "other/report", "file", "file/report"):
        with pytest.raises(DatasetError) as caught:
            metric.report(tmp_path / folder)
        assert caught.value.path == str(tmp_path / folder)
    assert sorted(tmp_path.rglob("*")) == before


def test_nor_among_the_images_that_a_table_lists(tmp_path):
    one = reports.classification(tmp_path)
    dm = ClassificationDataModule(tmp_path / "labels.csv", recipe=one.dm.recipe, **reports.OPTIONS)
    with pytest.raises(DatasetError):
        reports.Planted(dm, one.by_stem).metric().report(tmp_path / "report")


def test_images_may_lie_in_an_archive(planted, expected, tmp_path):
    folder = planted["classification"]
    archive = shutil.make_archive(tmp_path / "export", "zip", folder.dm.dataset)
    dm = ClassificationDataModule(archive, recipe=folder.dm.recipe, **reports.OPTIONS)
    reports.Planted(dm, folder.by_stem).metric().report(tmp_path / "report")
    assert texts(tmp_path / "report") == expected["classification"]


def test_images_may_lie_in_memory_and_have_any_bands(tmp_path):
    rng = np.random.default_rng(0)
    items = [(rng.integers(0, 4000, (40, 60, 5), np.uint16), reports.mask()) for _ in range(4)]
    data = Indexable(train=items[:2], val=items[2:], classes=["background", "cat", "dog"])
    dm = SegmentationDataModule(data, **reports.OPTIONS)
    metric = dm.metric(dm.val_sets[0])
    (batch,) = dm.val_dataloader()
    metric.update([{"mask": reports.mask()}, {"mask": reports.mask(left=2)}], batch)
    metric.report(tmp_path)
    assert [(case["index"], case["file"]) for case in figures_in(tmp_path)["worst"]] == [(1, None)]
    assert texts(tmp_path)["index.html"].count("<img") == 6
