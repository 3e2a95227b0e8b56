"""The package imports its names on first use, unless Lightning is loaded already."""

import pickle
import runpy
import subprocess
import sys
from types import ModuleType

import pytest

import visionfeed
from visionfeed.segmentation import SegmentationDataModule


@pytest.mark.parametrize("args", [[], ["--help"], ["-h"]])
def test_the_help_imports_no_large_library(args):
    program = f"""
import sys
sys.modules.update(dict.fromkeys(["torch", "numpy", "cv2", "jsonargparse"]))  # importing one now fails
from visionfeed.cli import main
main({args})
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "Train a model." in done.stdout


def fresh_package():
    package = ModuleType("visionfeed")
    vars(package).update(runpy.run_path(visionfeed.__file__))
    return package


def test_names_are_the_same_whether_or_not_they_wait(monkeypatch):
    eager = fresh_package()
    with monkeypatch.context() as patch:
        patch.delitem(sys.modules, "lightning")
        lazy = fresh_package()
    for name in visionfeed.__all__:
        assert name not in vars(lazy)
        assert name in dir(lazy)
        assert getattr(lazy, name) is vars(eager)[name]
    assert pickle.loads(pickle.dumps(lazy.SegmentationDataModule)) is SegmentationDataModule
    assert lazy.segmentation.SegmentationDataModule is SegmentationDataModule
    assert not hasattr(lazy, "DeepLab")
