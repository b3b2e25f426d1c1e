"""Finds what registers itself where it is written, so that no list has to name it."""

import sys
from collections.abc import Collection
from importlib import import_module
from pkgutil import iter_modules
from typing import TypeVar

_T = TypeVar("_T")


def import_all(package: str, but: Collection[str] = ()) -> None:
    """Imports every module of a package and of the packages inside it, but for those named."""
    import_module(package)
    for module in iter_modules(sys.modules[package].__path__):
        if module.name not in but:
            (import_all if module.ispkg else import_module)(f"{package}.{module.name}")


def descendants(base: type[_T]) -> list[type[_T]]:
    """Returns the subclasses of `base` at every depth, each once."""
    found = (each for child in base.__subclasses__() for each in (child, *descendants(child)))
    return list(dict.fromkeys(found))
