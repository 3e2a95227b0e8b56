"""What belongs together stays on one side, with no option set."""

import os
import random
import re
from collections import Counter, defaultdict

import pytest

from tests.core.listing.splits.datasets import load, photos, picture, remove, roboflow_copies, sides, video, word, write
from visionfeed import DatasetError
from visionfeed.core.listing.splits.groups import Bond, unit_names
from visionfeed.core.listing.splits.identical import possible_signatures, signatures

WITH_CLASSES = ["segmentation", "detection", "classification"]


def new_family(rng, kind):
    """Images that belong together."""
    name, label = word(rng.random()), rng.randrange(2)
    if kind == "video":
        return video(name, rng.randint(8, 10), label)
    if kind == "roboflow":
        return roboflow_copies(name, label)
    names = [name, word(name), f"{name} (1)"] if kind == "copies" else [name]
    return dict.fromkeys(names, (picture(name), label))


@pytest.mark.parametrize("seed", range(2))
def test_as_images_come_and_go_no_group_is_torn_and_few_change_sides(task, seed, tmp_path):
    rng = random.Random(seed)
    kinds = ["photo"] * 6 + ["copies", "roboflow"] + ["video"] * (task != "stereo")  # a stereo folder is one video
    families = [new_family(rng, rng.choice(kinds)) for _ in range(200)]
    write(task, tmp_path, {name: image for family in families for name, image in family.items()})
    options = [{"val_fraction": 0.2}, {"folds": 4, "fold": 1}][seed]
    trained, held = sides(load(task, tmp_path, **options))
    moved = []
    for _ in range(10):
        family, change = rng.choice(families), rng.choice(["add", "remove", "copy", "thin"])
        name = rng.choice(list(family))
        if change == "add":
            families.append(new_family(rng, rng.choice(kinds)))
            write(task, tmp_path, families[-1])
        elif change == "copy":
            family[f"{name} copy"] = family[name]
            write(task, tmp_path, family)
        else:
            gone = [name] if change == "thin" and "_frame_" in name and " " not in name else list(family)
            remove(tmp_path, gone)
            families = [{n: image for n, image in family.items() if n not in gone} for family in families]
            families = list(filter(None, families))
        now_trained, now_held = sides(load(task, tmp_path, **options))
        assert now_trained | now_held == {name for family in families for name in family}
        assert all(family.keys() <= now_trained or family.keys() <= now_held for family in families)
        assert 0.12 < len(now_held) / (len(now_held) + len(now_trained)) < 0.35
        moved.append(len(trained & now_held | held & now_trained) / len(trained | held))
        trained, held = now_trained, now_held
    assert sum(moved) / len(moved) < 0.015  # a new draw would move a third


@pytest.mark.parametrize("task", WITH_CLASSES)
def test_numbered_photos_are_no_video_and_each_class_gives_its_share(task, tmp_path):
    images = {f"IMG_{n:04}": (picture(str(n)), int(n >= 70)) for n in range(100)}
    _, held = sides(load(task, write(task, tmp_path, images)))
    assert Counter(images[name][1] for name in held) == {0: 7, 1: 3}
    assert held != {f"IMG_{n:04}" for n in (*range(7), 70, 71, 72)}


@pytest.mark.parametrize("pattern", ["{name}_{number}", "{number:05}_cam2", "13050311{number:02}.175304"])
def test_of_a_single_video_a_stretch_is_held_out(task, pattern, tmp_path):
    frames = video("walk", 40, pattern=pattern)
    write(task, tmp_path, frames | ({"other": (picture("other"), 1)} if task == "classification" else {}))
    assert sides(load(task, tmp_path))[1] == set(list(frames)[:4])
    assert sides(load(task, tmp_path, folds=4, fold=2))[1] - {"other"} == set(list(frames)[20:30])


def test_a_large_dataset_is_searched_in_full_if_some_runs_of_names_are_videos(tmp_path, monkeypatch):
    monkeypatch.setattr("visionfeed.core.listing.splits.frames._RUNS", 3)
    monkeypatch.setattr("visionfeed.core.listing.splits.frames._RUN_LENGTH", 8)
    clips = [video(f"clip{number}", 10) for number in range(10)]
    for clip in clips:
        write("detection", tmp_path, clip)
    _, held = sides(load("detection", tmp_path, val_fraction=0.3))
    assert sorted(len(clip.keys() & held) for clip in clips) == [0] * 7 + [10] * 3


def test_folders_that_repeat_frame_numbers_are_different_videos(tmp_path):
    for number in range(10):
        write("classification", tmp_path, video(f"clip{number}", 8, number % 2, "{name}/{number}"))
    held = load("classification", tmp_path, val_fraction=0.2).val_sets[0]
    assert list(Counter(held.path(index).parent for index in range(len(held))).values()) == [8, 8]


def test_too_few_groups_are_an_error_whose_remedies_work(tmp_path):
    write("classification", tmp_path, roboflow_copies("one") | roboflow_copies("two", 1))
    with pytest.raises(DatasetError, match=r"val_fraction=0.*group_by='content'") as caught:
        load("classification", tmp_path).setup()
    assert caught.value.path == str(tmp_path)
    assert [len(side) for side in sides(load("classification", tmp_path, val_fraction=0))] == [6, 0]
    assert [len(side) for side in sides(load("classification", tmp_path, group_by="content"))] == [5, 1]


def test_set_up_says_what_it_grouped(tmp_path, caplog):
    images = photos(20) | roboflow_copies("one") | video("clip", 9)
    images["again"] = images[word("", 0)]
    load("detection", write("detection", tmp_path, images)).setup()
    (line,) = [message for message in caplog.messages if "kept together" in message]
    assert re.findall(r"(\d+) (\w+) \w+ in 1 group", line) == [("9", "video"), ("3", "Roboflow"), ("2", "identical")]


def test_a_chain_of_keys_ties_its_ends():
    keys = {Bond.GROUP: {0: "p", 1: "p"}, Bond.PHOTO: {2: "x", 3: "x"}, Bond.FILE: {1: "b", 2: "b", 4: "e", 5: "e"}}
    assert unit_names("abcdefg", keys) == ["group p"] * 4 + ["image e"] * 2 + ["image g"]


@pytest.mark.parametrize("harmless_wait", [-1, 1], ids=["in threads", "in turn"])
def test_only_identical_files_share_a_signature(tmp_path, monkeypatch, harmless_wait):
    monkeypatch.setattr("visionfeed.core.listing.splits.identical._HARMLESS_WAIT", harmless_wait)
    rng = random.Random(0)
    contents = {}
    for number in range(300):  # most differ in one byte only, which is seldom in the middle
        data = bytearray(rng.choice([5000, 5000, 5001 + number]))
        data[rng.randrange(50) * 100] = 1
        (path := tmp_path / f"{number // 2}" / f"{number % 2}.bin").parent.mkdir(exist_ok=True)
        path.write_bytes(data)
        contents[os.fspath(path)] = bytes(data)

    def partition(values):
        parts = defaultdict(set)
        for path, value in values.items():
            parts[value].add(path)
        return set(map(frozenset, parts.values()))

    found = signatures(list(contents))
    assert partition(found) == partition(contents)
    assert all(found[path] in possible_signatures([path])[0] for path in contents)
