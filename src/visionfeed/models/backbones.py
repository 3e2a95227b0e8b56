"""timm's networks, with errors that say what to do."""

import textwrap
from difflib import get_close_matches
from typing import Any

import timm

from visionfeed.errors import BadArgument

_FOR_FIRST_WEIGHTS = {"checkpoint_path", "pretrained_cfg", "pretrained_cfg_overlay", "cache_dir"}  # of timm's options


def create_network(name: str, pretrained: bool, num_channels: int = 3, **options: Any) -> Any:
    """For other channels than RGB's, timm repeats or sums the pretrained filters of the first layer."""
    _require_known(name)
    if num_channels != 3:
        options["in_chans"] = num_channels
    try:
        return timm.create_model(name, pretrained=pretrained, **options)
    except Exception as error:  # the hub's client has errors of many types
        if not pretrained:
            raise
        timm.create_model(name, pretrained=False, **options)  # raises if the options are at fault, not the weights
        reason = textwrap.shorten(f"{type(error).__name__}: {error}", 140, placeholder=" …")
        raise BadArgument(
            f"the pretrained weights of {name} could not be fetched ({reason}). Connect to the Hugging Face Hub once,"
            " which caches them. Or name a file of weights, with --model.backbone_args"
            " '{pretrained_cfg_overlay: {file: PATH}}'. Or start from random weights, with --model.pretrained false"
        ) from error


def without_first_weights(arguments: dict[str, Any]) -> dict[str, Any]:
    """Without the file or address of the backbone's first weights, which the checkpoint's replace anyway."""
    options = arguments.get("backbone_args")
    if not isinstance(options, dict) or not options.keys() & _FOR_FIRST_WEIGHTS:
        return arguments
    kept = {name: value for name, value in options.items() if name not in _FOR_FIRST_WEIGHTS}
    return arguments | {"backbone_args": kept, "pretrained": False}


def _require_known(name: str) -> None:
    is_elsewhere = ":" in name  # as in hf-hub:user/model
    if is_elsewhere:
        return
    try:
        is_known = timm.is_model(name)
        timm.get_pretrained_cfg(name)  # refuses an unknown tag, as in resnet18.nonsense
    except RuntimeError:
        is_known = False
    if not is_known:
        nearest = get_close_matches(name, [*timm.list_models(), *timm.list_pretrained()], cutoff=0)
        raise BadArgument(f"timm has no backbone {name!r}. The nearest names are {', '.join(nearest)}")
