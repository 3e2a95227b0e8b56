"""A checkpoint of a reference model. Only visionfeed's own classes are built from it, and nothing is downloaded."""

import inspect
from collections.abc import Mapping
from typing import Any

from torch import Tensor

from visionfeed.core.lightning.checkpoint_file import data_state_of, load_checkpoint
from visionfeed.core.lightning.description import Description
from visionfeed.core.loading.stream import check_version
from visionfeed.errors import BadArgument, DatasetError, StrPath
from visionfeed.models.backbones import without_first_weights
from visionfeed.models.base import MODEL_KEY, MODEL_RECORD_VERSION, ReferenceModel
from visionfeed.models.classification import ClassificationModel
from visionfeed.models.detection import DetectionModel
from visionfeed.models.segmentation import SegmentationModel
from visionfeed.models.stereo import StereoModel
from visionfeed.storage import absolute, is_url

_MODELS: dict[str, type[ReferenceModel[Any]]] = {
    model.__name__: model for model in (SegmentationModel, DetectionModel, StereoModel, ClassificationModel)
}


def load_model(path: StrPath, **arguments: Any) -> ReferenceModel[Any]:
    """A checkpoint's reference model, frozen and on the CPU. Arguments such as `score_threshold` replace its own."""
    try:
        model = Checkpoint(path).model(**arguments)
    except NotSelfContained as reason:
        remedy = "Use load_from_checkpoint of the model's class"
        raise BadArgument(f"the model of {path} cannot be loaded alone, because {reason}. {remedy}") from None
    model.freeze()
    return model


class NotSelfContained(Exception):
    """The checkpoint is sound, but cannot be used without its config or its code. The message says why."""


class Checkpoint:
    def __init__(self, path: StrPath) -> None:
        self.path = absolute(path)
        self.contents = load_checkpoint(path if is_url(path) else self.path)

    @property
    def weights(self) -> Mapping[str, Tensor]:
        weights: Mapping[str, Tensor] = self.contents["state_dict"]
        return weights

    @property
    def classes(self) -> list[str] | None:
        """None if it does not hold the state of one of our DataModules."""
        return self.data_state.get("classes")

    def require_self_contained(self) -> None:
        self.description()
        self.model_arguments(self.model_type())

    def description(self) -> Description:
        """That of the DataModule that it was trained with."""
        state = self.data_state
        if not state:
            raise NotSelfContained("it does not hold the state of a visionfeed DataModule")
        check_version(state)
        if "description" not in state:
            raise NotSelfContained("it was saved by visionfeed 0.1.0, which did not store how images are prepared")
        description: Description = state["description"]
        if description["own_code"]:
            raise NotSelfContained(f"it needs your own code: {', '.join(description['own_code'])}")
        return description

    def model_type(self) -> type[ReferenceModel[Any]]:
        record = self.contents.get(MODEL_KEY)
        if record is None and self.data_state.get("version") == 1:
            raise NotSelfContained("it was saved by visionfeed 0.1.0, which did not store the model's class")
        if record is None or record.get("own"):
            raise NotSelfContained("it needs your own code: its model is not one of visionfeed's")
        if record["version"] > MODEL_RECORD_VERSION or record["name"] not in _MODELS:
            raise DatasetError(self.path, "was saved by a later release", "Upgrade visionfeed", "checkpoint")
        return _MODELS[record["name"]]

    def model_arguments(self, model_type: type) -> dict[str, Any]:
        """Those that build its network again, with no file or download for the backbone's first weights."""
        stored = self.contents.get("hyper_parameters", {})
        accepted = inspect.signature(model_type).parameters
        arguments = {name: value for name, value in stored.items() if name in accepted}
        if ":" in arguments.get("backbone", ""):
            raise NotSelfContained(f"its backbone is defined outside of timm, at {arguments['backbone']!r}")
        return without_first_weights(arguments) | {"pretrained": False}

    def model(self, **arguments: Any) -> ReferenceModel[Any]:
        """With its weights. The arguments replace the stored ones."""
        model_type = self.model_type()
        model = model_type(**self.model_arguments(model_type) | arguments)
        try:
            model.load_state_dict(self.weights)
        except RuntimeError:
            remedy = "Leave out the model's arguments that change the network, such as backbone and width"
            raise DatasetError(self.path, "has weights that do not fit the model", remedy, "checkpoint") from None
        return model

    @property
    def data_state(self) -> Mapping[str, Any]:
        _, state = data_state_of(self.contents)
        return state
