"""The list of commands, and the script's entry point.

It lies outside the package, whose import takes seconds because of torch, so that `visionfeed --help` answers at once.
The package cannot import its classes lazily: LightningCLI finds short names only among imported classes.
"""

import sys
from argparse import ArgumentParser, RawDescriptionHelpFormatter

TRAINING = {
    "fit": "Train a model.",
    "validate": "Score a model on the validation sets.",
    "test": "Score a model on the test sets.",
    "predict": "Write a model's predictions.",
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
  visionfeed demo
  visionfeed download CUB ~/data/cub
  visionfeed check detection ~/data/VOCdevkit
  visionfeed preview --config configs/segmentation/cityscapes_dfn.yaml --data.dataset.root ~/data/cityscapes
  visionfeed fit --config configs/segmentation/cityscapes_dfn.yaml --data.dataset.root ~/data/cityscapes

`visionfeed COMMAND --help` lists a command's options."""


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


def launch() -> None:
    if sys.argv[1:] in ([], ["-h"], ["--help"]):
        parser, _ = command_parsers()
        parser.print_help()
        return

    from visionfeed.cli import main

    main()
