"""A table as it was found, which can say where each of its values came from."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from simulator.common.arrays import Ints
from simulator.common.errors import InputError
from simulator.data.config import DataConfig
from simulator.data.reading.names import Role, is_numbering

SAMPLE_ROWS = 300
_SHOWN_CHARACTERS = 60


@dataclass(frozen=True)
class DataFile:
    """What is being read, and what is looked for in it."""

    label: str
    roles: Sequence[Role]
    wanted: str
    """A sentence that shows the layout, for a file that has another."""
    config: DataConfig = field(default_factory=DataConfig)
    has_keys: bool = False
    """Whether the keys of [data] reach this file."""
    users: Collection[str] = ()
    """The data's users, if they are known. A row that starts with one is no title or header."""
    guessed_encoding: str | None = None
    """Set where the file is not UTF-8, and no key says what it is."""

    def advice(self, with_keys: str, without: str = "") -> str:
        return with_keys if self.has_keys else without

    @property
    def encoding_note(self) -> str:
        fix = self.advice("set data.encoding", "save it as UTF-8")
        return f"not UTF-8, so read as {self.guessed_encoding}; if that is wrong, {fix}"

    def error(self, problem: str, place: str | None = None) -> InputError:
        where = self.label if place is None else f"{self.label}, {place}"
        caveat = f" The file is {self.encoding_note}." if self.guessed_encoding else ""
        return InputError(f"{where}: {problem.strip()}{caveat}")


@dataclass(frozen=True)
class Column:
    values: pa.ChunkedArray
    name: str
    """Empty where the table has no header."""
    position: int
    """Counted from 1, as in the keys."""
    source: DataFile
    place: Callable[[int], str]
    """From a row to the words that find it, such as "line 12"."""
    separator: str | None = None

    @property
    def label(self) -> str:
        return shown(self.name) if self.name else f"column {self.position}"

    @property
    def is_text(self) -> bool:
        return bool(pa.types.is_string(self.values.type))

    @cached_property
    def sample(self) -> list[str]:
        """Filled cells from all over the column, as text."""
        step = max(1, len(self.values) // SAMPLE_ROWS)
        cells = (self.text(row) for row in range(0, len(self.values), step))
        return [cell for cell in cells if cell]

    def mostly(self, test: Callable[[str], object]) -> bool:
        """By majority, so that a bad value is reported and does not hide its whole column."""
        return 2 * sum(bool(test(cell)) for cell in self.sample) > len(self.sample)

    def is_empty(self) -> bool:
        if self.sample:
            return False
        texts = pc.utf8_trim_whitespace(self.values.cast(pa.string()))
        return not pc.any(pc.not_equal(texts, "")).as_py()

    def text(self, row: int) -> str:
        cell = self.values[row]
        return str(cell).strip() if cell.is_valid else ""

    def distinct(self) -> tuple[pa.Array, Ints]:
        """Each different value once, and for each row which of them it holds."""
        encoded = pc.dictionary_encode(self.values, null_encoding="encode")
        codes = np.concatenate([chunk.indices.to_numpy() for chunk in encoded.chunks])
        return encoded.chunks[-1].dictionary, codes

    def error(self, row: int, problem: str) -> InputError:
        value = shown(self.text(row)) if self.text(row) else "empty"
        return self.source.error(f"{self.label} is {value}, {problem}", self.place(row))

    def refuse(self, bad: object, problem: str, codes: Ints | None = None) -> None:
        """Raise for the first bad row. With `codes`, `bad` flags the distinct values."""
        flags = np.asarray(bad, dtype=bool)
        if flags.any():
            rows = np.flatnonzero(flags if codes is None else flags[codes])
            others = f" ({len(rows):,} rows are like this.)" if len(rows) > 1 else ""
            raise self.error(int(rows[0]), problem.strip() + others)


@dataclass(frozen=True)
class CellTable:
    source: DataFile
    values: Sequence[pa.ChunkedArray]
    names: Sequence[str] | None
    place: Callable[[int], str]
    form: tuple[str, ...]
    """How it was read, such as ("gzip", "tab-separated")."""
    notes: Sequence[str] = ()
    """What was passed over."""
    separator: str | None = None

    def __len__(self) -> int:
        return len(self.values[0]) if self.values else 0

    @property
    def has_header(self) -> bool:
        return self.names is not None and not is_numbering(self.names)

    @cached_property
    def columns(self) -> list[Column]:
        names = list(self.names or [""] * len(self.values))
        if not self.has_header and self.names:
            names = ["" if name else "index" for name in names]
        return [
            Column(values, name, position, self.source, self.place, self.separator)
            for position, (name, values) in enumerate(zip(names, self.values, strict=True), 1)
        ]


def stacked(columns: Sequence[Column], name: str) -> Column:
    """One below the other, so that all are read in the same way."""
    first, rows = columns[0], len(columns[0].values)
    kinds = {column.values.type for column in columns}
    kind = kinds.pop() if len(kinds) == 1 else pa.string()
    chunks = [chunk for column in columns for chunk in column.values.cast(kind).chunks]
    values = pa.chunked_array(chunks, kind)
    if kind == pa.string():
        values = values.fill_null("")
    return Column(
        values, name, 0, first.source, lambda row: first.place(row % rows), first.separator
    )


def shown(text: str) -> str:
    """A user's text, quoted, shortened and free of control characters."""
    return repr(text if len(text) <= _SHOWN_CHARACTERS else text[:_SHOWN_CHARACTERS] + "...")


def some_of(columns: Sequence[Column]) -> str:
    labels = [one.label + (" (empty)" if one.is_empty() else "") for one in columns[:12]]
    return ", ".join(labels) + (", ..." if len(columns) > 12 else "")
