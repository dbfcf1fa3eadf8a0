"""What was printed and drawn for a folder, so that the same command again need do neither."""

import hashlib
import json
import re
from contextlib import suppress
from pathlib import Path

import analysis
from analysis.format import JOINED_TABLES, MANIFEST, RUNS_TABLE, write_file
from simulator.cli import terminal
from simulator.common.fingerprints import SOURCE_DIGEST

_RECORD = ".shown.json"


def recall(folder: Path, options: object) -> str | None:
    """The text, if neither the tables, the figures, the report nor our code have changed."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        record = json.loads((folder / _RECORD).read_bytes())
        if record["digest"] == _digest(folder, options):
            # A folder may come from anybody, so bold type is all that it can ask of the terminal.
            parts = re.split(r"(\x1b\[[01]m)", record["text"])
            parts[::2] = map(terminal.printable, parts[::2])
            return "".join(parts)
    return None


def remember(folder: Path, options: object, text: str) -> None:
    record = {"digest": _digest(folder, options), "text": text}
    write_file(folder / _RECORD, json.dumps(record).encode())


def _digest(folder: Path, options: object) -> str:
    digest = hashlib.sha256(ascii([SOURCE_DIGEST, folder, options, terminal.look()]).encode())
    code = Path(analysis.__file__).parent
    paths = [folder / name for name in (MANIFEST, RUNS_TABLE, *JOINED_TABLES, "report.html")]
    paths += sorted([*folder.glob("figures/*"), *code.rglob("*.py"), *code.rglob("*.html")])
    for path in filter(Path.is_file, paths):
        digest.update(ascii(path.name).encode() + path.read_bytes())
    return digest.hexdigest()
