"""Serve a checkpoint of any task: python examples/serve.py CHECKPOINT IMAGE...

Call a `Predictor` from your web framework's handler. It needs neither the training data nor the network, and several
threads may share one.
"""

import sys

import numpy as np
from PIL import Image, ImageOps

from visionfeed import DataModule
from visionfeed.models import load_model


class Predictor:
    def __init__(self, checkpoint: str, device: str = "cpu") -> None:
        self.dm = DataModule.load_from_checkpoint(checkpoint, device=device, compact=False)
        self.model = load_model(checkpoint).to(device)

    def __call__(self, images: list[np.ndarray]) -> list[dict[str, np.ndarray]]:
        """A result for each RGB array [H, W, 3], in that array's own pixels. Labels are positions in `dm.classes`."""
        predictions = self.model.predict_step(self.dm.preprocess(images))
        return [{key: value.cpu().numpy() for key, value in prediction.items()} for prediction in predictions]


if __name__ == "__main__":
    checkpoint, *paths = sys.argv[1:]
    predictor = Predictor(checkpoint)
    for path in paths:
        photo = np.asarray(ImageOps.exif_transpose(Image.open(path)).convert("RGB"))
        (result,) = predictor([photo])
        print(path, {key: value.shape for key, value in result.items()})
