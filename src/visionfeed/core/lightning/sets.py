"""The datasets that a DataModule's arguments describe. Each is listed when it is first needed."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any, ClassVar, Generic, cast

from lightning.pytorch.utilities import rank_zero_info

from visionfeed.core.lightning import loop_state
from visionfeed.core.lightning.arguments import LOADER_ARGUMENTS, Arguments
from visionfeed.core.lightning.plain_values import built
from visionfeed.core.lightning.remotes import cache_for_listing, remotes_of
from visionfeed.core.lightning.run import TrainingData, TrainingRun
from visionfeed.core.lightning.sampling import sampling_of
from visionfeed.core.lightning.sharing import SETS, handed_down, shared
from visionfeed.core.lightning.signatures import argument_types
from visionfeed.core.listing.catalog import Catalog, Listing
from visionfeed.core.listing.checkpoint_classes import CheckpointClasses
from visionfeed.core.listing.datasets import DATASET_ARGUMENTS, datasets_of
from visionfeed.core.listing.indexable import with_indexables
from visionfeed.core.listing.source import Source
from visionfeed.core.listing.splits.stored import StoredSplit
from visionfeed.core.loading.selection import selection_of
from visionfeed.core.samples.cache import Cache
from visionfeed.core.samples.cache.layout import cache_folder
from visionfeed.core.samples.cache.opening import open_cache
from visionfeed.core.samples.recipe import Recipe
from visionfeed.core.samples.safe_defaults import with_true_labels
from visionfeed.core.task import SetT, Task
from visionfeed.downloads.install import download
from visionfeed.errors import BadArgument, DatasetError, printable, require
from visionfeed.storage import Mounts, absolute
from visionfeed.storage.archive_cache import keep_archives_in

_BUILT_FROM_ARGUMENTS = "_catalog", "_bit_depth", "_bands", "_training_data", *SETS
_CHOOSE_THE_SPLIT = "dataset", "val_dataset", "val_fraction", "split_seed", "group_by", "folds", "fold"


class Sets(Arguments, Generic[SetT]):
    """The part of a DataModule that lists its datasets."""

    task_description: ClassVar[Task[Any, Any]]
    _restored_split = StoredSplit()
    _assigned_sets: frozenset[str] = frozenset()  # by a user
    _caches_pixels = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self._said: set[str] = set()
        if self.download:  # only then, since this hook makes every process of the job wait for the others
            self.prepare_data = self._download  # type: ignore[method-assign]

    def __setattr__(self, name: str, value: Any) -> None:
        """What was built with an argument's old value is built again."""
        changes_data = name in argument_types(type(self)) and name not in LOADER_ARGUMENTS
        if changes_data and name not in ("test_dataset", "predict_dataset"):
            self._refuse_if_unnoticed(name)
        super().__setattr__(name, value)
        if changes_data:
            self._forget_sets()
        if name in _CHOOSE_THE_SPLIT:
            self._restored_split = StoredSplit()
        if name in SETS:
            self._assigned_sets |= {name}
            vars(self).pop("_training_data", None)

    @property
    def classes(self) -> list[str]:
        """The class names, by label. In detection, 0 is the background."""
        return self._classes

    @property
    def num_classes(self) -> int:
        return len(self.classes)

    @cached_property
    def train_set(self) -> SetT:
        self._explain_absent_data()
        return self._sets("train_set", lambda: [self._catalog.train()], training=True)[0]

    @cached_property
    def val_sets(self) -> list[SetT]:
        return self._sets("val_sets", self._catalog.val)

    @cached_property
    def test_sets(self) -> list[SetT]:
        return self._sets("test_sets", self._catalog.test) or self.val_sets

    @cached_property
    def predict_sets(self) -> list[SetT]:
        return self._sets("predict_sets", lambda: self._catalog.predict(self.predict_dataset), cached=False)

    @cached_property
    def _classes(self) -> list[str]:
        return handed_down(self, "classes", partial(shared, self, "classes", lambda: self._catalog.label_names))

    @cached_property
    def _remotes(self) -> Mounts:
        return remotes_of(self)

    def _sets(
        self, name: str, listings: Callable[[], list[Listing[Any]]], training: bool = False, cached: bool = True
    ) -> list[SetT]:
        """One rank makes them, and each opens its own cache."""
        sets = shared(self, name, lambda: [self._new_set(listing, training) for listing in listings()])
        for dataset in sets if cached else ():
            dataset.cache = self._open_cache(dataset)
        return sets

    def _explain_absent_data(self) -> None:
        if isinstance(self.dataset, CheckpointClasses):
            self.dataset.explain_absence()

    def _refuse_if_unnoticed(self, name: str) -> None:
        trainer = loop_state.running(vars(self).get("trainer"), "fit")
        if trainer and loop_state.keeps_its_loaders(trainer):
            raise BadArgument(
                f"{name} was set during a run, whose loaders would go on without it;"
                " give the Trainer reload_dataloaders_every_n_epochs=1"
            )

    def _forget_sets(self) -> None:
        self._assigned_sets = frozenset()
        for name in ("_remotes", "_classes", *_BUILT_FROM_ARGUMENTS):
            vars(self).pop(name, None)

    def _use_split(self, split: StoredSplit) -> None:
        """A checkpoint's split takes the place of that which the arguments give."""
        is_in_use = split in (self._restored_split, self._catalog.split)
        self._restored_split = split
        if not is_in_use:
            self._catalog.use_split(split)
            self._list_again()

    def _list_again(self) -> None:
        """The sets that were handed out change with it, since loaders and metrics may already hold them."""
        vars(self).pop("_training_data", None)
        listed = {name: vars(self).pop(name) for name in SETS if name in vars(self).keys() - self._assigned_sets}
        for name, before in listed.items():
            now = getattr(self, name)
            for old, new in zip(before, now, strict=False) if isinstance(now, list) else [(before, now)]:
                vars(old).update(vars(new))

    def _checked(self, name: str, value: Any) -> Any:
        task = self.task_description
        if name in DATASET_ARGUMENTS:
            value = with_indexables(name, value)
        if name in (*DATASET_ARGUMENTS, "group_by", "transform", "eval_transform"):
            value = built(name, value, task.sources)
        if name != "recipe":
            return super()._checked(name, value)
        if value is None:
            return task.default_recipe()
        by_name = {recipe.__name__: recipe for recipe in task.recipes}
        value = by_name[value]() if isinstance(value, str) and value in by_name else built(name, value, task.recipes)
        expected = f"a {task.recipe_type.__name__}, or one of the names {', '.join(by_name)}"
        require(isinstance(value, task.recipe_type), name, value, expected)
        return value

    def _download(self) -> None:
        for source in datasets_of(self):
            if isinstance(source, Source):
                download(absolute(source.root), source.downloads(), self.download_from)

    @cached_property
    def _catalog(self) -> Catalog[Any]:
        return new_catalog(self)

    def _new_set(self, listing: Listing[Any], training: bool) -> SetT:
        dataset = self.task_description.new_set(listing, self._catalog, self.classes, self, training)
        for source in self._catalog.sources.guesses():
            self._say_once(f"{source.root} is read as {type(source).__name__}")
        for note in self._catalog.sides.notes:
            self._say_once(note)
        noun = "sample" if len(dataset) == 1 else "samples"
        self._say_once(f"{dataset.name} has {len(dataset):,} {noun}")
        if training:
            dataset.recipe = self._training_recipe(dataset.recipe)
        elif dataset._labels_have_sizes and self._is_beside_training_set(listing):
            dataset.training_records = self.train_set.records
        return cast(SetT, dataset)

    def _is_beside_training_set(self, listing: Listing[Any]) -> bool:
        """Whether it is of the same source, and the training split has been listed anyway."""
        is_listed = "train_set" in vars(self) or listing.name.endswith("holdout")
        return is_listed and listing.source in self._catalog.training_sources()

    def _training_recipe(self, recipe: Recipe) -> Recipe:
        cues = self.task_description.class_cues(self.classes, self._catalog)
        recipe, changes = with_true_labels(recipe, cues)
        if changes:
            self._say_once(changes)
        return recipe

    def _listed_sets(self) -> list[SetT]:
        listed = [vars(self).get(name, []) for name in SETS if name not in self._assigned_sets]
        return [dataset for sets in listed for dataset in (sets if isinstance(sets, list) else [sets])]

    def _say_once(self, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            rank_zero_info(f"{type(self).__name__}: {printable(message)}")

    def _open_cache(self, dataset: SetT) -> Cache | None:
        folder = cache_folder(self.cache)
        if folder is None or not self._caches_pixels:
            return None
        if self._catalog.contains(folder):
            raise DatasetError(folder, "is inside the dataset, which is never written to", "Cache elsewhere", "cache")
        return open_cache(dataset, folder, self.cache_limit, self._catalog.all_sources()[0].folder)

    @cached_property
    def _training_data(self) -> TrainingData:
        catalog = self._catalog
        sampling = partial(sampling_of, self, self.task_description, self.train_set, catalog)
        return TrainingData(
            dataset=self.train_set,
            sampling=sampling() if self._assigned_sets else shared(self, "sampling", sampling),
            sources=catalog.all_sources(),
            selection=selection_of(self),
            split=catalog.split,
        )

    def _training_data_with(self, split: StoredSplit) -> TrainingData:
        self._use_split(split)
        return self._training_data

    def _new_run(self) -> TrainingRun:
        return TrainingRun(self, self._training_data, self.task_description.batch_size, self._training_data_with)


def samples_in_a_pass(dm: Sets[Any]) -> int:
    """The training images, or their tiles."""
    return dm._training_data.sampling.draws.pass_length if dm.train_set._cuts_tiles else len(dm.train_set)


def cache_no_pixels(dm: Sets[Any]) -> None:
    """For a look at the data. The cache's folder still serves for archives and fetched labels."""
    dm._caches_pixels = False


def new_catalog(dm: Sets[Any]) -> Catalog[Any]:
    """For the DataModule itself, and for tools, which must not disturb what it has listed."""
    dm._check_combinations()
    if dm.download:  # tools have no Trainer, and LightningCLI asks for the classes before it has prepared anything
        dm._download()
    dm._remotes.use()
    keep_archives_in(cache_for_listing(dm))
    return dm.task_description.catalog_type(dm, dm._restored_split)
