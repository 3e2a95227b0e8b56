"""The arguments that choose classes and splits, through the DataModules, the tools and the command."""

import shutil
from collections import Counter

import numpy as np
import pytest
import torch
import yaml

from tests.helpers.files import boxes, coco, halves, ids, labels, photo, sides, stems, write, xml
from tests.helpers.harness import Recorder, assert_resumes_from_every_batch, epochs, fit, make, on_ranks, trainer
from tests.helpers.refusals import bad_argument, refused, warned
from visionfeed import (
    ClassificationDataModule,
    DatasetError,
    DetectionDataModule,
    SegmentationDataModule,
    tools,
)
from visionfeed.cli import data
from visionfeed.segmentation import Cityscapes

WHOLE = {"val_fraction": 0, "num_workers": 0}
MERGE = {"r2-d2": "r2d2", "junk": None}


def class_folders(root, names, each=1):
    paths = [f"{name}/{name}{number}.png" for name in names for number in range(each)]
    return write(root, {path: photo(shade) for shade, path in enumerate(paths)})


def voc_files(root, **images):
    files = {f"{stem}.xml": xml(*[(name, 2, 2, 21, 21) for name in names]) for stem, names in images.items()}
    return write(root, files | {f"{stem}.png": photo(shade) for shade, stem in enumerate(images)})


def mask_files(root, names, **images):
    files = {f"masks/{stem}.png": halves(*map(names.index, shown)) for stem, shown in images.items()}
    files |= {f"images/{stem}.png": photo(shade) for shade, stem in enumerate(images)}
    return write(root, files | {"class_names.txt": "\n".join(names)})


def names_in(dataset):
    return {stem: [name for name, *_ in objects] for stem, objects in boxes(dataset).items()}


@pytest.mark.filterwarnings("error")
def test_class_map_renames_merges_and_drops_in_each_task(tmp_path):
    dm = ClassificationDataModule(
        class_folders(tmp_path / "c", ["bb8", "junk", "r2-d2", "r2d2"]), class_map=MERGE, **WHOLE
    )
    assert dm.classes == ["bb8", "r2d2"]
    assert labels(dm.train_set) == {"bb80": "bb8", "r2-d20": "r2d2", "r2d20": "r2d2"}

    dm = DetectionDataModule(
        voc_files(tmp_path / "d", a=["r2-d2", "junk", "bb8"], b=["r2d2"], c=["junk"]), class_map=MERGE, **WHOLE
    )
    assert dm.classes == ["background", "bb8", "r2d2"]
    assert names_in(dm.train_set) == {"a": ["r2d2", "bb8"], "b": ["r2d2"]}

    root = mask_files(tmp_path / "s", ["sky", "junk", "r2-d2", "bb8", "r2d2"], a=["junk", "r2-d2"], b=["r2d2", "bb8"])
    dm = SegmentationDataModule(root, class_map=MERGE, **WHOLE)
    assert dm.classes == ["sky", "r2d2", "bb8"]
    assert sides(dm.train_set) == {"a": (None, "r2d2"), "b": ("r2d2", "bb8")}


def test_class_map_is_applied_once_and_tells_cases_apart(tmp_path):
    root = write(
        tmp_path, {"a.jpg": ..., "a.json": coco({"a.jpg": [(it, {"bbox": [1, 1, 9, 9]}) for it in "Kkq"]}, "Kkq")}
    )
    dm = DetectionDataModule(root, class_map={"K": "q", "q": "K"}, **WHOLE)
    assert names_in(dm.train_set) == {"a": ["q", "k", "K"]}
    assert DetectionDataModule(root, class_map={"K": "king"}).classes[1:] == ["king", "k", "q"]
    assert DetectionDataModule(root, class_map={"K": "Q"}).classes[1:] == ["q", "k"]


def test_keep_classes_goes_by_the_new_names_and_sets_their_order(tmp_path):
    options = {"class_map": {"a": "z"}, "keep_classes": ["c", "z"]} | WHOLE
    dm = ClassificationDataModule(class_folders(tmp_path / "c", "abc"), **options)
    assert (dm.classes, labels(dm.train_set)) == (["c", "z"], {"a0": "z", "c0": "c"})
    dm = SegmentationDataModule(mask_files(tmp_path / "s", list("abc"), p="ab", q="bc"), **options)
    assert (dm.classes, sides(dm.train_set)) == (["c", "z"], {"p": ("z", None), "q": (None, "c")})


