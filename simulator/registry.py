"""Protocols, attacks, decoders and defences by name. Ours and users' register the same way."""

import inspect
import sys
from collections import defaultdict
from typing import Any, ClassVar, TypeVar

from simulator.config import Config
from simulator.errors import InputError


class Component:
    """Something that a scenario names. Annotate `config` with a `Config` class to give it keys."""

    family: ClassVar[str]
    name: ClassVar[str]
    config: Config

    @classmethod
    def config_type(cls) -> type[Config]:
        owner = next(base for base in cls.__mro__ if "config" in inspect.get_annotations(base))
        annotation = inspect.get_annotations(owner)["config"]
        if isinstance(annotation, str):  # under `from __future__ import annotations`
            annotation = getattr(sys.modules[owner.__module__], annotation, None)
        if not (isinstance(annotation, type) and issubclass(annotation, Config)):
            raise InputError(f"{cls.__name__}.config must be annotated with a subclass of Config.")
        return annotation


ComponentType = TypeVar("ComponentType", bound=type[Component])

_families: defaultdict[str, dict[str, Any]] = defaultdict(dict)


def register(component: ComponentType) -> ComponentType:
    """Class decorator that lets scenarios use a component by its `name`."""
    if not hasattr(component, "name"):
        raise InputError(f'{component.__name__} needs a name, such as name = "my-idea".')
    for key, field in component.config_type().model_fields.items():
        if field.is_required():
            raise InputError(f"The key '{key}' of {component.__name__} needs a default.")
    rival = _families[component.family].get(component.name, component)
    # The same class defined again, as in a notebook cell that is run twice, replaces itself.
    if (rival.__module__, rival.__qualname__) != (component.__module__, component.__qualname__):
        raise InputError(
            f"The {component.family} name '{component.name}' is taken by {rival.__module__}."
        )
    _families[component.family][component.name] = component
    return component


def forget(module: str) -> None:
    """Drop what a module registered, before it is loaded again."""
    for family in _families.values():
        for name in [name for name, one in family.items() if one.__module__ == module]:
            del family[name]


def registered(base: ComponentType) -> dict[str, ComponentType]:
    """The components of `base`'s family by name, in the order in which they registered."""
    return dict(_families[base.family])
