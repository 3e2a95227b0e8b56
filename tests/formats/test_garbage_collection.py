import gc
import weakref

from visionfeed.formats.garbage_collection import collector_paused


class Cycle:
    def __init__(self):
        self.itself = self


def test_a_programs_young_garbage_is_still_collected_after_a_pause():
    with collector_paused():
        garbage = weakref.ref(Cycle())
    gc.collect(generation=1)
    assert garbage() is None
