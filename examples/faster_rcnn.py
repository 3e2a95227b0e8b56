"""Train torchvision's Faster R-CNN, validate it and write its predictions: python examples/faster_rcnn.py DATASET"""

from pathlib import Path

import torch
from jsonargparse import auto_cli
from lightning.pytorch import LightningModule, Trainer
from torchvision.models.detection import fasterrcnn_mobilenet_v3_large_fpn

from visionfeed import DetectionDataModule
from visionfeed.detection import DETR, to_targets
from visionfeed.models import PredictionWriter


class FasterRCNN(LightningModule):
    def __init__(self, dm: DetectionDataModule, pretrained: bool) -> None:
        super().__init__()
        self.dm = dm
        self.network = fasterrcnn_mobilenet_v3_large_fpn(
            num_classes=dm.num_classes,
            weights_backbone="DEFAULT" if pretrained else None,
            min_size=dm.recipe.size,
            max_size=dm.recipe.max_size,
            box_score_thresh=0.01,
        )
        self.metric = dm.metric(dm.val_sets[0])

    def forward(self, batch, targets=None):
        """The network pads for itself, so it gets each image at its own size."""
        sizes = batch["size"].tolist()
        images = [image[:, :height, :width] for image, (height, width) in zip(batch["image"], sizes, strict=True)]
        return self.network(images, targets)

    def training_step(self, batch):
        return sum(self(batch, to_targets(batch)).values())

    def predict_step(self, batch):
        return self.dm.to_original(self(batch), batch)

    def validation_step(self, batch):
        self.metric.update(self.predict_step(batch), batch)

    def on_validation_epoch_end(self):
        self.log_dict(self.metric.compute(), sync_dist=True)
        self.metric.reset()

    def configure_optimizers(self):
        return torch.optim.AdamW(self.parameters(), lr=1e-4)


def main(dataset: Path, steps: int = 10_000, size: int = 800, batch_size: int = 4, pretrained: bool = True):
    # The network normalises for itself, and resizes to its `min_size`, so one size is all that training needs.
    recipe = DETR(size=size, max_size=size * 5 // 3, train_sizes=(size,), crop=0, mean=(0, 0, 0), std=(1, 1, 1))
    dm = DetectionDataModule(dataset, recipe=recipe, batch_size=batch_size, eval_batch_size=1)
    model = FasterRCNN(dm, pretrained)
    trainer = Trainer(max_steps=steps, num_sanity_val_steps=0, callbacks=[PredictionWriter("predictions")])
    trainer.fit(model, dm)
    trainer.validate(model, dm)
    trainer.predict(model, dm, return_predictions=False)


if __name__ == "__main__":
    auto_cli(main)
