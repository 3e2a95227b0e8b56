import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from PIL import Image

from tests.helpers.files import photo, write
from tests.helpers.paths import PACKAGE
from visionfeed import mean_and_std
from visionfeed.cli import configs, data, main
from visionfeed.tools.caching import usage

CONFIG = str(PACKAGE / "configs/segmentation/cityscapes_dfn.yaml")


def exit_of(*args):
    with pytest.raises(SystemExit) as caught:
        main([str(arg) for arg in args])
    return caught.value.code


def test_help_lists_every_command(capsys):
    assert exit_of() == 0
    listed = [line.split()[0] for line in capsys.readouterr().out.splitlines() if line.startswith("    ")]
    assert {"fit", "validate", "test", "predict", "check", "stats", "preview", "download", "bench", "demo"} <= set(
        listed
    )


def test_check_fails_on_errors_only(generated, capsys):
    root = shutil.copytree(generated["detection"], Path("2007"))
    main(["check", "detection", "2007"])
    assert "0 errors" in capsys.readouterr().out
    (image := next(root.rglob("*.jpg"))).write_bytes(b"")
    assert exit_of("check", "--data.num_workers", 0, "VOCDetection", root, "--json") == 1
    assert [error["path"] for error in json.loads(capsys.readouterr().out)["errors"]] == [str(image.absolute())]


def test_the_yaml_from_stats_follows_a_config(generated, capsys):
    root = ["--data.dataset.root", str(generated["segmentation"])]
    main(["stats", "--config", CONFIG, *root, "--data.cache=cache"])
    printed = capsys.readouterr().out
    Path("stats.yaml").write_text(printed[printed.index("data:\n") :])
    dm = data.from_configs([CONFIG, "stats.yaml"], root)
    assert [*dm.recipe.mean, *dm.recipe.std] == pytest.approx(sum(mean_and_std(dm), ()), abs=1e-6)
    assert (dm.recipe.crop, dm.steps_per_epoch) == (800, 1000)
    assert sorted(path.name for path in Path().iterdir()) == ["stats.png", "stats.yaml"]

    assert exit_of("fit", "--config", CONFIG, "--config", "stats.yaml", "--print_config") == 0
    merged = yaml.safe_load(capsys.readouterr().out)
    assert merged["data"]["init_args"]["recipe"]["init_args"]["mean"] == list(dm.recipe.mean)
    assert len(merged["model"]["init_args"]["class_weights"]) == 19


@pytest.mark.parametrize("command", ["check", "fit"])
@pytest.mark.parametrize(
    "flag", [["--config", "bad.yaml"], ["--config=bad.yaml"], ["-c", "bad.yaml"], ["--data=bad.yaml"]]
)
def test_a_config_is_held_to_the_limits(command, flag):
    Path("bad.yaml").write_text("a: &a [1]\nb: [" + "*a, " * 1000 + "]")
    assert exit_of(command, *flag).startswith("error: bad.yaml: has more than")


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ("preview stereo absent", "absent: does not exist"),
        ("stats --config absent.yaml", "absent.yaml: there is no such config"),
        ("stats --config model.yaml", "has no `data` section"),
        ("check detection . --data.batch_size 0", "batch_size must be an integer from 1, not 0"),
        ("check detection . --data.recipe.mirorr 0", "error: --data.recipe: Option 'mirorr' is not accepted\n"),
        (
            "fit --data ClassificationDataModule --data.batchsize 4",
            "error: --data: Option 'batchsize' is not accepted\n",
        ),
        ("download Cityscapes here", "Sign in"),
        ("cache show --data.cache elsewhere", "--data.cache"),
        ("preview classification . --output .", "is no name for a picture"),
        ("check detection", "give either"),
        ("check detection . --config model.yaml", "give either"),
        ("check detection . --data.nonsense 1", "nonsense"),
        ("preview detection . --count 0", "must be 1 or more"),
        ("preview detection . --seed -1", "must be 0 or more"),
    ],
)
def test_a_mistake_gets_a_message(args, message, capsys):
    Path("model.yaml").write_text("model: {}")
    code = exit_of(*args.split())
    assert code
    assert message in f"{code} {capsys.readouterr().err}"


@pytest.mark.parametrize("name", ["voc_ssd300", "detection/voc_ssd300.yaml", "configs/detection/voc_ssd300.yaml"])
def test_a_published_config_is_found_by_name_unless_a_file_has_it(name):
    (_, located) = configs.located(["--config", name])
    assert Path(located).samefile(Path(CONFIG).parents[1] / "detection/voc_ssd300.yaml")
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text("{}")
    assert configs.located([f"--config={name}"]) == [f"--config={name}"]


def test_a_config_in_another_folder_is_not_taken_for_a_published_one():
    assert "the nearest are voc_ssd300" in exit_of("check", "--config", "mine/voc_ssd300.yaml")
    names = [path.stem for path in configs.PUBLISHED.glob("*/*.yaml")]
    assert len(set(names)) == len(names)


def test_a_real_process_is_terse_and_imports_little(generated):
    root = shutil.copytree(generated["stereo"], Path("kitti"))
    (right := next(root.rglob("image_03/data/*"))).unlink()
    script = """if True:
        import sys
        from visionfeed.cli import main
        # Lightning itself imports pyplot and parts of SciPy.
        heavy = "timm", "albumentations", "scipy.io", "pycocotools", "visionfeed.drawing.figure"
        print([name for name in heavy if name in sys.modules])
        main(["preview", "stereo", "kitti", "--count", "1"])
        from matplotlib import pyplot
        print(pyplot.get_fignums())
        main(["check", "--config", "absent.yaml"])
    """
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stdout.splitlines()) == (1, ["[]", "Saved preview.png", "[]"])
    warning, recognized, _groups, _count, error = done.stderr.splitlines()
    assert recognized.endswith("kitti is read as KITTIRaw")
    assert warning.startswith(f"warning: {str(right.absolute()).replace('image_03', 'image_02')}: has no right view")
    assert error.startswith("error: absent.yaml")
    assert Image.open("preview.png").format == "PNG"


def test_a_bare_path_takes_its_sources_options_and_null_stays_null(generated, tmp_path, capsys):
    root, config = str(generated["classification"]), tmp_path / "config.yaml"
    main(["check", "classification", root, "--data.dataset.val", "test", "--data.dataset.test", "[]"])
    assert "test has 5" in capsys.readouterr().out
    source = f"{{class_path: visionfeed.classification.CUB, init_args: {{root: '{root}', val: absent}}}}"
    config.write_text(f"data: {{class_path: visionfeed.ClassificationDataModule, init_args: {{dataset: {source}}}}}")
    main(["check", "--config", str(config), "--data.dataset.val", "null", "--data.batch_size", "2"])
    assert "0 errors" in capsys.readouterr().out


def test_a_look_keeps_archives_in_the_named_cache_and_no_pixels_and_says_where_it_saves(monkeypatch, tmp_path, capsys):
    monkeypatch.setenv("HOME", str(tmp_path))
    archive = shutil.make_archive("photos", "gztar", write(Path("photos"), {"a/1.png": photo(1), "b/2.png": photo(2)}))
    Path("a.png").touch()
    main(["preview", "classification", archive, "--count=1", "--output=~/a.png", "--data.cache=mine"])
    assert [group for group, amount in usage(tmp_path / "mine").groups.items() if amount.files] == ["of archives"]
    assert capsys.readouterr().out == "Saved ~/a-2.png\n"
    assert Path("a-2.png").exists()
