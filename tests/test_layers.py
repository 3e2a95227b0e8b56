"""Rules of the architecture that the import linter cannot see."""

import ast
import re

from tests.helpers.paths import PACKAGE
from visionfeed.tasks import DATAMODULES

TASK_KEYS = {"image", "left", "right", "mask", "edge", "boxes", "labels", "label", "difficult", "depth", "disparity"}


def nodes(*folders):
    for path in (path for folder in folders for path in (PACKAGE / folder).rglob("*.py")):
        yield from ((path.name, node) for node in ast.walk(ast.parse(path.read_text())))


def test_core_names_no_tasks_keys():
    keys = (
        (name, node.slice.value)
        for name, node in nodes("core")
        if isinstance(node, ast.Subscript) and isinstance(node.slice, ast.Constant)
    )
    assert [(name, key) for name, key in keys if key in TASK_KEYS] == []


def test_tools_models_and_the_command_ask_the_task():
    of_a_task = re.compile("|".join(DATAMODULES), re.IGNORECASE)
    for name, node in nodes("tools", "models", "cli"):
        if isinstance(node, ast.Call) and ast.unparse(node.func) in ("isinstance", "issubclass"):
            assert not of_a_task.search(ast.unparse(node.args[1])), (name, node.lineno)
        if isinstance(node, ast.Attribute) and node.attr.startswith("_") and not node.attr.startswith("__"):
            assert not re.search(r"\b(dm|data|datamodule)$", ast.unparse(node.value)), (name, node.lineno)


# What may touch the disk. Only the first reads a dataset.
OWN_FILES = {
    "storage/": "the one door to datasets",
    "core/samples/cache": "the cache's own folder",
    "tools/caching.py": "the cache's own folder",
    "cli/cache.py": "the cache's own folder",
    "formats/rows/parquet_files.py": "the cache's own folder",
    "downloads": "fetches and unpacks into a local folder",
    "tools/synthetic.py": "generates the demo's data",
    "formats/writing.py": "outputs",
    "models/outputs.py": "outputs",
    "cli/best.py": "checkpoints",
    "cli/checkpoints.py": "configs",
    "core/lightning/checkpoint_file.py": "checkpoints",
    "cli/from_folder.py": "checkpoints and configs",
    "cli/configs.py": "configs",
    "progress.py": "the terminal",
    "core/cores.py": "the container's limits",
}
TOUCHES_THE_DISK = re.compile(
    r"(io\.|gzip\.|tarfile\.)?open|(zipfile\.)?ZipFile|glob\.\w+|shutil\.\w+|cv2\.imread\w*"
    r"|os\.(open|l?stat|scandir|listdir|walk|access|readlink|path\.(l?exists|is(file|dir|link)|get\w+|realpath|samefile))"
    r"|(?!.*\b(_?files|_file_tree|storage|self)\.\w+$).*\.(exists|is_(file|dir|symlink)|l?stat|read_(bytes|text)|iterdir|r?glob)"
)
TAKES_A_PATH_OR_A_STREAM = re.compile(r"Image\.open|np\.(load|loadtxt|fromfile|memmap)|loadmat|.*Workbook\.from_\w+")


def touches_the_disk(call):
    name = ast.unparse(call.func)
    if TAKES_A_PATH_OR_A_STREAM.fullmatch(name):
        return not re.match(r"(io\.)?BytesIO|stream", ast.unparse(call.args[0]))
    is_of_a_path = (name.endswith(".resolve") and not call.args) or re.search(r"(path|file|root|\))\.open$", name)
    return bool(is_of_a_path or TOUCHES_THE_DISK.fullmatch(name))


def test_only_the_storage_module_touches_a_dataset():
    touching = set()
    for path in PACKAGE.rglob("*.py"):
        if any(isinstance(it, ast.Call) and touches_the_disk(it) for it in ast.walk(ast.parse(path.read_text()))):
            name = path.relative_to(PACKAGE).as_posix()
            touching.add(next((place for place in OWN_FILES if name.startswith(place)), name))
    assert touching == set(OWN_FILES)


def test_readers_and_sources_go_through_files():
    """So that each folder is listed once, and what was opened is known."""
    folders = ["formats/readers", "formats/tables", "core/listing/recognition"]
    for name, node in nodes(*folders, *(f"{task}/sources" for task in DATAMODULES)):
        if isinstance(node, ast.ImportFrom):
            assert "storage" not in [*node.module.split("."), *(alias.name for alias in node.names)], name
