"""Two ranks under NCCL, against one CPU. `python -m` on this file is one such run, also on gloo."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from tests.helpers.harness import Recorder, epochs, fingerprints, make, trainer
from tests.helpers.paths import REPOSITORY
from tests.helpers.processes import meeting_point


class OnDevice(Recorder):
    def training_step(self, batch):
        assert all(value.device == self.device for value in batch.values())
        self.steps.append(fingerprints({key: value.cpu() for key, value in batch.items()}))
        return self.weight.sum() * batch["image"].float().mean()


def datamodule(root, **options):
    """Compact, since a GPU rounds the finishing differently."""
    return make("detection", {"detection": root}, compact=True, steps_per_epoch=5, **options)


@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two GPUs")
def test_two_gpus_get_the_stream_of_one_cpu(generated, tmp_path, monkeypatch):
    for name, value in meeting_point().items():
        monkeypatch.setenv(name, value)
    command = [sys.executable, "-m", "tests.core.lightning.test_two_gpus", "cuda", generated["detection"], tmp_path]
    subprocess.run(command, cwd=REPOSITORY, check=True, timeout=400)
    first, second = (json.loads((tmp_path / f"{rank}.json").read_text()) for rank in (0, 1))
    stream = epochs(datamodule(generated["detection"]).train_dataloader())
    assert first == [batch[0::2] for batch in stream]
    assert second == [batch[1::2] for batch in stream]


if __name__ == "__main__":
    accelerator, root, folder = sys.argv[1:]
    model = OnDevice()
    trainer(accelerator=accelerator, devices=2, strategy="ddp", max_epochs=2).fit(
        model, datamodule(root, num_workers=2)
    )
    Path(folder, f"{model.global_rank}.json").write_text(json.dumps(model.steps))
