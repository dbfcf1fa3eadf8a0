"""Sentences, tables and figures ask the same questions of the same results, and pandas is slow."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

import pandas as pd

_Function = TypeVar("_Function", bound=Callable[..., Any])


def computed_once(function: _Function) -> _Function:
    """For a function of `Results` and one more argument. A caller may change its frame."""

    @wraps(function)
    def remembering(results: Any, argument: object) -> Any:
        if (key := (function, argument)) not in results.remembered:
            results.remembered[key] = function(results, argument)
        answer = results.remembered[key]
        return answer.copy() if isinstance(answer, pd.DataFrame | list) else answer

    return cast(_Function, remembering)
