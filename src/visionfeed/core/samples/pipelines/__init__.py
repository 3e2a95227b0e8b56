"""Running a user's albumentations pipeline. The other modules here import that library, so they are loaded late."""

from visionfeed.core.samples.normalization import Normalization


def is_pipeline(transform: object) -> bool:
    return any(base.__module__.startswith("albumentations.") for base in type(transform).__mro__)


def normalization_of(transform: object) -> Normalization | None:
    if not is_pipeline(transform):
        return None
    from visionfeed.core.samples.pipelines import steps

    return steps.normalization_of(transform)
