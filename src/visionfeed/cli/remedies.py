"""Remedies are written in Python. On the command line they become flags."""

import ast
import shlex
from collections.abc import Collection
from pathlib import Path

import yaml

from visionfeed.core.lightning.signatures import argument_types
from visionfeed.core.listing.datasets import DATASET_ARGUMENTS, roots_in
from visionfeed.core.listing.remedy_lines import python_in
from visionfeed.errors import P
from visionfeed.storage import absolute
from visionfeed.tasks import DATAMODULES

_OF_ANY_TASK = frozenset(name for datamodule in DATAMODULES.values() for name in argument_types(datamodule))
_SOURCE_PATHS = {
    source.__name__: f"visionfeed.{task}.{source.__name__}"
    for task, datamodule in DATAMODULES.items()
    for source in datamodule.task_description.sources
}


# Of the command's DataModule, once there is one.
_OWN_ARGUMENTS: set[str] = set()
_ARGUMENTS_BY_ROOT: dict[Path, str] = {}


def name_flags_for(dm: object) -> None:
    """From now on, an argument that it lacks is a source's, and a problem in `val_dataset` gets the flags of that."""
    _OWN_ARGUMENTS.clear()
    _OWN_ARGUMENTS.update(argument_types(type(dm)))
    _ARGUMENTS_BY_ROOT.clear()
    for argument in DATASET_ARGUMENTS:
        for root in roots_in(getattr(dm, argument, None)):
            _ARGUMENTS_BY_ROOT.setdefault(root, argument)


def as_flags(remedy: str, dataset: str = "dataset", own_arguments: Collection[str] = _OF_ANY_TASK) -> str:
    """`values={0: 0}` becomes `--data.dataset.values '{0: 0}'`, and likewise a source with its arguments."""
    parts: list[str] = []
    position = 0
    for python in python_in(remedy):
        called = {ast.unparse(node.func) for node in ast.walk(python.value) if isinstance(node, ast.Call)}
        if python.argument == "recipe" or called <= _SOURCE_PATHS.keys():  # no flag can give a DataFrame
            between = remedy[position : python.start]
            is_same_line = parts and python.argument and between == ", "
            is_own = python.argument is None or python.argument in own_arguments
            flag = f"--data.{python.argument or dataset}" if is_own else f"--data.{dataset}.{python.argument}"
            parts += [" " if is_same_line else between, _with_value(flag, python.value)]
            position = python.end
    return "".join(parts) + remedy[position:]


def _with_value(flag: str, value: ast.expr) -> str:
    """A recipe or a source takes a flag for its name, and one for each of its arguments."""
    if not isinstance(value, ast.Call):
        return f"{flag} {_quoted(value)}"
    name, arguments = _parts(value)
    return " ".join([f"{flag} {name}", *(f"{flag}.{key} {_quoted(item)}" for key, item in arguments.items())])


def _parts(call: ast.Call) -> tuple[str, dict[str | None, ast.expr]]:
    """The class as a config names it, and the arguments. Only a source's root is given without its name."""
    name = ast.unparse(call.func)
    arguments: dict[str | None, ast.expr] = {"root": call.args[0]} if call.args else {}
    return _SOURCE_PATHS.get(name, name), arguments | {keyword.arg: keyword.value for keyword in call.keywords}


def _quoted(value: ast.expr) -> str:
    is_text = isinstance(value, ast.Constant) and isinstance(value.value, str)
    return shlex.quote(ast.literal_eval(value) if is_text else _as_yaml(value))


def _as_yaml(value: ast.expr) -> str:
    if isinstance(value, ast.List | ast.Tuple | ast.Set):
        brackets = "{}" if isinstance(value, ast.Set) else "[]"
        return brackets[0] + ", ".join(map(_as_yaml, value.elts)) + brackets[1]
    if isinstance(value, ast.Call):
        name, arguments = _parts(value)
        pairs = [f"{key}: {_as_yaml(item)}" for key, item in arguments.items()]
        return f"{{class_path: {name}, init_args: {{{', '.join(pairs)}}}}}"
    if isinstance(value, ast.Dict):
        pairs = [
            f"{_as_yaml(key)}: {_as_yaml(item)}" for key, item in zip(value.keys, value.values, strict=True) if key
        ]
        return "{" + ", ".join(pairs).replace("...: ...", "...") + "}"
    if isinstance(value, ast.Constant) and value.value is not ...:
        in_a_list = yaml.safe_dump([value.value], default_flow_style=True, allow_unicode=True, width=float("inf"))
        return in_a_list.strip()[1:-1]
    return ast.unparse(value)


def with_flags(problem: P) -> P:
    path = absolute(problem.path)
    dataset = next(filter(None, map(_ARGUMENTS_BY_ROOT.get, (path, *path.parents))), "dataset")
    remedy = as_flags(problem.remedy, dataset, _OWN_ARGUMENTS or _OF_ANY_TASK)
    return type(problem)(problem.path, problem.cause, remedy, problem.kind)