@pytest.mark.parametrize("option", [{"class_map": {"dgo": "cat"}}, {"keep_classes": ["dgo"]}], ids=str)
def test_a_misspelt_class_shows_what_is_there(tmp_path, option):
    with refused("unknown class", *option, "'dgo'", "'dog'", "cat, dog"):
        _ = ClassificationDataModule(class_folders(tmp_path, ["cat", "dog"]), **option).classes


def test_join_classes_gives_the_union_as_the_remedy_says(tmp_path):
    masks = [mask_files(tmp_path / "1", list("abc"), p="bc"), mask_files(tmp_path / "2", list("adb"), q="db")]
    objects = [voc_files(tmp_path / "3", p=["cat"]), voc_files(tmp_path / "4", q=["ant", "Cat"])]
    for module, roots in ((SegmentationDataModule, masks), (DetectionDataModule, objects)):
        with pytest.raises(DatasetError, match="join_classes=True"):
            module(roots).setup()
    dm = SegmentationDataModule(masks, join_classes=True, **WHOLE)
    assert (dm.classes, sides(dm.train_set)) == (list("abcd"), {"p": ("b", "c"), "q": ("d", "b")})
    dm = DetectionDataModule(objects, join_classes=True, **WHOLE)
    assert (dm.classes[1:], names_in(dm.train_set)) == (["cat", "ant"], {"p": ["cat"], "q": ["ant", "cat"]})


def test_class_map_also_serves_a_class_that_only_the_validation_data_has(tmp_path):
    train, val = class_folders(tmp_path / "1", ["cat", "dog"]), class_folders(tmp_path / "2", ["cat", "puppy"])
    with refused("unknown class", tmp_path / "2", "puppy", "class_map"):
        ClassificationDataModule(train, val_dataset=val).setup()
    dm = ClassificationDataModule(train, val_dataset=val, class_map={"puppy": "dog"})
    assert labels(dm.val_sets[0]) == {"cat0": "cat", "puppy0": "dog"}


def test_predictions_of_changed_classes_are_written_with_the_datasets_own_ids(tmp_path, generated):
    root = write(
        tmp_path, {"a.jpg": ..., "a.json": coco({"a.jpg": [("dog", {"bbox": [1, 1, 9, 9]})]}, ["cat", "dog", "fox"])}
    )
    dm = DetectionDataModule(root, class_map={"cat": None, "dog": "canine", "fox": "canine"}, **WHOLE)
    assert dm.train_set.category_ids == {1: 7}
    dm = SegmentationDataModule(Cityscapes(generated["segmentation"]), keep_classes=["car", "road"])
    assert dm.val_sets[0].submission_values == [26, 7]


def test_the_cache_notices_another_class_map(tmp_path):
    root = mask_files(tmp_path / "data", list("abc"), p="bc")
    for class_map, expected in (({"b": "a"}, [0, 1]), ({"c": "a"}, [1, 0])):
        dm = SegmentationDataModule(
            root, val_dataset=root, class_map=class_map, cache=tmp_path / "cache", num_workers=0
        )
        assert dm.val_sets[0][0]["mask"][0, [0, -1]].tolist() == expected


def test_folds_partition_the_training_split_wherever_it_lies(task, generated, tmp_path):
    whole = ids(make(task, generated, val_fraction=0).train_set)
    moved = {task: shutil.copytree(generated[task], tmp_path / "moved")}
    validated = []
    for fold in range(3):
        dm = make(task, generated, folds=3, fold=fold)
        (held,) = dm.val_sets
        assert sorted(ids(dm.train_set) + ids(held)) == sorted(whole)
        assert ids(held) == ids(make(task, moved, folds=3, fold=fold).val_sets[0])
        validated += ids(held)
    assert sorted(validated) == sorted(whole)


