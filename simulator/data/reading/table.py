"""A table as it was found, which can say where each of its values came from."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from simulator.arrays import Floats, Ints
from simulator.data.config import DataConfig
from simulator.data.reading.names import Role
from simulator.errors import InputError

_SAMPLE_ROWS = 300
_BATCH_ROWS = 50_000
_SHOWN_CHARACTERS = 60


@dataclass(frozen=True)
class Source:
    """What is being read, and what is looked for in it."""

    label: str
    roles: Sequence[Role]
    config: DataConfig = field(default_factory=DataConfig)
    has_keys: bool = True
    """False for edge lists and traces, which the keys of [data] do not reach."""

    def advice(self, with_keys: str, without: str = "") -> str:
        return with_keys if self.has_keys else without

    def error(self, problem: str, place: str | None = None) -> InputError:
        where = self.label if place is None else f"{self.label}, {place}"
        return InputError(f"{where}: {problem.strip()}")


@dataclass(frozen=True)
class Column:
    values: pa.ChunkedArray
    name: str
    """Empty where the table has no header."""
    position: int
    source: Source
    place: Callable[[int], str]
    """From a row to the words that find it, such as "line 12"."""
    separator: str | None = None
    as_written: Callable[[int], pa.ChunkedArray] | None = None

    @property
    def label(self) -> str:
        return shown(self.name) if self.name else f"column {self.position + 1}"

    @property
    def is_text(self) -> bool:
        return bool(pa.types.is_string(self.values.type))

    @cached_property
    def sample(self) -> list[str]:
        """Filled cells from all over the column, as text."""
        step = max(1, len(self.values) // _SAMPLE_ROWS)
        cells = (self.text(row) for row in range(0, len(self.values), step))
        return [cell for cell in cells if cell]

    def is_empty(self) -> bool:
        if self.sample:
            return False
        if self.is_text:
            return not pc.any(pc.not_equal(pc.utf8_trim_whitespace(self.values), "")).as_py()
        return bool(self.values.null_count == len(self.values))

    def text(self, row: int) -> str:
        cell = self.values[row]
        return str(cell).strip() if cell.is_valid else ""

    def numbers(self) -> Floats | Ints:
        """The values of a numeric column, with NaN for those missing, and no copy if possible."""
        values = self.values.chunk(0) if self.values.num_chunks == 1 else self.values
        return np.asarray(values.to_numpy(zero_copy_only=False))

    def distinct(self) -> tuple[pa.Array, Ints]:
        """Each different value once, and for each row which of them it holds."""
        encoded = pc.dictionary_encode(self.values, null_encoding="encode")
        codes = np.concatenate([chunk.indices.to_numpy() for chunk in encoded.chunks])
        return encoded.chunks[-1].dictionary, codes

    def error(self, row: int, problem: str) -> InputError:
        value = self.text(row)
        found = f"is {shown(value)}" if value else "is empty"
        return self.source.error(f"{self.label} {found}, {problem}", self.place(row))

    def refuse(self, bad: object, problem: str, codes: Ints | None = None) -> None:
        """Raise for the first bad row. With `codes`, `bad` flags the distinct values."""
        flags = np.asarray(bad, dtype=bool)
        if flags.any():
            rows = np.flatnonzero(flags if codes is None else flags[codes])
            others = f" ({len(rows):,} rows are like this.)" if len(rows) > 1 else ""
            raise self.error(int(rows[0]), problem.strip() + others)


@dataclass(frozen=True)
class Table:
    source: Source
    values: Sequence[pa.ChunkedArray]
    names: Sequence[str] | None
    place: Callable[[int], str]
    form: tuple[str, ...]
    """How it was read, such as ("gzip", "tab-separated")."""
    notes: tuple[str, ...] = ()
    """What was passed over."""
    separator: str | None = None
    as_written: Callable[[int], pa.ChunkedArray] | None = None
    """Reads a column again as text, where text was turned into numbers on the way in."""

    def __len__(self) -> int:
        return len(self.values[0]) if self.values else 0

    @cached_property
    def columns(self) -> list[Column]:
        names = self.names or [""] * len(self.values)
        return [
            Column(values, name, position, self.source, self.place, self.separator, self.as_written)
            for position, (name, values) in enumerate(zip(names, self.values, strict=True))
        ]

    def without(self, rows: Ints) -> Self:
        keep = np.ones(len(self), dtype=bool)
        keep[rows] = False
        return replace(
            self,
            values=[values.filter(keep) for values in self.values],
            place=lambda row: self.place(int(np.flatnonzero(keep)[row])),
        )


def text_columns(rows: Iterable[Sequence[str]], width: int) -> list[pa.ChunkedArray]:
    """Columns from rows of one width, a batch at a time so that few Python strings are alive."""
    chunks: list[list[pa.Array]] = [[] for _ in range(width)]
    remaining = iter(rows)
    while batch := list(islice(remaining, _BATCH_ROWS)):
        for column, cells in zip(chunks, zip(*batch, strict=True), strict=True):
            column.append(pa.array(cells, pa.string()))
    return [pa.chunked_array(column, pa.string()) for column in chunks]


def shown(text: str) -> str:
    """A user's text, quoted, shortened and free of control characters."""
    return repr(text if len(text) <= _SHOWN_CHARACTERS else text[:_SHOWN_CHARACTERS] + "...")
