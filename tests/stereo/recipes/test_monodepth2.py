"""Monodepth2: which frames are neighbours, and what is done to them."""

import shutil

import numpy as np
import pytest
import torch
from numpy.random import default_rng
from torchvision.transforms import v2

from benchmarks.twins import monodepth2 as twin
from tests.helpers import draws, stereo_layouts
from tests.helpers.files import ids, photo, stems, write
from tests.helpers.pictures import difference, picture
from tests.helpers.refusals import bad_argument, refused, warned
from visionfeed import StereoDataModule, tools
from visionfeed.stereo import KITTIRaw, Monodepth, Monodepth2, StereoFolders, dataset
from visionfeed.stereo.recipes.base import READ_NEIGHBORS
from visionfeed.tools.caching import fill

pytestmark = pytest.mark.filterwarnings("ignore:.*lacks a neighbour")

SIZE = 8, 12
DRIVE = "2011_09_26/2011_09_26_drive_0001_sync"
LEFT, RIGHT = 10, 20


def frame(number, camera=LEFT):
    """Red is the frame's number, green its camera, and blue grows to the right."""
    image = np.empty((*SIZE, 3), np.uint8)
    image[:] = [(number, camera, column) for column in range(SIZE[1])]
    return image


def shown(image):
    """A frame's number and camera, and whether it is flipped."""
    number, camera, column = image[:, 0, 0].tolist()
    return number, camera, column > 0


def drive(root, numbers, cameras=(LEFT, RIGHT), folder=DRIVE):
    names = {LEFT: "image_02", RIGHT: "image_03"}
    return write(root, {f"{folder}/{names[it]}/data/{n:010}.png": frame(n, it) for n in numbers for it in cameras})


def load(source, recipe=None, **options):
    recipe = Monodepth2(**{"size": SIZE, "mirror": 0} | (recipe or {}))
    return StereoDataModule(source, recipe=recipe, **{"val_fraction": 0, "num_workers": 0} | options)


def triples(samples):
    """The numbers of each frame and its neighbours."""
    samples = [samples[index] for index in range(len(samples))]
    return [tuple(shown(image)[0] for image in (sample["left"], *sample["neighbors"])) for sample in samples]


@pytest.mark.parametrize("cached", [False, True])
@pytest.mark.parametrize("mirror", [0, 1])
def test_neighbours_are_adjacent_after_a_gap_and_from_the_camera_that_left_shows(tmp_path, mirror, cached):
    root = drive(tmp_path / "data", [0, 1, 2, 3, 5, 6, 7])
    with warned("no neighbour", "0000000000.png", "frames=(1, -1)", 4):
        samples = load(root, {"mirror": mirror, "frames": (1, -1)}, cache=tmp_path / "c" if cached else None).train_set
    assert triples(samples) == [(1, 2, 0), (2, 3, 1), (6, 7, 5)]
    own, other = (RIGHT, LEFT) if mirror else (LEFT, RIGHT)
    for index in range(3):
        sample = samples[index]
        assert {shown(image)[1:] for image in (sample["left"], *sample["neighbors"])} == {(own, mirror)}
        assert shown(sample["right"]) == (shown(sample["left"])[0], other, mirror)


def test_only_the_needed_frames_are_decoded_and_the_cache_serves_neighbours(tmp_path, monkeypatch):
    root = drive(tmp_path / "data", range(5))
    from_files, from_cache = (load(root, {"mirror": 1}, cache=cache).train_set for cache in (None, tmp_path / "c"))
    list(from_cache)  # fills the cache
    read, decoded = dataset.read_image, []
    monkeypatch.setattr(dataset, "read_image", lambda path, **options: decoded.append(path) or read(path, **options))
    assert shown(from_cache[1]["left"])[0] == 2
    assert decoded == []
    assert shown(from_files[1]["left"])[0] == 2
    assert sorted(path[-26:-20] + path[-5] for path in decoded) == ["age_022", "age_031", "age_032", "age_033"]


@pytest.mark.parametrize("mirror", [0, 1])
def test_a_filled_cache_has_the_neighbours_that_are_no_samples(tmp_path, monkeypatch, mirror):
    samples = load(drive(tmp_path / "data", range(4)), {"mirror": mirror}, cache=tmp_path / "c").train_set
    fill(samples, workers=0)
    monkeypatch.setattr(dataset, "read_image", None)
    assert triples(samples) == [(1, 0, 2), (2, 1, 3)]
    assert {shown(image)[1] for sample in samples for image in sample["neighbors"]} == {RIGHT if mirror else LEFT}


