"""The report's figures are those that were planted."""

import math
import pickle

import numpy as np
import pytest
import torch
from sklearn.metrics import precision_recall_curve

from tests.helpers import cases, reports
from tests.helpers.reports import LEFT, cells, column, figures_in, mask, stems
from visionfeed.report.curves import curve_of
from visionfeed.report.notes import PICTURES


def test_classification(tmp_path):
    figures = reports.classification(tmp_path / "data").figures(tmp_path / "report")
    assert figures["images"] == 11
    assert figures["scores"]["top1"] == pytest.approx(7 / 11)
    assert cells(figures) == {
        ("cat", "cat"): 4, ("cat", "dog"): 2, ("dog", "dog"): 2,
        ("dog", "fox"): 1, ("fox", "cat"): 1, ("fox", "fox"): 1,
    }  # fmt: skip
    assert column(figures, "examples") == {"cat": 6, "dog": 3, "fox": 2}
    assert column(figures, "precision") == {"cat": 4 / 5, "dog": 2 / 4, "fox": 1 / 2}
    assert column(figures, "recall") == {"cat": 4 / 6, "dog": 2 / 3, "fox": 1 / 2}
    assert column(figures, "f1") == {"cat": 8 / 11, "dog": 4 / 7, "fox": 1 / 2}
    assert stems(figures["worst"]) == ["unsure", "wrong_label1", "wrong_label2", "leaning"]
    assert stems(figures["suspect_labels"]) == ["wrong_label1", "wrong_label2", "leaning"]
    first = figures["suspect_labels"][0]
    assert (first["file"], first["truth"], first["prediction"]) == ("wrong_label1.png", "cat", "dog")


def test_multi_label(tmp_path):
    figures = reports.multi_label(tmp_path / "data").figures(tmp_path / "report")
    assert figures["best_f1"] == {"threshold": 0.3125, "precision": 14 / 16, "recall": 14 / 15, "f1": 28 / 31}
    assert cells(figures) == {
        ("cat", "cat"): 7, ("dog", "dog"): 5, ("fox", "fox"): 2,
        ("(none)", "cat"): 1, ("(none)", "dog"): 1, ("fox", "(none)"): 1,
    }  # fmt: skip
    assert column(figures, "examples") == {"cat": 7, "dog": 5, "fox": 3}
    assert column(figures, "precision") == {"cat": 7 / 8, "dog": 5 / 6, "fox": 1}
    assert column(figures, "best_threshold") == {"cat": 0.875, "dog": 0.625, "fox": 0.3125}
    assert stems(figures["worst"]) == ["wrong_label", "wrong_label2", "mixed_up"]
    assert stems(figures["suspect_labels"]) == ["wrong_label", "wrong_label2"]
    assert [case["class"] for case in figures["suspect_labels"]] == ["dog", "fox"]


def test_detection(tmp_path):
    figures = reports.detection(tmp_path / "data").figures(tmp_path / "report")
    errors = {"missed": 2, "wrong_class": 3, "badly_placed": 1, "duplicate": 4, "background": 1}
    assert figures["errors"] == errors
    assert figures["errors_at_any_score"] == errors | {"background": 2}
    assert figures["best_f1"] == {"threshold": 0.5, "precision": 15 / 24, "recall": 15 / 20, "f1": 30 / 44}
    assert figures["best_f1"] in figures["precision_recall"]
    assert cells(figures) == {
        ("cat", "cat"): 7, ("dog", "dog"): 8, ("cat", "dog"): 2, ("dog", "cat"): 1,
        ("background", "cat"): 5, ("background", "dog"): 1, ("cat", "background"): 2, ("dog", "background"): 1,
    }  # fmt: skip
    assert column(figures, "examples") == {"cat": 10, "dog": 10}
    assert column(figures, "precision") == {"cat": 7 / 13, "dog": 8 / 11}
    assert column(figures, "recall") == {"cat": 7 / 10, "dog": 8 / 10}
    assert column(figures, "best_threshold") == {"cat": 0.875, "dog": 0.5}
    assert stems(figures["worst"])[:2] == ["duplicates", "missed"]
    assert len(figures["worst"]) == 7
    suspects = figures["suspect_labels"]
    assert stems(suspects) == ["wrong_label", "unlabelled", "wrong_label2"]
    assert [(it["truth"], it["prediction"]) for it in suspects] == [("dog", "cat"), (None, "dog"), ("cat", "dog")]
    assert suspects[0]["box"] == list(LEFT)


@pytest.mark.parametrize(
    ("truth", "found", "errors"),
    [
        ([("cat", LEFT)], [], {"missed": 1}),
        ([], [("cat", LEFT, 0.5)], {"background": 1}),
        ([("cat", LEFT)], [("cat", (math.nan,) * 4, math.nan)], {"missed": 1, "background": 1}),
        ([("cat", LEFT)], [("cat", (-1e30, 1e30, 1e30, -1e30), 7.0)], {"missed": 1, "background": 1}),
        ([("cat", LEFT)], [("cat", LEFT, 0.5)] * 300, {"duplicate": 299}),
    ],
    ids=["no boxes", "no objects", "diverged", "absurd", "many"],
)
def test_detection_at_its_edges(tmp_path, truth, found, errors):
    figures = reports.detector(tmp_path / "data", {"b": (truth, found)}).figures(tmp_path / "report")
    assert {kind: count for kind, count in figures["errors"].items() if count} == errors


