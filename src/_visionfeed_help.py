"""The short help. It lies outside the package, so that the launcher can show it without importing torch."""

from argparse import ArgumentParser, RawDescriptionHelpFormatter

TRAINING = {
    "fit": "Train a model: fit TASK DIR, or from a config.",
    "validate": "Score a model on the validation sets of a config.",
    "test": "Score a model: test CKPT DIR, or from a config.",
    "predict": "Write and draw predictions: predict CKPT PHOTOS, or from a config.",
}
TOOLS = {
    "check": "Decode a dataset and report every problem in it.",
    "stats": "Measure colours, classes and sizes, for a config.",
    "preview": "Draw samples as the model gets them.",
    "download": "Fetch a dataset, or say where to get it.",
    "cache": "Fill, show or clear the cache of decoded images.",
    "bench": "Measure how fast batches arrive on this machine.",
    "demo": "Train each task briefly on generated data.",
}
_EXAMPLES = """examples:
  visionfeed check detection ~/my-export
  visionfeed fit detection ~/my-export
  visionfeed predict lightning_logs/version_0/checkpoints/best.ckpt ~/photos
  visionfeed fit --config cityscapes_dfn --data.dataset.root ~/data/cityscapes

`visionfeed COMMAND --help` lists a command's options."""

WHOLE_HELP = "--help-all"
_ASKING = {"-h", "--help"}
_INTRODUCTIONS = {
    "fit": """usage: visionfeed fit TASK DIR [FLAGS]
       visionfeed fit --config FILE [FLAGS]

Train a model, and save the run in lightning_logs/. TASK is classification,
detection, segmentation or stereo; `fit TASK --help` adds its own flags.""",
    "validate": """usage: visionfeed validate --config FILE --ckpt_path CKPT [FLAGS]

Score a checkpoint on the validation sets of its run's config.yaml.""",
    "test": """usage: visionfeed test CKPT DIR [FLAGS]
       visionfeed test --config FILE --ckpt_path CKPT [FLAGS]

Score a checkpoint on a dataset's test split, or else on its validation split.""",
    "predict": """usage: visionfeed predict CKPT PHOTOS [FLAGS]
       visionfeed predict --config FILE --ckpt_path CKPT [FLAGS]

Write and draw a checkpoint's predictions for an image, or a folder of them.""",
}
_REPORT = {"--report report": "Write a page of the model's errors there."}
_DEVICES = {
    "--data.num_workers 4": "Processes that load images.",
    "--trainer.devices 2": "How many devices to use.",
}
_EVALUATION = {
    "--data.eval_batch_size 8": "Images per device and step.",
    **_DEVICES,
    "--trainer.accelerator cpu": "Leave the GPU alone.",
}
_FLAGS = {
    "fit": {
        "--trainer.max_epochs 50": "How long to train.",
        "--data.batch_size 8": "Images per device and step.",
        "--optimizer.lr 0.0003": "The learning rate.",
        "--model.backbone resnet50.a1_in1k": "Any of timm's networks.",
        "--model.pretrained false": "Download no weights.",
        "--data.val_fraction 0.2": "The share held out if no split validates.",
        "--data.cache true": "Decode each image only once.",
        **_DEVICES,
        "--ckpt_path last.ckpt": "Resume a run.",
        "--init_from best.ckpt": "Start a new run from a run's weights.",
        "--print_config": "Show every setting, and do not train.",
    },
    "validate": _REPORT | _EVALUATION,
    "test": _REPORT | {"--data.class_map '{kitten: cat}'": "Rename the dataset's classes."} | _EVALUATION,
    "predict": {
        "--predictions.folder out": "Where to write. Default: predictions.",
        "--predictions.draw false": "Leave out the pictures.",
        "--predictions.min_score 0.5": "The score from which a box is drawn.",
        **_EVALUATION,
    },
}
_BALANCED = {"--data.balanced true": "Draw rare classes more often."}
_TILE = {"--data.tile 1024": "Train on windows of large images."}
_FLAGS_OF_TASKS = {
    "classification": {"--data.recipe.crop 448": "The side of the model's input.", **_BALANCED},
    "detection": {"--data.recipe.size 640": "The side of the model's input.", **_TILE, **_BALANCED},
    "segmentation": {
        "--data.recipe.crop 512": "The side of a training crop.",
        "--data.recipe.base_size 512": "The short side that images are resized to.",
        **_TILE,
    },
    "stereo": {"--data.recipe.size '[256, 512]'": "The height and width of the model's input."},
}


def command_parsers() -> tuple[ArgumentParser, dict[str, ArgumentParser]]:
    """The parser of the whole command line, and that of each command, still without its options."""
    parser = ArgumentParser(
        prog="visionfeed",
        description="Lightning DataModules for segmentation, detection, stereo and classification.",
        epilog=_EXAMPLES,
        formatter_class=RawDescriptionHelpFormatter,
    )
    listed = parser.add_subparsers(title="commands", dest="command", metavar="COMMAND", required=True)
    parsers = {name: listed.add_parser(name, help=text, description=text) for name, text in (TRAINING | TOOLS).items()}
    return parser, parsers


def short_help(args: list[str]) -> str | None:
    """What these arguments ask for, if it is the list of commands or one screen about a training command."""
    if not args or args[0] in _ASKING:
        parser, _ = command_parsers()
        return parser.format_help().rstrip()
    command, *others = args
    if command not in TRAINING or (others and not _ASKING & set(others)):
        return None
    flags = usual_flags(command, task=others[0] if others else None)
    width = max(map(len, flags))
    rows = [f"  {flag:{width}}  {text}" for flag, text in flags.items()]
    return "\n".join([_INTRODUCTIONS[command], "", *rows, "", f"`visionfeed {command} {WHOLE_HELP}` lists every flag."])


def usual_flags(command: str, task: str | None = None) -> dict[str, str]:
    """Each with a value that works, and its meaning."""
    return _FLAGS[command] | (_FLAGS_OF_TASKS.get(task or "", {}) if command == "fit" else {})
