"""`--init_from`, which starts a new run from a checkpoint's weights."""

from lightning.pytorch import LightningModule
from lightning.pytorch.utilities import rank_zero_info

from visionfeed.core.lightning.datamodule import AnyDataModule
from visionfeed.errors import DatasetError, examples, printable
from visionfeed.models.base import ReferenceModel
from visionfeed.models.checkpoints import Checkpoint
from visionfeed.models.transfer import fitting_weights

_LEAST_SHARE = 0.25  # of the model's parameters; below it, the checkpoint must be of another network


def init_from(checkpoint: Checkpoint, model: LightningModule, dm: AnyDataModule) -> None:
    if isinstance(model, ReferenceModel):
        model._take_channels_of(dm)
    weights = fitting_weights(model, checkpoint.weights, same_classes=checkpoint.classes == dm.classes)
    sizes = {name: parameter.numel() for name, parameter in model.named_parameters()}
    share = sum(size for name, size in sizes.items() if name in weights) / sum(sizes.values())
    if share < _LEAST_SHARE:
        cause = f"has weights for only {share:.0%} of this model"
        remedy = "Give the task, the model and the --model.backbone that it was trained with"
        raise DatasetError(checkpoint.path, cause, remedy, "checkpoint")
    model.load_state_dict(weights, strict=False)
    fresh_layers = dict.fromkeys(name.rpartition(".")[0] for name in sizes if name not in weights)
    rank_zero_info(
        f"Starting from the weights of {printable(checkpoint.path)}. New layers: {examples(fresh_layers) or 'none'}"
    )
