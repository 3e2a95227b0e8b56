"""A subclass from the time of 0.1.0 may have attributes whose names have since become arguments."""

import inspect
import re
from pathlib import Path

import pytest

from tests.harness import TASKS, epochs, make
from visionfeed.core.lightning.name_clashes import ADDED_ARGUMENTS

FIRST_INTERFACE = (Path(__file__).parents[1] / "releases" / "0.1.0" / "interface.txt").read_text()


def arguments_of_first_release(module):
    return set(re.findall(rf"^visionfeed\.{module.__name__}\([^:]+: (\w+)", FIRST_INTERFACE, re.MULTILINE))


def added_arguments():
    """Those that are new to at least one task."""
    modules = [module for module, _ in TASKS.values()]
    return set().union(*(inspect.signature(it).parameters.keys() - arguments_of_first_release(it) for it in modules))


def make_subclass(task, roots, monkeypatch, attributes=(), **options):
    module, recipe = TASKS[task]
    with monkeypatch.context() as patch:
        patch.setitem(TASKS, task, (type("Own", (module,), {"__module__": __name__, **dict(attributes)}), recipe))
        return make(task, roots, **options)


def stream_and_state(dm):
    state = dm.state_dict()
    del state["description"]  # which names a subclass
    return epochs(dm.train_dataloader()), state


def test_every_argument_that_is_new_is_guarded():
    assert added_arguments() == ADDED_ARGUMENTS


@pytest.mark.filterwarnings("ignore:.*the subclass's own")
@pytest.mark.parametrize("way", ["instance", "class", "property"])
@pytest.mark.parametrize("task", TASKS)
def test_attributes_with_new_names_stay_the_subclasses_own(generated, monkeypatch, tmp_path, task, way):
    names = added_arguments() - arguments_of_first_release(TASKS[task][0])
    on_class = {"instance": {}, "class": dict.fromkeys(names, "own")}
    on_class["property"] = dict.fromkeys(names, property(lambda _: "own"))
    dm = make_subclass(task, generated, monkeypatch, on_class[way], cache=tmp_path)
    if way == "instance":
        for name in names:
            setattr(dm, name, "own")
    assert stream_and_state(dm) == stream_and_state(make(task, generated))
    assert {getattr(dm, name) for name in names} == {"own"}


@pytest.mark.parametrize("task", ["segmentation", "detection", "classification"])
def test_a_subclass_gets_the_arguments_that_its_constructor_is_given(generated, monkeypatch, task):
    object_classes = TASKS[task][0].task_description.object_classes
    backwards = object_classes(make(task, generated).classes)[::-1]
    dm = make_subclass(task, generated, monkeypatch, keep_classes=iter(backwards), balanced=True, pad_to_multiple=64)
    assert object_classes(dm.classes) == backwards
    assert dm._training_data.balance is not None
    assert next(iter(dm.train_dataloader()))["image"].shape[-1] == 64


def test_an_argument_of_the_first_release_can_still_be_set_on_a_subclass(generated, monkeypatch):
    detection = make_subclass("detection", generated, monkeypatch)
    last_class = detection.classes[-1]
    detection.keep_classes = [last_class]
    assert detection.classes[1:] == [last_class]

    classification = make_subclass("classification", generated, monkeypatch)
    classification.balanced = True
    assert stream_and_state(classification) == stream_and_state(make("classification", generated, balanced=True))
    assert stream_and_state(classification) != stream_and_state(make("classification", generated))
