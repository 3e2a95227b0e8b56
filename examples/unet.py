"""Train a U-Net of segmentation_models_pytorch, validate it and write its masks: python examples/unet.py DATASET"""

from pathlib import Path

import torch
from jsonargparse import auto_cli
from lightning.pytorch import LightningModule, Trainer
from segmentation_models_pytorch import Unet
from torch.nn import functional as F

from visionfeed import SegmentationDataModule
from visionfeed.models import PredictionWriter
from visionfeed.segmentation import DeepLab


class Segmenter(LightningModule):
    def __init__(self, dm: SegmentationDataModule, pretrained: bool) -> None:
        super().__init__()
        self.dm = dm
        weights = "imagenet" if pretrained else None
        self.network = Unet("tu-resnet18", encoder_weights=weights, classes=dm.num_classes)
        self.metric = dm.metric(dm.val_sets[0])

    def training_step(self, batch):
        return F.cross_entropy(self.network(batch["image"]), batch["mask"], ignore_index=255)

    def predict_step(self, batch):
        predictions = [{"logits": logits} for logits in self.network(batch["image"])]
        return self.dm.to_original(predictions, batch)

    def validation_step(self, batch):
        self.metric.update(self.predict_step(batch), batch)

    def on_validation_epoch_end(self):
        self.log_dict(self.metric.compute(), sync_dist=True)
        self.metric.reset()

    def configure_optimizers(self):
        return torch.optim.AdamW(self.parameters(), lr=3e-4)


def main(dataset: Path, steps: int = 10_000, size: int = 512, batch_size: int = 8, pretrained: bool = True):
    recipe = DeepLab(base_size=size, crop=size)
    dm = SegmentationDataModule(dataset, recipe=recipe, batch_size=batch_size, pad_to_multiple=32)  # its stride
    model = Segmenter(dm, pretrained)
    trainer = Trainer(max_steps=steps, num_sanity_val_steps=0, callbacks=[PredictionWriter("predictions")])
    trainer.fit(model, dm)
    trainer.validate(model, dm)
    trainer.predict(model, dm, return_predictions=False)


if __name__ == "__main__":
    auto_cli(main)