def test_segmentation(tmp_path):
    figures = reports.segmentation(tmp_path / "data").figures(tmp_path / "report")
    edges, square = 14 * 20, 400
    assert {pair: count for pair, count in cells(figures).items() if pair[0] != pair[1]} == {
        ("background", "cat"): edges,
        ("background", "dog"): edges + square,
        ("cat", "background"): edges + square,
        ("dog", "background"): edges + square,
        ("dog", "cat"): square,
    }
    assert column(figures, "examples") == {"background": 19, "cat": 17, "dog": 18}
    assert column(figures, "pixels")["cat"] == 17 * square
    hits = 16 * square - edges
    assert column(figures, "iou")["cat"] == hits / (18 * square + edges)
    assert column(figures, "precision")["cat"] == hits / (17 * square)
    assert stems(figures["worst"])[:4] == ["missed", "unlabelled", "wrong_label", "edges00"]
    assert [case["wrong_pixels"] for case in figures["worst"]] == [1 / 3, 1 / 6, 1 / 6, *[1 / 30] * 14]
    suspects = [(case["truth"], case["prediction"]) for case in figures["suspect_labels"]]
    assert stems(figures["suspect_labels"]) == ["wrong_label", "unlabelled"]
    assert suspects == [("dog", "cat"), ("background", "dog")]


def test_a_region_is_no_reason_for_doubt_where_the_rest_is_wrong_too(tmp_path):
    predicted = mask()
    predicted[::2][predicted[::2] == 0] = 2
    predicted[:, 30:] = np.where(mask() == 0, 1, 0)[:, 30:]
    figures = reports.segmenter(tmp_path / "data", {"b": (mask(left=0), predicted)}).figures(tmp_path / "report")
    assert figures["suspect_labels"] == []


def test_stereo(tmp_path):
    figures = reports.stereo(tmp_path / "data").figures(tmp_path / "report")
    assert stems(figures["worst"])[:3] == ["lost", "wrong_label", "half_wrong"]
    assert [case["epe"] for case in figures["worst"]] == pytest.approx([60, 45, 4, *[0.5] * 13], abs=0.01)
    assert [case["d1"] for case in figures["worst"]] == [1, 1, 0.5, *[0] * 13]
    assert stems(figures["suspect_labels"]) == ["wrong_label"]
    assert figures["suspect_labels"][0]["factor"] == pytest.approx(4, abs=0.01)


@pytest.mark.parametrize("median_scaling", [False, True])
def test_depth_is_judged_as_it_is_scored(generated, tmp_path, median_scaling):
    dm = cases.datamodule("stereo", generated)
    dataset = dm.test_sets[0]
    metric = dm.metric(dataset, median_scaling=median_scaling)
    for batch in dm.test_dataloader():
        indices = batch["index"].tolist()
        metric.update([{"depth": dataset.read(it)["depth"] / (2 if it == 1 else 1)} for it in indices], batch)
    metric.report(tmp_path)
    figures = figures_in(tmp_path)
    planted = [] if median_scaling else [(1, 0.5)]
    assert [(case["index"], case["abs_rel"]) for case in figures["worst"]] == planted
    assert [(case["index"], 1 / case["factor"]) for case in figures["suspect_labels"]] == planted


@pytest.mark.parametrize(("task", "key"), [("classification", "probabilities"), ("stereo", "disparity")])
def test_a_diverged_model_gets_valid_json(tmp_path, task, key):
    planted = reports.PLANTED[task](tmp_path / "data")
    stem = next(stem for stem in planted.by_stem if stem.startswith("wrong_label"))
    planted.by_stem[stem][key] *= math.nan
    planted.by_stem[stem][key][0] = 0
    figures = planted.figures(tmp_path / "report")
    assert stems(figures["worst"])[0] == stem
    assert None in figures["worst"][0].values()


def test_the_curve_is_that_of_scikit_learn():
    rng = np.random.default_rng(0)
    scores = rng.integers(0, 500, 3000) / 500
    hits = rng.random(3000) < scores
    precision, recall, thresholds = precision_recall_curve(hits, scores)
    expected = dict(zip(thresholds, zip(precision, recall, strict=True), strict=False))
    curve = curve_of(scores, hits, hits.sum())
    assert 100 < len(curve.points) <= 201
    for point in curve.points:
        assert (point.precision, point.recall) == pytest.approx(expected[point.threshold])
    assert curve.best.f1 == pytest.approx((2 * precision * recall / (precision + recall)).max())


def test_memory_does_not_grow_with_the_pixels(tmp_path):
    def state_size(zoom, count):
        """Each image is worse than the last, so each is kept at first."""
        truth = mask(zoom=zoom)
        planted = reports.segmenter(tmp_path / f"{zoom}", {"b": (truth, truth)})
        (batch,) = planted.dm.val_dataloader()
        metric = planted.dm.metric(planted.dataset)
        for index in range(count):
            predicted = mask(zoom=zoom)
            predicted[: (index + 1) * zoom] = 2
            metric.update([{"mask": torch.from_numpy(predicted)}], batch | {"index": torch.tensor([index])})
        assert set(range(count - PICTURES, count)) <= metric._notes.kept.keys()
        assert len(metric._notes.kept) <= 2 * PICTURES
        return len(pickle.dumps(metric._share()))

    assert state_size(zoom=20, count=30) < 1.1 * state_size(zoom=10, count=30) < 200_000
