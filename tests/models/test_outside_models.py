"""torchvision's models train on the batches, with the glue that the manual describes."""

import pytest
import torch
from torchvision.models.detection import ssdlite320_mobilenet_v3_large
from torchvision.models.segmentation import lraspp_mobilenet_v3_large

from visionfeed import DetectionDataModule, SegmentationDataModule
from visionfeed.detection import SSD, to_targets
from visionfeed.segmentation import DFN


def lraspp(roots, **options):
    dm = SegmentationDataModule(roots["segmentation"], recipe=DFN(crop=64), **options)
    network = lraspp_mobilenet_v3_large(num_classes=dm.num_classes, weights_backbone=None)

    def loss_of(batch):
        return torch.nn.functional.cross_entropy(network(batch["image"])["out"], batch["mask"], ignore_index=255)

    return dm, network, loss_of


def ssdlite(roots, **options):
    recipe = SSD(size=320, matching=False, mean=(0, 0, 0), std=(1, 1, 1))
    dm = DetectionDataModule(roots["detection"], recipe=recipe, **options)
    network = ssdlite320_mobilenet_v3_large(num_classes=dm.num_classes, weights_backbone=None)
    return dm, network, lambda batch: sum(network(batch["image"], to_targets(batch)).values())


@pytest.mark.parametrize("build", [lraspp, ssdlite])
def test_the_loss_falls(generated, build):
    torch.manual_seed(0)
    dm, network, loss_of = build(generated, batch_size=2, num_workers=0)
    batch, losses = next(iter(dm.train_dataloader())), []
    optimizer = torch.optim.AdamW(network.parameters())
    for _ in range(8):
        optimizer.zero_grad()
        losses.append(loss_of(batch))
        losses[-1].backward()
        optimizer.step()
    assert losses[-1] < 0.8 * losses[0]
