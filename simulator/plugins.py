"""Users' own components: from files that they name, and from installed packages' entry points."""

import hashlib
import inspect
import sys
import tokenize
import traceback
import uuid
from collections.abc import Iterable
from dataclasses import dataclass
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType

from simulator.errors import InputError
from simulator.registry import Component, forget

ENTRY_POINTS = "arwsim.plugins"
_MODULE_PREFIX = "arwsim_plugin_"


@dataclass(frozen=True)
class Plugin:
    """A plugin file. It travels as text, so that workers need no shared file system."""

    path: str
    source: str

    def load(self) -> None:
        name = _MODULE_PREFIX + Path(self.path).stem
        if getattr(sys.modules.get(name), "__plugin__", None) == self:
            return
        forget(name)
        module = sys.modules[name] = ModuleType(name)
        module.__file__ = self.path
        try:
            exec(compile(self.source, self.path, "exec"), vars(module))
        except BaseException as error:
            del sys.modules[name]
            forget(name)
            if isinstance(error, KeyboardInterrupt):
                raise
            raise InputError(f"The plugin {self.path} failed: {describe(error)}") from error
        vars(module)["__plugin__"] = self


def load_plugins(paths: Iterable[str | Path]) -> list[Plugin]:
    """Register the components of installed plugins, and of these files.

    Returns every file that this process has loaded, since workers must know the same components.
    """
    load_installed()
    by_name: dict[str, Path] = {}
    for path in map(Path, [paths] if isinstance(paths, str | Path) else paths):
        if by_name.setdefault(path.stem, path.resolve()) != path.resolve():
            raise InputError(f"Two plugins are called {path.name}. Rename one of them.")
        try:
            with tokenize.open(path) as file:
                plugin = Plugin(str(path.absolute()), file.read())
        except (OSError, SyntaxError, UnicodeError) as error:
            cause = getattr(error, "strerror", error)
            raise InputError(f"The plugin {path} cannot be read: {cause}.") from None
        plugin.load()
    names = [name for name in list(sys.modules) if name.startswith(_MODULE_PREFIX)]
    return [sys.modules[name].__plugin__ for name in names]


def load_installed() -> None:
    for entry in entry_points(group=ENTRY_POINTS):
        try:
            entry.load()
        except Exception as error:
            message = f"The installed plugin '{entry.name}' failed: {describe(error)}"
            raise InputError(message) from error


def is_ours(component: type[Component]) -> bool:
    return component.__module__.partition(".")[0] == __package__


def fingerprint(component: type[Component]) -> str:
    """Changes when a user's component does, so that its old results are not reused."""
    module = sys.modules[component.__module__]
    try:
        plugin = getattr(module, "__plugin__", None)
        source = plugin.source if plugin else inspect.getsource(module)
    except (OSError, TypeError):  # typed into a notebook: there is no telling if it has changed
        return uuid.uuid4().hex
    return hashlib.sha256(source.encode()).hexdigest()


def describe(error: BaseException) -> str:
    """An unforeseen error in one line, with the place in the user's code if it passed through."""
    ours = str(Path(__file__).parent)
    frames = traceback.extract_tb(error.__traceback__)
    users = [
        frame
        for frame in frames
        if not frame.filename.startswith((ours, sys.prefix, sys.base_prefix, "<"))
    ]
    place = [f" ({Path(one.filename).name}, line {one.lineno})" for one in (users or frames)[-1:]]
    return f"{type(error).__name__}: {error}{''.join(place)}"
