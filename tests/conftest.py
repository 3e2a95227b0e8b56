import multiprocessing
import os
import shutil
import sys
import tempfile
from functools import partial
from pathlib import Path

import pytest
from filelock import FileLock

from tests.helpers.s3 import NO_SERVER, WEED, Proxy, Server
from tests.helpers.stereo_layouts import sceneflow
from visionfeed.storage import archive_cache
from visionfeed.tools import synthetic

SHARED = Path(os.environ.get("VISIONFEED_SHARED", Path(__file__).parents[2] / "shared"))

os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"  # or importing it asks the network for a newer version

# A fork server, the default from Python 3.14, imports a program's main module for its workers. Here that is pytest.
multiprocessing.set_forkserver_preload(["visionfeed.tasks"])

if sys.platform != "linux":  # these fork, send signals, set resource limits or read /proc throughout
    collect_ignore = [
        "core/samples/cache/test_cache_faults.py",
        "core/test_orphans.py",
        "core/test_signals.py",
        "formats/test_limits.py",
    ]


def pytest_configure(config):
    """All processes of pytest-xdist use one S3 server. The first that needs it starts it, in this folder."""
    if not hasattr(config, "workerinput"):
        folder = os.environ["VISIONFEED_TEST_S3"] = tempfile.mkdtemp(prefix="visionfeed-s3-")
        config.add_cleanup(lambda: _remove_server(Path(folder)))


def _remove_server(folder):
    if server := Server.running_in(folder):
        server.stop()
    shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture(scope="session")
def s3():
    """`s3.upload(folder)` gives a URL, which is read with `storage_options=s3.options`."""
    if not WEED:
        pytest.skip(NO_SERVER)
    folder = Path(os.environ["VISIONFEED_TEST_S3"])
    with FileLock(folder / "lock"):
        return Server.running_in(folder) or Server.started_in(folder)


@pytest.fixture
def proxy(s3):
    """The same server, through `proxy.options`."""
    with Proxy(s3.ports["s3.port"]) as running:
        yield running


def _shared(name):
    if not (SHARED / name).is_dir():
        pytest.skip("needs real data: set VISIONFEED_SHARED to a folder with samples/ and golden/")
    return SHARED / name


@pytest.fixture(scope="session")
def samples():
    """Real subsets of each dataset in its official layout."""
    return _shared("samples")


@pytest.fixture(scope="session")
def golden():
    """What the published implementations compute on the samples."""
    return _shared("golden")


@pytest.fixture(scope="session")
def generated(tmp_path_factory):
    """A tiny dataset for each task. Tests that change one work on a copy."""
    root = tmp_path_factory.mktemp("generated")
    return {
        "segmentation": synthetic.cityscapes(root / "cityscapes", train=14, val=5, size=(48, 80)),
        "detection": synthetic.voc(root / "voc", train=14, test=5, size=(48, 64)),
        "stereo": synthetic.kitti_raw(root / "kitti", drives=3, frames=7, size=(48, 128)),
        "classification": synthetic.cub(root / "cub", train=14, test=5, size=(40, 48)),
        "disparity": sceneflow(root / "sceneflow", count=10),
    }


@pytest.fixture(params=["segmentation", "detection", "stereo", "classification"])
def task(request):
    return request.param


@pytest.fixture(scope="session", autouse=True)
def _own_cache_folder(tmp_path_factory):
    """Archives keep their listings in the default cache folder."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(archive_cache, "default_folder", partial(Path, tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(autouse=True)
def _forget_global_seed():
    yield
    for name in ("PL_GLOBAL_SEED", "PL_SEED_WORKERS"):
        os.environ.pop(name, None)
