"""Small DataModules for each task, and a model that writes down what it is fed."""

import hashlib
import random

import numpy as np
import torch
from lightning.pytorch import LightningModule, Trainer
from torchmetrics import MeanMetric

import visionfeed as vf
from visionfeed.classification import DeiT, FineGrained
from visionfeed.core.loading.samplers import Shard
from visionfeed.detection import DETR, SSD, YOLO, Priors
from visionfeed.segmentation import DFN, MMSeg
from visionfeed.stereo import Monodepth, Monodepth2, RAFTStereo

PRIORS = Priors(size=32, maps=(4, 1), strides=(8, 32), min_sizes=(8, 20), max_sizes=(20, 32), ratios=((2,), (2,)))
TASKS = {
    "segmentation": (vf.SegmentationDataModule, DFN(crop=32)),
    "detection": (vf.DetectionDataModule, SSD(priors=PRIORS)),
    "stereo": (vf.StereoDataModule, Monodepth(size=(16, 32))),
    "classification": (vf.ClassificationDataModule, FineGrained(crop=24)),
}
RECIPES = {
    "YOLO": ("detection", YOLO(size=64, mixup=0.5, mosaic_epochs=1, matching=True)),
    "DETR": ("detection", DETR(size=48, max_size=80)),
    "MMSeg": ("segmentation", MMSeg(crop=32, short_side=40, edges=True)),
    "DeiT": ("classification", DeiT(size=24)),
    "FineGrained448": ("classification", FineGrained(crop=24, resize=32, center_crop=True)),
    "Monodepth2": ("stereo", Monodepth2(size=(32, 64))),
    "RAFTStereo": ("stereo", RAFTStereo(crop=(32, 64), mirror=0.5)),
    "Plain": ("detection", vf.detection.Plain((40, 48))),
}


def make(task, roots, **options):
    """14 training samples in 2 batches of 6, unless told otherwise; 5 to test on (stereo: 7)."""
    module, recipe = TASKS[task]
    defaults = {"recipe": recipe, "global_batch_size": 6, "eval_batch_size": 2, "num_workers": 0}
    return module(roots[task], **defaults | {"val_fraction": 0.3 if task == "stereo" else 0} | options)


def with_recipe(name, roots, **options):
    """As `make`, with one of RECIPES, in epochs of 2 batches."""
    task, recipe = RECIPES[name]
    root = roots["disparity"] if name == "RAFTStereo" else roots[task]
    return make(task, {task: root}, **{"recipe": recipe, "steps_per_epoch": 2} | options)


def image_of(batch):
    return batch["left"] if "left" in batch else batch["image"]


def fingerprints(batch):
    """Each sample's index with a hash of everything about it, but for the batch's own padding."""
    prints = []
    for position, index in enumerate(batch["index"].tolist()):
        digest = hashlib.md5()
        for key, tensor in sorted(batch.items()):
            padded = key in ("boxes", "labels", "difficult", "masks", "keypoints", "oriented_boxes")
            value = tensor[position][batch["labels"][position] > 0] if padded else tensor[position]
            if "size" in batch and value.ndim >= 2 and value.shape[-2:] == image_of(batch).shape[-2:]:
                height, width = batch["size"][position]
                value = value[..., :height, :width]
            digest.update(value.double().numpy().tobytes())
        prints.append(f"{index}:{digest.hexdigest()[:10]}")
    return prints


def epochs(loader, count=2):
    return [fingerprints(batch) for _ in range(count) for batch in loader]


def noisy(sample):
    """A user's transform that draws from all three global generators."""
    key = "left" if "left" in sample else "image"
    noise = int(torch.randint(40, ())) + np.random.randint(40) + random.randrange(40)
    return sample | {key: sample[key] // 2 + noise}


class Recorder(LightningModule):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.ones(3))
        self.steps, self.evaluated = [], []
        self.metrics = torch.nn.ModuleList([MeanMetric(), MeanMetric()])

    def training_step(self, batch):
        self.steps.append(fingerprints(batch))
        return (self.weight * image_of(batch).mean((0, 2, 3)) / 100 - 1).square().sum()

    def validation_step(self, batch, batch_idx, dataloader_idx=0):
        self.evaluated += [[dataloader_idx, index] for index in batch["index"].tolist()]
        self.metrics[dataloader_idx].update(batch["index"].float() ** 2)
        self.log(f"metric{dataloader_idx}", self.metrics[dataloader_idx], add_dataloader_idx=False, batch_size=1)
        self.log("synced", 1.0, on_step=True, on_epoch=False, sync_dist=True)  # hangs if ranks have unequal steps

    test_step = validation_step

    def predict_step(self, batch, batch_idx, dataloader_idx=0):
        self.evaluated += [[dataloader_idx, index] for index in batch["index"].tolist()]

    def configure_optimizers(self):
        optimizer = torch.optim.SGD(self.parameters(), 0.1, momentum=0.9)
        return [optimizer], [torch.optim.lr_scheduler.StepLR(optimizer, 1, 0.7)]


class Drawing(Recorder):
    """It also writes down a draw from each global generator in each step."""

    def __init__(self):
        super().__init__()
        self.draws = []

    def on_train_start(self):
        if self.trainer.ckpt_path:
            torch.rand(1)  # which the run that was never stopped does not draw here

    def on_train_epoch_start(self):
        torch.rand(1)

    def training_step(self, batch):
        self.draws.append([torch.rand(()).item(), np.random.normal(), random.gauss()])
        return super().training_step(batch)


def trainer(**options):
    quiet = {
        "logger": False,
        "enable_checkpointing": False,
        "enable_progress_bar": False,
        "enable_model_summary": False,
    }
    return Trainer(**quiet | {"accelerator": "cpu", "num_sanity_val_steps": 0} | options)


def fit(dm, ckpt_path=None, **options):
    model = Recorder()
    trainer(**options).fit(model, dm, ckpt_path=ckpt_path)
    return model


def on_ranks(new_datamodule, ranks, count=2):
    """The global batches that so many ranks would load, without starting any. test_distributed.py starts real ones."""
    streams = []
    for rank in range(ranks):
        loader = new_datamodule().train_dataloader()
        loader.batch_sampler.trainer_shard = Shard(rank, ranks)
        streams.append(epochs(loader, count))
    return [[sample for turn in zip(*step, strict=True) for sample in turn] for step in zip(*streams, strict=True)]


def assert_resumes_from_every_batch(new_datamodule, count=2):
    loader = new_datamodule().train_dataloader()
    stream, states = [], []
    for _ in range(count):
        for batch in loader:
            stream.append(fingerprints(batch))
            states.append(loader.state_dict())
    for done, state in enumerate(states, 1):
        resumed = new_datamodule().train_dataloader()
        resumed.load_state_dict(state)
        assert epochs(resumed, count - state["epoch"]) == stream[done:]
