"""Telling the package's own code from a user's, which may do anything."""


def is_built_in(class_or_function: object) -> bool:
    return class_or_function.__module__.startswith("visionfeed.")