def test_a_neighbour_needs_its_right_view_too(tmp_path):
    drive(drive(tmp_path, range(7), [LEFT]), [0, 1, 2, 4, 5, 6], [RIGHT])
    with warned("missing partner", "0000000003.png", "stereo=False"):
        assert triples(load(tmp_path).train_set) == [(1, 0, 2), (5, 4, 6)]
    samples = load(tmp_path, {"stereo": False}).train_set
    assert (len(samples), "right" in samples[0]) == (5, False)


def test_neighbours_need_not_be_listed(tmp_path):
    write(drive(tmp_path / "kitti", range(9)), {"some.txt": f"{DRIVE} 6 l\n{DRIVE} 2 r\n{DRIVE} 8 l\n"})
    assert triples(load(KITTIRaw(tmp_path / "kitti", train="some.txt")).train_set) == [(6, 5, 7), (2, 1, 3)]
    files = {f"clip{clip}_{n}.png": frame(10 * clip + n) for clip in (1, 2, 3) for n in range(5)}
    write(tmp_path / "own", files | {"some.txt": "clip1_3.png\nclip2_3.png\n"})
    assert triples(load(StereoFolders(tmp_path / "own", train="some.txt")).train_set) == [(13, 12, 14), (23, 22, 24)]


@pytest.mark.parametrize("options", [{"val_fraction": 0.3}, {"folds": 3, "fold": 1, "group_by": r"(\d)\.png"}])
def test_no_neighbour_is_held_out(tmp_path, options):
    data = load(drive(tmp_path, range(10)), {"frames": (1,)}, **options)
    held_out = set(map(int, stems(data.val_sets[0])))
    assert len(held_out) >= 3
    assert triples(data.train_set) == [(n, n + 1) for n in range(9) if held_out.isdisjoint({n, n + 1})]


def test_evaluation_keeps_every_frame_and_says_which_neighbours_exist(tmp_path):
    data = load(drive(tmp_path, range(10)), {"mirror": 1, "color": 1}, val_fraction=0.3, compact=True)
    assert triples(data.val_sets[0]) == [(0, 0, 1), (1, 0, 2), (2, 1, 3)]
    (batch,) = data.val_dataloader()
    assert batch["has_neighbor"].tolist() == [[False, True], [True, True], [True, True]]
    assert all(torch.equal(batch[key], batch[f"{key}_augmented"]) for key in ("left", "right", "neighbors"))
    assert "neighbors" not in data.predict_sets[0][0]


@pytest.mark.parametrize("given", [str, StereoFolders, lambda root: StereoFolders(root, right=None)])
@pytest.mark.parametrize(
    "name", ["{}.png", "walk/frame_{}.png", "left/{:04}.png", "a/rgb/{}_cam2.png", "image_2/f_{}.png"]
)
def test_one_cameras_video_in_plain_folders(tmp_path, given, name):
    write(tmp_path, {name.format(n): frame(n) for n in (8, 9, 10, 11)})
    if "rgb" in name:  # maps beside the photos are no video
        write(tmp_path, {name.replace("rgb", "depth").format(n): ... for n in (8, 9, 10, 11)})
    samples = load(given(tmp_path), {"mirror": 1}).train_set
    assert sorted(triples(samples)) == [(9, 8, 10), (10, 9, 11)]
    assert set(samples[0]) == {
        "left",
        "neighbors",
        "left_augmented",
        "neighbors_augmented",
        "size",
        "original_size",
        "index",
    }
    assert {shown(image)[1:] for image in (samples[0]["left"], *samples[0]["neighbors"])} == {(LEFT, True)}


def test_one_camera_has_intrinsics_and_no_baseline(tmp_path):
    source = StereoFolders(stereo_layouts.video(tmp_path), right=None, intrinsics=(50, 50, 30, 24))
    data = load(source, {"mirror": 1, "size": stereo_layouts.SIZE})
    assert ids(data.train_set) == [f"clip{clip}/frame_{n}" for clip in (0, 1) for n in range(1, 6)]
    assert data.train_set[0]["intrinsics"][0].tolist() == [50, 0, 79 - 30]
    assert "baseline" not in data.train_set[0]
    assert not tools.check(data).errors


