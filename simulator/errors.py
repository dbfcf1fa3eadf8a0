"""What the product raises, and how it warns."""

import difflib
import warnings
from collections.abc import Iterable


class InputError(ValueError):
    """The user's scenario, data or command is at fault. The message is shown as it is."""


class RunError(RuntimeError):
    """A run with valid settings could not finish. The message becomes its failed row's reason."""


class InputWarning(UserWarning):
    """The input was usable, but not quite as it was given."""


def warn(message: str) -> None:
    warnings.warn(message, InputWarning, stacklevel=3)


def suggest(
    wrong: object, choices: Iterable[str], prefix: str = "", listed: Iterable[str] | None = None
) -> str:
    """A sentence that names the nearest choice, or when none is near, all (or those `listed`)."""
    valid = {choice.lower(): choice for choice in choices}
    if nearest := difflib.get_close_matches(str(wrong).lower(), valid, n=1, cutoff=0.5):
        return f"Did you mean '{prefix}{valid[nearest[0]]}'?"
    shown = ", ".join(valid.values() if listed is None else listed)
    return f"Choose from: {shown}." if shown else ""
