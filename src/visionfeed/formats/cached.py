"""Keeping a method's results for as long as its object lives."""

from collections.abc import Callable
from functools import wraps
from typing import TypeVar

Owner = TypeVar("Owner")
Key = TypeVar("Key")
T = TypeVar("T")


def cached_method(method: Callable[[Owner, Key], T]) -> Callable[[Owner, Key], T]:
    """As `cached_property`, for a method with one argument. `functools.cache` would keep the object alive."""
    name = f"_results_of_{method.__name__}"

    @wraps(method)
    def cached(owner: Owner, key: Key) -> T:
        results: dict[Key, T] = vars(owner).setdefault(name, {})
        if key not in results:
            results[key] = method(owner, key)
        return results[key]

    return cached