def test_a_drive_without_right_views_trains_only_with_neighbours(tmp_path):
    drive(tmp_path / "single", range(3), [LEFT])
    assert triples(load(tmp_path / "single").train_set) == [(1, 0, 2)]
    for recipe in (Monodepth(), Monodepth2(frames=())):
        with refused("layout", "single", "right view"):
            StereoDataModule(tmp_path / "single", recipe=recipe).setup("fit")
    both = [drive(tmp_path / "pairs", range(3)), tmp_path / "single"]
    with refused("missing partner", "0000000001.png", "stereo=False"):
        load(both).setup("fit")
    joined = load(both, {"mirror": 1, "stereo": False}).train_set
    assert shown(joined[0]["neighbors"][0]) == (0, LEFT, True)


def test_data_without_neighbours_is_refused_with_remedies_that_work(tmp_path):
    root = drive(tmp_path / "every_fifth", [0, 5, 10])
    with refused("layout", "0000000000.png", "frames=(-5, 5)", "frames=()"):
        load(root).setup("fit")
    assert triples(load(root, {"frames": (-5, 5)}).train_set) == [(5, 0, 10)]
    assert "neighbors" not in load(root, {"frames": ()}).train_set[0]
    with refused("layout", "scene0/im0.png", "frames=()"):
        load(stereo_layouts.middlebury(tmp_path / "scenes", 3)).setup("fit")


def test_frames_that_cannot_be_of_one_video_are_refused(tmp_path):
    write(tmp_path, {"0.png": photo(size=(9, 9)), "1.png": frame(1), "2.png": frame(2)})
    with refused("size mismatch", "0.png", "9x9", "12x8"):
        load(tmp_path).train_set[0]
    shutil.copy(tmp_path / "1.png", tmp_path / "01.png")
    with refused("layout", "1.png", "01.png"):
        load(tmp_path).setup("fit")


@pytest.mark.parametrize(
    "transform", [v2.RandomInvert(1), lambda sample: {key: 255 - sample[key] for key in ("left", "right", "neighbors")}]
)
def test_a_transform_changes_the_twins_and_leaves_the_frames_clean(tmp_path, transform):
    sample = load(drive(tmp_path, range(3)), {"color": 0}, transform=transform).train_set[0]
    assert shown(sample["neighbors"][1]) == (2, LEFT, False)
    assert all(torch.equal(sample[f"{key}_augmented"], 255 - sample[key]) for key in ("left", "right", "neighbors"))


def test_it_equals_its_plain_twin():
    recipe = Monodepth2(size=(32, 64), color=0.8)
    for seed in range(40):
        rng = default_rng(seed)
        files = {view: [picture(rng, (47, 155)) for _ in range(3)] for view in ("left", "right")}
        small = {view: [recipe.fixed_step({"left": it}, "", True)["left"] for it in files[view]] for view in files}
        sample = {
            "left": small["left"][0],
            "right": small["right"][0],
            READ_NEIGHBORS: lambda view, small=small: np.stack(small[view][1:]),
        }
        plan = recipe._plan(rng)
        made = recipe._render(sample, plan)
        own, other = (files["right"], files["left"]) if plan.mirror else (files["left"], files["right"])
        expected = twin.render([own[0], other[0], *own[1:]], recipe.size, plan)
        for suffix, frames, tolerance in zip(("", "_augmented"), expected, (0.1, 2), strict=True):
            ours = [made[f"left{suffix}"], made[f"right{suffix}"], *made[f"neighbors{suffix}"]]
            assert difference(np.array(ours), np.array(frames)).mean() < tolerance


def test_draws():
    plans = draws.repeat(Monodepth2()._plan, 2000)
    jitters = [plan.jitter for plan in plans if plan.jitter]
    draws.assert_rate([plan.mirror for plan in plans], 0.5)
    draws.assert_rate([plan.jitter is not None for plan in plans], 0.5)
    draws.assert_independent([plan.mirror for plan in plans], [plan.jitter is None for plan in plans])
    for change in ("brightness", "contrast", "saturation"):
        draws.assert_uniform([getattr(jitter, change) for jitter in jitters], 0.8, 1.2, 0)
    draws.assert_uniform([jitter.hue for jitter in jitters], -0.1, 0.1, 0)
    assert len({jitter.order for jitter in jitters}) == 24


@pytest.mark.parametrize(
    "arguments", [{"frames": (0, 1)}, {"frames": (1, 1)}, {"frames": 1}, {"hue": 200}, {"stereo": False, "frames": ()}]
)
def test_bad_arguments(arguments):
    with bad_argument(next(iter(arguments))):
        Monodepth2(**arguments)


def test_a_preview_shows_the_neighbours(tmp_path):
    figure = load(drive(tmp_path, range(4)), val_fraction=0.25).preview(1, "val")
    assert [axes.get_title() for axes in figure.axes] == ["left", "right", "no frame -1", "frame +1", "left, augmented"]
