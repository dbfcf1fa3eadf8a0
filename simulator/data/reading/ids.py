"""Ids are text: `007` is not `7`, and `NA` is somebody."""

import unicodedata

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from simulator.arrays import Ints
from simulator.data.interactions import Ids
from simulator.data.reading.table import Column

_INVISIBLE = " \t\n\r\0\x1a\xa0\u200b\u202f\u3000\ufeff"


def read_ids(column: Column) -> tuple[Ids, Ints]:
    """The distinct ids, sorted by length and then by character, and each row's index in them."""
    distinct, codes = column.distinct()
    if pa.types.is_floating(distinct.type):
        distinct = _whole_numbers(column, distinct, codes)
    texts = pc.utf8_trim(pc.fill_null(distinct.cast(pa.string()), ""), _INVISIBLE)
    column.refuse(pc.equal(texts, ""), "but every row needs this id. Mend or remove it.", codes)
    column.refuse(
        pc.match_substring(texts, "\n"), "which runs over lines. Check its quotes.", codes
    )
    column.refuse(
        pc.match_substring_regex(texts, r"^\d[.,]\d+[eE]\+\d+$"),
        "an id that a spreadsheet has rounded. Export the column again, as text.",
        codes,
    )
    if pc.all(pc.match_substring_regex(texts, r"^\d+\.0$")).as_py():
        # pandas writes whole numbers like this once a column has had a missing value.
        texts = pc.utf8_slice_codeunits(texts, 0, -2)
    if not pc.all(pc.string_is_ascii(texts)).as_py():
        texts = pa.array([unicodedata.normalize("NFC", text) for text in texts.to_pylist()])
    ids = pc.unique(texts)
    by_length = pa.table({"length": pc.utf8_length(ids), "id": ids})
    ids = ids.take(pc.sort_indices(by_length, [("length", "ascending"), ("id", "ascending")]))
    return ids.to_numpy(zero_copy_only=False), pc.index_in(texts, ids).to_numpy()[codes]


def positions_in(known: Ids, ids: Ids) -> Ints:
    """Where each of `ids` is in `known`, or -1."""
    wanted, among = (pa.array(list(map(str, texts)), pa.string()) for texts in (ids, known))
    return np.asarray(pc.fill_null(pc.index_in(wanted, among), -1), dtype=np.int32)


def _whole_numbers(column: Column, distinct: pa.Array, codes: Ints) -> pa.Array:
    numbers = distinct.to_numpy(zero_copy_only=False)
    exact = 2.0 ** (np.finfo(numbers.dtype).nmant + 1)
    column.refuse(
        ~((np.abs(numbers) <= exact) & (numbers == np.floor(numbers))),
        "but an id must be text or an exact whole number.",
        codes,
    )
    return pa.array(numbers.astype(np.int64))