def test_beside_folds_the_validation_split_is_left_for_the_test(generated):
    dm = make("segmentation", generated, folds=2)
    assert ([it.name for it in dm.val_sets], [it.name for it in dm.test_sets]) == (["holdout"], ["val"])
    for options, name in (
        ({"folds": 2, "val_dataset": "x"}, "val_dataset"),
        ({"folds": 2, "fold": 2}, "fold"),
        ({"fold": 1}, "fold"),
    ):
        with bad_argument(name):
            make("segmentation", generated, **options)


def test_masks_are_read_to_stratify_and_to_balance(tmp_path):
    shown = {f"{number:02}": "ac" if number < 3 else "ab" for number in range(30)}
    roots = {"segmentation": mask_files(tmp_path, list("abc"), **shown)}
    for fold in range(3):
        assert Counter(sides(make("segmentation", roots, folds=3, fold=fold).val_sets[0]).values()) == {
            ("a", "b"): 9,
            ("a", "c"): 1,
        }
    assert Counter(sides(make("segmentation", roots, shots=2).train_set).values()) == {("a", "b"): 2, ("a", "c"): 2}
    loader = make("segmentation", roots, balanced=True, global_batch_size=1).train_dataloader()
    drawn = Counter(batch["index"].item() for batch in loader)
    assert len(loader) == round(27 + 3 * np.sqrt(20 / 3))
    assert {drawn[index] for index in range(3)} == {2, 3}
    assert {drawn[index] for index in range(3, 30)} == {1}


@pytest.fixture
def videos(tmp_path):
    paths = [f"{name}/video{name}{video}_{frame}.png" for name in "ab" for video in range(5) for frame in range(4)]
    return write(tmp_path / "video9_", {path: photo(shade) for shade, path in enumerate([*paths, "a/still.png"])})


@pytest.mark.parametrize("split", [{"val_fraction": 0.3}, {"folds": 5, "fold": 2}], ids=str)
@pytest.mark.parametrize("group_by", [r"(video\w+)_", lambda record: str(record.id).partition("_")[0]])
def test_a_video_stays_on_one_side(videos, group_by, split):
    dm = ClassificationDataModule(videos, group_by=group_by, **split)
    trained, held = ({stem.partition("_")[0] for stem in stems(it)} for it in (dm.train_set, dm.val_sets[0]))
    assert not trained & held
    assert set(labels(dm.val_sets[0]).values()) == {"a", "b"}


def test_a_tables_group_column_is_honoured(videos):
    rows = [
        f"{path.relative_to(videos)},{path.parent.name},{path.stem.partition('_')[0]}" for path in videos.rglob("*.png")
    ]
    write(videos, {"labels.csv": "\n".join(["image,label,patient", *rows])})
    from visionfeed.classification import ImageList

    dm = ClassificationDataModule(ImageList(videos, train="labels.csv", columns={"group": "patient"}), val_fraction=0.3)
    trained, held = ({stem.partition("_")[0] for stem in stems(it)} for it in (dm.train_set, dm.val_sets[0]))
    assert held
    assert not trained & held


def test_a_pattern_that_matches_nothing_below_the_root_or_too_few_groups_is_an_error(videos):
    with refused("layout", videos, "group_by", "a/still.png"):
        ClassificationDataModule(videos, group_by=r"(video9)_").setup()
    with refused("layout", videos, "folds", 2, 3):
        ClassificationDataModule(videos, group_by="(a|b)/", folds=3).setup()
    assert "a/still.png" in tools.check(ClassificationDataModule(videos, group_by="(x)")).errors[0].cause


CHOICES = {
    "classification": {"class_map": {"001.Cardinal": "red"}, "folds": 3, "fold": 1, "shots": 2, "balanced": True},
    "detection": {"class_map": {"bird": "bus"}, "group_by": r"(\d)\.jpg", "val_fraction": 0.2, "balanced": True},
    "segmentation": {"keep_classes": ["sky", "car", "road"], "train_fraction": 0.6, "balanced": True},
    "stereo": {"folds": 3, "fold": 2, "train_fraction": 0.9},
}


def test_the_choices_keep_one_stream_and_exact_resume(task, generated, tmp_path):
    def new(**options):
        return make(task, generated, **CHOICES[task] | options)

    expected = epochs(new().train_dataloader())
    assert epochs(new(num_workers=2, cache=tmp_path).train_dataloader()) == on_ranks(new, 3) == expected
    assert_resumes_from_every_batch(new)


