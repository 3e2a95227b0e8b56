"""Set-up once for a job: one rank lists, and the others get its sets, or its error."""

import io
import json
import os
import pickle
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar, cast
from weakref import WeakKeyDictionary, WeakSet

from torch.utils.data import get_worker_info
from xxhash import xxh3_128_hexdigest

from visionfeed import progress
from visionfeed.core.lightning import loop_state
from visionfeed.core.lightning.arguments import LOADER_ARGUMENTS
from visionfeed.core.lightning.exchange import Exchange
from visionfeed.core.lightning.plain_values import plain
from visionfeed.core.lightning.signatures import argument_types
from visionfeed.core.listing.datasets import datasets_of, roots_of
from visionfeed.core.listing.source import Source
from visionfeed.errors import BadArgument, Problem
from visionfeed.storage.gathering import setting_up
from visionfeed.storage.memory import Memory, is_in_memory
from visionfeed.storage.remote import Remote

if TYPE_CHECKING:
    from visionfeed.core.lightning.sets import Sets

T = TypeVar("T")

SETS = "train_set", "val_sets", "test_sets", "predict_sets"

_EARLIER = "earlier sets"
_OF_EACH_RANK = {*LOADER_ARGUMENTS, "cache", "cache_limit", "storage_options"}
_NOT_FACTS = "options", "sources", "sides"  # of a catalog's public attributes
_MEASURED = "_classes", "_bit_depth", "_bands"  # what a DataModule learns by listing
_LONGEST_VARIABLE = 30_000  # characters, which every system allows

_exchanges: "WeakKeyDictionary[object, dict[tuple[int, str], Exchange]]" = WeakKeyDictionary()  # by catalog
_met: "WeakSet[object]" = WeakSet()  # catalogs


class _Answer(NamedTuple):
    """What was asked for, and what else listing has found out."""

    value: Any
    of_catalog: dict[str, Any]
    layouts: dict[Any, Source[Any]]
    of_datamodule: dict[str, Any]


@progress.bar("Reading the dataset")
def shared(dm: "Sets[Any]", name: str, find: Callable[[], T]) -> T:
    """What `find` gives on the leading rank. A rank that it does not reach calls `find` itself."""
    dm._remotes.use()
    exchange = _exchange_of(dm)
    if exchange and not exchange.leads and (data := exchange.take(name)):
        return cast(T, _received(dm, name, _Unpickler(data, dm).load()))
    if not (exchange and exchange.leads):
        with setting_up():
            return find()
    with exchange.working(), setting_up():
        answer: object = None
        try:
            value = find()
            answer = _answer(dm, name, value)
            return value
        except (Problem, BadArgument) as error:
            answer = error
            raise
        finally:
            exchange.give(name, _pickled(answer, dm))


@contextmanager
def meeting(dm: "Sets[Any]", is_rank_zero: bool) -> Iterator[None]:
    """Around a Trainer's `setup`. The other ranks then have the sets that rank 0 listed before they were started."""
    if is_rank_zero:
        _exchange_of(dm)  # before the ranks meet, so that they join no older one
    yield
    if not _exchange_of(dm) or dm._catalog in _met:
        return
    _met.add(dm._catalog)
    own = {name: vars(dm)[name] for name in SETS if name in vars(dm).keys() - dm._assigned_sets}
    for name, sets in shared(dm, _EARLIER, lambda: own).items():
        if name not in vars(dm):
            vars(dm)[name] = sets
            for dataset in sets if isinstance(sets, list) else [sets]:
                dataset.cache = None if name == "predict_sets" else dm._open_cache(dataset)


def handed_down(dm: "Sets[Any]", name: str, find: Callable[[], T]) -> T:
    """A small value in JSON, for the ranks that Lightning starts later, which run the program again from its top."""
    key = _key_of(dm)
    variable = f"VISIONFEED_{name.upper()}"
    is_early = os.environ.get("LOCAL_RANK", "0") != "0" and not Exchange.is_possible()
    if key and is_early and variable in os.environ:
        owner, its_key, handed = json.loads(os.environ[variable])
        if (owner, its_key) == (os.getppid(), key):
            return cast(T, handed)
    value = find()
    if key and "LOCAL_RANK" not in os.environ:
        with suppress(TypeError):
            if len(text := json.dumps([os.getpid(), key, value])) <= _LONGEST_VARIABLE:
                os.environ[variable] = text
    return value


