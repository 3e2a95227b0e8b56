"""Train torchvision's Mask R-CNN, validate it and write its predictions: python examples/mask_rcnn.py DATASET

With --small=true --size=128 it runs on a CPU, and can learn simple objects.
"""

from pathlib import Path

import torch
from jsonargparse import auto_cli
from lightning.pytorch import LightningModule, Trainer
from torchvision.models import detection
from torchvision.models.detection import anchor_utils, faster_rcnn, mask_rcnn
from torchvision.ops import Conv2dNormActivation

from visionfeed import DetectionDataModule
from visionfeed.detection import DETR, to_targets
from visionfeed.models import PredictionWriter


class Model(LightningModule):
    def __init__(self, dm: DetectionDataModule, network: torch.nn.Module, rate: float) -> None:
        super().__init__()
        self.dm = dm
        self.network = network
        self.rate = rate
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
        return torch.optim.AdamW(self.parameters(), lr=self.rate)


def small_network(dm: DetectionDataModule, **options) -> torch.nn.Module:
    layers = (3, 16, 2), (16, 32, 2), (32, 32, 1), (32, 32, 2), (32, 32, 1), (32, 32, 1)
    backbone = torch.nn.Sequential(*(Conv2dNormActivation(ins, outs, stride=stride) for ins, outs, stride in layers))
    backbone.out_channels = 32
    return detection.MaskRCNN(
        backbone,
        rpn_anchor_generator=anchor_utils.AnchorGenerator(sizes=((16, 32, 64),), aspect_ratios=((1.0,),)),
        rpn_pre_nms_top_n_train=200,
        rpn_post_nms_top_n_test=30,
        box_batch_size_per_image=32,
        box_head=faster_rcnn.TwoMLPHead(32 * 7 * 7, 128),
        box_predictor=faster_rcnn.FastRCNNPredictor(128, dm.num_classes),
        mask_head=mask_rcnn.MaskRCNNHeads(32, (32, 32), dilation=1),
        mask_predictor=mask_rcnn.MaskRCNNPredictor(32, 16, dm.num_classes),
        **options,
    )


def main(
    dataset: Path,
    steps: int = 10_000,
    size: int = 800,
    batch_size: int = 4,
    pretrained: bool = True,
    small: bool = False,
):
    # The network normalises for itself, and resizes to its `min_size`, so one size is all that training needs.
    recipe = DETR(size=size, max_size=size * 5 // 3, train_sizes=(size,), crop=0, mean=(0, 0, 0), std=(1, 1, 1))
    dm = DetectionDataModule(dataset, masks=True, recipe=recipe, batch_size=batch_size, eval_batch_size=1)
    options = {"min_size": recipe.size, "max_size": recipe.max_size, "box_score_thresh": 0.01}
    if small:
        model = Model(dm, small_network(dm, **options), rate=2e-3)
    else:
        options |= {"num_classes": dm.num_classes, "weights_backbone": "DEFAULT" if pretrained else None}
        model = Model(dm, detection.maskrcnn_resnet50_fpn(**options), rate=1e-4)
    trainer = Trainer(max_steps=steps, num_sanity_val_steps=0, callbacks=[PredictionWriter("predictions")])
    trainer.fit(model, dm)
    (scores,) = trainer.validate(model, dm)
    trainer.predict(model, dm, return_predictions=False)
    return scores


if __name__ == "__main__":
    auto_cli(main)