def test_the_choices_work_as_flags_and_in_yaml_and_with_the_tools(task, generated, tmp_path):
    expected = make(task, generated, **{"val_fraction": 0.1} | CHOICES[task])
    texts = {
        name: value if isinstance(value, str) else yaml.safe_dump([value], default_flow_style=True).strip()[1:-1]
        for name, value in CHOICES[task].items()
    }
    flagged = data.from_path(task, str(generated[task]), [f"--data.{name}={text}" for name, text in texts.items()])
    section = {
        "class_path": f"visionfeed.{type(expected).__name__}",
        "init_args": {"dataset": str(generated[task]), **CHOICES[task]},
    }
    (tmp_path / "config.yaml").write_text(yaml.safe_dump({"data": section}))
    for dm in (flagged, data.from_configs([str(tmp_path / "config.yaml")], [])):
        assert (dm.classes, ids(dm.train_set)) == (expected.classes, ids(expected.train_set))
    assert tools.check(expected).errors == []
    assert tools.stats(expected).samples == len(expected.train_set)


@pytest.mark.parametrize(
    "change",
    [
        {"fold": 0},
        {"split_seed": 3},
        {"class_map": {"001.Cardinal": "red", "002.Bunting": "003.Goldfinch", "003.Goldfinch": "002.Bunting"}},
    ],
)
def test_a_checkpoint_of_another_fold_or_class_map_is_refused_even_at_an_epochs_end(generated, tmp_path, change):
    def new(**options):
        return make("classification", generated, **CHOICES["classification"] | options)

    run = trainer(max_epochs=1)
    run.fit(Recorder(), new())
    run.save_checkpoint(tmp_path / "last.ckpt")
    with refused("checkpoint", "checkpoint", *change, *change.values()):
        fit(new(**change), tmp_path / "last.ckpt", max_epochs=2)
    loader = new(**change).train_dataloader()
    loader.load_state_dict(torch.load(tmp_path / "last.ckpt")["ClassificationDataModule"]["stream"])
    with refused("checkpoint", "checkpoint", *change, *change.values()):
        next(iter(loader))
    assert trainer().test(Recorder(), new(folds=None, fold=0), ckpt_path=tmp_path / "last.ckpt", verbose=False)


def test_a_panchromatic_set_trains_with_a_pixel_range_and_sentinel_says_what_it_is(samples):
    from visionfeed.segmentation import MaskFolders

    def new(name, **options):
        source = MaskFolders(samples / "bands" / name, classes=["background", "building"], values={0: 0, 1: 1, 255: 1})
        return make("segmentation", {"segmentation": source}, steps_per_epoch=2, **options)

    dm = new("panchromatic", pixel_range=(0, 2047))
    assert len(fit(new("panchromatic", pixel_range=(0, 2047)), max_epochs=1).steps) == 2
    assert dm.train_set.read(0)["image"].max() > 127
    with refused("other bands", "Spain_7370579.tif", 13):
        new("sentinel2", pixel_range=(0, 4000)).train_set.read(0)


@pytest.mark.parametrize(
    ("options", "kind", "path", "mention"),
    [
        ({"group_by": "^(.)/", "folds": 3}, "class without samples", None, "class_map"),
        ({"shots": 4}, "few samples", "shots", "a, b, c"),
    ],
)
def test_a_class_that_a_choice_leaves_short_is_told(tmp_path, options, kind, path, mention):
    with warned(kind, path or tmp_path, mention):
        ClassificationDataModule(class_folders(tmp_path, "abc", each=3), **options).setup()


def test_boxes_that_become_background_are_dropped_and_numbers_name_classes(tmp_path):
    root = voc_files(tmp_path, a=["1", "2", "3"])
    dm = DetectionDataModule(root, class_map={2: "Background"}, **WHOLE)
    assert (dm.classes, names_in(dm.train_set)) == (["background", "1", "3"], {"a": ["1", "3"]})
    assert DetectionDataModule(root, keep_classes=[3, 1]).classes == ["background", "3", "1"]
