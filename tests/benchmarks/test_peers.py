"""The benchmark's peers read each recipe's settings, and so must follow when those change."""

import pytest
import torch

from benchmarks.peers.common import Peer
from benchmarks.throughput import RECIPES


@pytest.mark.parametrize("name", RECIPES)
def test_every_peer_yields_finished_images(name, generated, tmp_path):
    bench = RECIPES[name]
    data = "disparity" if name == "RAFTStereo" else bench.datamodule.task_description.name
    root, channels = (bench.generate(tmp_path, 1), 13) if name == "Bands" else (generated[data], 3)
    options = {"tile": 64} if name == "Tiles" else {}
    dm = bench.datamodule(root, recipe=bench.recipe, val_fraction=0, **options)
    for label, load in (bench.peers or bench.cached_peers).items():
        if "ultralytics" not in label:  # which is not among our dependencies
            sample = Peer(dm, load)[0]
            image = torch.as_tensor(next(iter(sample.values())) if isinstance(sample, dict) else sample[0])
            assert (image.dtype, image.shape[-3]) == (torch.float32, channels), label
