"""The script answers `--help` at once, and importing the package still defines every class."""

import subprocess
import sys

import pytest


def printed_by(program, *args):
    done = subprocess.run([sys.executable, "-c", program, *args], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("args", [[], ["--help"], ["-h"], ["fit"], ["fit", "--help"], ["fit", "stereo", "data", "-h"]])
def test_the_help_imports_no_large_library(args):
    program = """if True:
        import sys
        sys.modules.update(dict.fromkeys(["torch", "numpy", "cv2", "jsonargparse"]))  # importing one now fails
        from _visionfeed_launcher import launch
        launch()
    """
    assert "Train a model" in printed_by(program, *args)


def test_importing_the_package_first_gives_lightning_the_short_names():
    program = """if True:
        import visionfeed
        from jsonargparse import ArgumentParser
        from lightning import LightningDataModule
        parser = ArgumentParser()
        parser.add_subclass_arguments(LightningDataModule, "data")
        print(parser.parse_args(["--data", "StereoDataModule", "--data.dataset", "kitti"]).data.class_path)
    """
    assert printed_by(program).strip() == "visionfeed.StereoDataModule"