def _exchange_of(dm: "Sets[Any]") -> Exchange | None:
    if not Exchange.is_possible() or get_worker_info() or not (key := _key_of(dm)):
        return None
    exchanges = _exchanges.setdefault(dm._catalog, {})
    restored = sorted((name, value) for name, value in vars(dm).items() if name.startswith("_restored_") and value)
    key = xxh3_128_hexdigest(ascii((key, restored)).encode())
    if (os.getpid(), key) not in exchanges:
        exchanges[os.getpid(), key] = Exchange.of_job(key, has_met=bool(loop_state.running(dm.trainer)))
    return exchanges[os.getpid(), key]


def _key_of(dm: "Sets[Any]") -> str | None:
    """The same on the ranks whose arguments and paths are. None for data in memory, which each rank has itself."""
    roots = roots_of(dm)
    if any(map(is_in_memory, roots)):
        return None
    arguments = {name: plain(getattr(dm, name)) for name in argument_types(type(dm)) if name not in _OF_EACH_RANK}
    key = type(dm).__name__, roots, arguments, datasets_of(dm), dm.recipe.settings()
    return xxh3_128_hexdigest(re.sub(r" at 0x\w+", "", ascii(key)).encode())


def _answer(dm: "Sets[Any]", name: str, value: object) -> _Answer:
    catalog = dm._catalog
    with suppress(Problem):  # a checkpoint will need these on every rank
        _ = catalog.listed_classes, catalog.class_ids, catalog.facts
    facts = {key: fact for key, fact in vars(catalog).items() if key[0] != "_" and key not in _NOT_FACTS}
    measured = {key: vars(dm)[key] for key in _MEASURED if key in vars(dm)}
    return _Answer(value, facts, catalog.sources._recognized, measured)


def _received(dm: "Sets[Any]", name: str, answer: _Answer | Exception) -> object:
    if isinstance(answer, Exception):
        raise answer
    catalog = dm._catalog
    has_split = name == "train_set" or (name == _EARLIER and "train_set" in answer.value)  # others may be older
    for key, fact in answer.of_catalog.items():
        if has_split or key not in vars(catalog):
            vars(catalog)[key] = fact
    catalog.sources._recognized = answer.layouts | catalog.sources._recognized
    vars(dm).update({key: value for key, value in answer.of_datamodule.items() if vars(dm).get(key) is None})
    return answer.value


def _pickled(answer: object, dm: "Sets[Any]") -> bytes:
    """Empty where the others have to find out for themselves."""
    if answer is None:
        return b""
    file = io.BytesIO()
    try:
        _Pickler(file, dm).dump(answer)
    except Exception:  # a user's records or recipe may hold anything
        return b""
    return file.getvalue()


def _own_objects(dm: "Sets[Any]") -> list[object]:
    """Those that each rank has of its own, and which need not be picklable."""
    sources = [dataset for dataset in datasets_of(dm) if isinstance(dataset, Source)]
    return [dm.recipe, dm.transform, dm.eval_transform, *sources]


class _Pickler(pickle.Pickler):
    """Of a remote dataset only the listing is sent, and no secret."""

    def __init__(self, file: io.BytesIO, dm: "Sets[Any]") -> None:
        super().__init__(file, pickle.HIGHEST_PROTOCOL)
        self._own = {id(value): number for number, value in enumerate(_own_objects(dm)) if value is not None}

    def persistent_id(self, value: object) -> object:
        if id(value) in self._own:
            return "own", self._own[id(value)]
        if isinstance(value, Remote):
            return "remote", value.root, value.known
        if isinstance(value, Memory):  # each rank has its own
            raise pickle.PicklingError
        return None


class _Unpickler(pickle.Unpickler):
    def __init__(self, data: bytes, dm: "Sets[Any]") -> None:
        super().__init__(io.BytesIO(data))
        self._dm = dm

    def persistent_load(self, mark: tuple[Any, ...]) -> object:
        match mark:
            case "own", number:
                return _own_objects(self._dm)[number]
            case "remote", root, known:
                remote = cast(Remote, self._dm._remotes.backends.get(root) or Remote(root))
                remote.known = known if len(known.listings) >= len(remote.known.listings) else remote.known
                return remote
        raise pickle.UnpicklingError(mark)
