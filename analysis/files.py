"""Write a file whole or not at all."""

import contextlib
import os
from pathlib import Path

from analysis.errors import ResultsError


def write_file(path: Path, content: bytes) -> None:
    unfinished = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        unfinished.write_bytes(content)
        unfinished.replace(path)
    except OSError as error:
        raise ResultsError(
            f"{path} cannot be written ({error.strerror}). Check that {path.parent} is a folder "
            "that you may write to, on a disk with room."
        ) from error
    finally:
        with contextlib.suppress(OSError):
            unfinished.unlink()
