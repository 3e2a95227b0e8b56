"""The docs' examples run, and their links lead somewhere."""

import enum
import inspect
import multiprocessing
import re
import sys
from importlib import import_module
from types import ModuleType

import pytest

from benchmarks.verify_shapes import write_shapes
from tests.helpers.paths import REPOSITORY
from visionfeed import Context
from visionfeed.tasks import DATAMODULES
from visionfeed.tools import synthetic

PACKAGES = ["visionfeed", *(f"visionfeed.{name}" for name in (*DATAMODULES, "imaging", "models", "tools"))]
PAGES = [*sorted(REPOSITORY.glob("*.md")), *sorted(REPOSITORY.glob("docs/*.md"))]


def examples(page):
    return re.findall(r"(?<!<!-- not run -->\n)^```python\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "page", [page for page in PAGES if examples(page) and page.name != "tutorial.md"], ids=lambda page: page.name
)
def test_examples_run_in_the_demos_folder(page, tmp_path, monkeypatch):
    synthetic.write_all(tmp_path / "data")
    write_shapes(tmp_path / "data/shapes", train=4, val=2)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("NO_ALBUMENTATIONS_UPDATE", "1")
    monkeypatch.setitem(sys.modules, "__main__", module := ModuleType("__main__"))
    if multiprocessing.get_start_method() != "fork":  # no other worker could import what the examples define
        monkeypatch.setattr("visionfeed.core.lightning.placement.worker_count", lambda *_, **__: 0)
    for example in examples(page):
        exec(compile(example, page.name, "exec"), vars(module))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("package", PACKAGES)
def test_the_manual_shows_every_public_name(package):
    manual = [page for page in PAGES if page.name not in ("CHANGELOG.md", "architecture.md", "contributing.md")]
    text = "\n".join(page.read_text() for page in manual)
    code = " ".join(re.findall(r"```.*?```|`[^`]*`", text, re.DOTALL))
    assert set(import_module(package).__all__) - set(re.findall(r"\w+", code)) == set()


def test_help_explains_every_argument():
    for package in map(import_module, PACKAGES):
        for cls in (getattr(package, name) for name in package.__all__):
            if inspect.isclass(cls) and not issubclass(cls, dict | tuple | Exception | enum.Enum | Context):
                explained = "".join(base.__doc__ or "" for base in cls.__mro__)
                public = [name for name in inspect.signature(cls).parameters if not name.startswith("_")]
                assert [name for name in public if f"{name}: " not in explained] == [], cls
